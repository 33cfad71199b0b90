#include "accel/worker/line.hpp"

#include "sisci/os/failure.hpp"

namespace porpoise::accel {

void Closer::close(Channel channel, std::deque<Message> last_words) {
  const std::lock_guard lock(mutex_);
  channels_.emplace_back(std::move(channel), std::move(last_words));
  has_work_.notify_one();
}

void Closer::work(const std::stop_token& stop) {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (!has_work_.wait(lock, stop, [this] { return !channels_.empty(); })) {
      return;
    }
    auto [channel, last_words] = std::move(channels_.front());
    channels_.pop_front();
    lock.unlock();
    const os::Deadline deadline = os::Clock::now() + kPulsePeriod;
    for (Message& message : last_words) {
      std::ignore = send(channel, std::move(message), deadline);
    }
  }
}

Line::Line(os::EventLoop& loop, Closer& closer, Channel channel, User user)
    : loop_(loop),
      closer_(closer),
      user_(user),
      node_(channel.peer()),
      channel_(std::move(channel)) {}

Result<> Line::start(Handlers handlers) {
  handlers_ = std::move(handlers);
  watch_ = TRY(loop_.watch(channel_->descriptor(), [this] { take_messages(); }));
  next_turn_ = loop_.after({}, [this] { take_messages(); });
  return {};
}

void Line::take_messages() {
  constexpr int kMessagesPerTurn = 4;
  for (int left = kMessagesPerTurn; watch_ && !channel_->arm(); --left) {
    if (left == 0) {
      next_turn_ = loop_.after({}, [this] { take_messages(); });
      return;
    }
    Result<Message> message = receive(*channel_, kNoWait);
    if (message) {
      std::function(handlers_.on_message)(std::move(*message));  // It may redirect.
    } else if (message.error().code() != Errc::timed_out) {
      std::ignore = accel::send(*channel_, refusal_of(message.error()), kNoWait);
      lose();
    }
  }
}

void Line::send(Message message) {
  if (channel_) {
    outbox_.push_back(std::move(message));
    flush();
  }
}

void Line::flush() {
  constexpr std::size_t kLongestBacklog = 16;
  constexpr std::chrono::milliseconds kRetryPause{5};
  next_flush_.reset();
  for (; !outbox_.empty(); outbox_.pop_front()) {
    const Result<> sent = accel::send(*channel_, outbox_.front(), kNoWait);
    if (!sent && sent.error().code() == Errc::timed_out && outbox_.size() <= kLongestBacklog) {
      next_flush_ = loop_.after(kRetryPause, [this] { flush(); });
      return;
    }
    if (!sent) {
      outbox_.clear();
      // Later, since the sender does not expect to be called.
      next_turn_ = loop_.after({}, [this] { lose(); });
      return watch_.reset();
    }
  }
}

void Line::lose() {
  close();
  handlers_.on_gone();
}

void Line::close() {
  watch_.reset();
  next_turn_.reset();
  next_flush_.reset();
  if (channel_) {
    closer_.close(std::move(*channel_), std::exchange(outbox_, {}));
    channel_.reset();
  }
}

}  // namespace porpoise::accel
