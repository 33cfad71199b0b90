// A channel from a program, driven by the worker's loop. It never blocks.
#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "accel/format/messages.hpp"
#include "sisci/os/event_loop.hpp"

namespace porpoise::accel {

/// Closes channels on a thread of its own, since on a dead link that takes seconds.
class Closer {
 public:
  void close(Channel channel, std::deque<Message> last_words);

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<std::pair<Channel, std::deque<Message>>> channels_;
  std::jthread thread_{[this](const std::stop_token& stop) { work(stop); }};
};

class Line {
 public:
  /// Neither may destroy the line.
  struct Handlers {
    std::function<void(Message)> on_message;
    std::function<void()> on_gone;  ///< Not after close().
  };

  Line(os::EventLoop& loop, Closer& closer, Channel channel, User user);
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  ~Line() { close(); }

  Result<> start(Handlers handlers);
  void redirect(Handlers handlers) { handlers_ = std::move(handlers); }

  void send(Message message);
  void close();

  [[nodiscard]] bool is_open() const { return channel_.has_value(); }
  [[nodiscard]] User user() const { return user_; }
  [[nodiscard]] NodeId node() const { return node_; }

 private:
  void take_messages();
  void flush();
  void lose();

  os::EventLoop& loop_;
  Closer& closer_;
  const User user_;
  const NodeId node_;
  std::optional<Channel> channel_;
  std::deque<Message> outbox_;  // While the link is down.
  Handlers handlers_;
  os::EventLoop::Watch watch_;
  os::EventLoop::Watch next_turn_;
  os::EventLoop::Watch next_flush_;
};

}  // namespace porpoise::accel
