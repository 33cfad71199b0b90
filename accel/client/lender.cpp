#include "accel/client/lender.hpp"

#include "sisci/os/failure.hpp"

namespace porpoise::accel::detail {
namespace {

// How long one node may keep a request from going to another.
constexpr std::chrono::milliseconds kDialGrace{200};
constexpr std::chrono::milliseconds kAnswerGrace{20};

}  // namespace

void Lender::dial() {
  awaited_until_ = trouble_ ? os::Deadline() : os::Clock::now() + kDialGrace;
  dialling_ = dial_worker(caller_, node_);
}

Result<> Lender::take_channel() {
  if (!dialling_.valid() || dialling_.wait_until(awaited_until_) != std::future_status::ready) {
    return trouble_ ? Failure(*trouble_)
                    : fail(Errc::node_unreachable, "node {} does not answer", number(node_));
  }
  Result<Channel> channel = dialling_.get();
  if (!channel) {
    return hang_up(channel.error());
  }
  channel_.emplace(std::move(*channel));
  trouble_.reset();
  return {};
}

void Lender::leave() {
  if (channel_) {
    caller_->background.close(std::move(*channel_));
  }
  channel_.reset();
  asked_.reset();
}

Failure Lender::hang_up(const Error& error) {
  leave();
  trouble_ = error;
  redial_at_ = os::Clock::now() + local::kRedialPeriod;
  return Failure(error);
}

void Lender::ask(const Probe& probe) {
  if (!channel_ && !dialling_.valid() && os::Clock::now() >= redial_at_) {
    dial();
  }
  // If that fails, answer() will find what is wrong.
  if (channel_ && !asked_ && send(*channel_, probe, kNoWait)) {
    asked_ = probe;
    awaited_until_ = os::Clock::now() + kAnswerGrace;
  }
}

Result<Offer> Lender::answer(const Probe& probe) {
  TRY(channel_ ? Result<>() : take_channel());
  for (;;) {
    ask(probe);
    Result<Message> message = receive(*channel_, awaited_until_);
    if (!message && message.error().code() == Errc::timed_out) {
      return fail(Errc::node_unreachable, "the accelerator worker of node {} does not answer",
                  number(node_));
    }
    if (!message) {
      return hang_up(
          Error(message.error().code(), fmt::format("lost the accelerator worker of node {}: {}",
                                                    number(node_), message.error().message())));
    }
    if (std::exchange(asked_, std::nullopt) == probe &&
        os::Clock::now() < awaited_until_ + kOfferLife) {
      return as_reply<Offer>(std::move(message));
    }
  }
}

}  // namespace porpoise::accel::detail
