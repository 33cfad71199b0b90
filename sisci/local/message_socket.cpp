#include "sisci/local/message_socket.hpp"

#include <poll.h>

#include "sisci/os/failure.hpp"

namespace porpoise::local {
namespace {

// So that one talkative peer cannot starve the rest of the loop.
constexpr int kMessagesPerTurn = 16;
// More than a socket holds, and yet an end to a peer that never stops talking.
constexpr int kMessagesToCatchUp = 4096;
constexpr std::chrono::milliseconds kDescriptorRetry{10};

}  // namespace

Error oversized_message() {
  return {Errc::message_too_large,
          fmt::format("a message to or from a node manager may take at most {}",
                      size_text(os::kMaxPacketBytes))};
}

Envelope decode_received(const os::Packet& packet, os::Io outcome) {
  Envelope envelope = decode(packet);
  if (outcome == os::Io::oversized) {
    envelope.message =
        fail(Errc::protocol_error, "malformed message: it has more than {} or {} descriptors",
             size_text(os::kMaxPacketBytes), os::kMaxPacketFds);
  } else if (outcome == os::Io::fds_dropped) {
    envelope.message = fail_errno(EMFILE, "receive descriptors");
  }
  return envelope;
}

Result<std::unique_ptr<MessageSocket>> MessageSocket::open(os::EventLoop& loop, os::Fd socket,
                                                           Handlers handlers) {
  auto self = std::make_unique<MessageSocket>(loop, std::move(socket), std::move(handlers));
  self->watch_ = TRY(loop.watch(
      self->socket_.get(), [raw = self.get()] { raw->on_ready(); }, self->handlers_.lane));
  return self;
}

void MessageSocket::send(RequestId id, Message message) {
  outbox_.push_back(encode(id, std::move(message)));
  if (outbox_.back().bytes.size() > os::kMaxPacketBytes) {
    const Error error = oversized_message();
    outbox_.back() = encode(id, Refusal{error.code(), error.message()});
  }
  descriptors_queued_ += outbox_.back().fds.size();
  outbox_.size() == 1 ? flush() : report_descriptors();
}

void MessageSocket::report_descriptors() {
  if (std::exchange(descriptors_reported_, descriptors_queued_) != descriptors_queued_ &&
      handlers_.on_descriptors_queued) {
    handlers_.on_descriptors_queued(descriptors_queued_);
  }
}

bool MessageSocket::hung_up() const {
  pollfd entry{.fd = socket_.get(), .events = 0, .revents = 0};
  return ::poll(&entry, 1, 0) > 0;
}

void MessageSocket::flush() {
  os::Io outcome = os::Io::done;
  while (!outbox_.empty()) {
    outcome = os::send_packet(socket_.get(), outbox_.front());
    if (outcome == os::Io::again || outcome == os::Io::fds_dropped) {
      break;
    }
    descriptors_queued_ -= outbox_.front().fds.size();
    outbox_.pop_front();
  }
  report_descriptors();
  if (outcome == os::Io::fds_dropped) {
    // Too many of this user's descriptors are in flight, and no event says when that ends.
    retry_ = loop_.after(kDescriptorRetry, [this] { flush(); });
  }
  const std::pair interest{!congested(), outcome == os::Io::again};
  if (std::exchange(interest_, interest) != interest) {
    watch_.want(interest.first, interest.second);
  }
}

void MessageSocket::catch_up() { handle_arrivals(kMessagesToCatchUp); }

void MessageSocket::on_ready() {
  flush();
  if (handle_arrivals(kMessagesPerTurn) == os::Io::closed) {
    const auto on_closed = handlers_.on_closed;
    on_closed();
  }
}

os::Io MessageSocket::handle_arrivals(int most) {
  for (int turn = 0; turn < most && !congested(); ++turn) {
    os::Packet packet;
    const os::Io outcome = os::receive_packet(socket_.get(), packet);
    if (outcome == os::Io::again || outcome == os::Io::closed) {
      return outcome;
    }
    Envelope envelope = decode_received(packet, outcome);
    packet = {};  // The handler decides how long the descriptors live.
    handlers_.on_message(std::move(envelope));
  }
  return os::Io::done;
}

}  // namespace porpoise::local
