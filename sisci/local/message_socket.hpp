// One end of a local-protocol socket, driven by an event loop. It never blocks.
#pragma once

#include <deque>

#include "sisci/local/messages.hpp"
#include "sisci/os/event_loop.hpp"
#include "sisci/os/fork.hpp"

namespace porpoise::local {

/// Use it under the loop's lock.
class MessageSocket {
 public:
  struct Handlers {
    std::function<void(Envelope)> on_message;
    std::function<void()> on_closed;  ///< The only handler that may destroy the socket.
    /// While more than this is queued for sending, nothing is read.
    std::size_t backlog_limit = SIZE_MAX;
    std::optional<os::EventLoop::Lane> lane{};
    /// Hears how many descriptors wait to be sent, whenever that changes.
    std::function<void(std::size_t)> on_descriptors_queued{};
  };

  static Result<std::unique_ptr<MessageSocket>> open(os::EventLoop& loop, os::Fd socket,
                                                     Handlers handlers);
  MessageSocket(os::EventLoop& loop, os::Fd socket, Handlers handlers)
      : loop_(loop), socket_(os::share(std::move(socket))), handlers_(std::move(handlers)) {}

  void send(RequestId id, Message message);

  /// Handles what has arrived, ahead of the loop. The socket's end is left to the loop.
  void catch_up();

  /// The messages that wait here, beyond what the socket holds.
  [[nodiscard]] std::size_t backlog() const { return outbox_.size(); }
  /// Whether the other end has fallen too far behind with reading.
  [[nodiscard]] bool congested() const { return outbox_.size() > handlers_.backlog_limit; }

  /// Whether the other end is gone, even if the loop has not got to that yet.
  [[nodiscard]] bool hung_up() const;

 private:
  void on_ready();
  os::Io handle_arrivals(int most);
  void flush();
  void report_descriptors();

  os::EventLoop& loop_;
  os::Lifeline socket_;
  Handlers handlers_;
  std::deque<os::Packet> outbox_;
  std::size_t descriptors_queued_ = 0;
  std::size_t descriptors_reported_ = 0;
  std::pair<bool, bool> interest_{true, false};
  os::EventLoop::Watch retry_;
  os::EventLoop::Watch watch_;
};

/// The error for a message that does not fit a packet.
Error oversized_message();

/// The message in a packet that receive_packet() returned with `outcome`.
Envelope decode_received(const os::Packet& packet, os::Io outcome);

}  // namespace porpoise::local
