// Takes connections from a listening socket.
#pragma once

#include "sisci/os/event_loop.hpp"

namespace porpoise::nodemgr {

class Acceptor {
 public:
  using OnAccept = std::function<void(os::Fd)>;

  static Result<std::unique_ptr<Acceptor>> create(os::EventLoop& loop, os::Fd listener,
                                                  OnAccept on_accept);
  Acceptor(os::EventLoop& loop, os::Fd listener, OnAccept on_accept)
      : loop_(loop), listener_(std::move(listener)), on_accept_(std::move(on_accept)) {}

  /// Takes all that are waiting now, without waiting for the loop to get to them.
  void accept_waiting();

 private:
  void accept_some();
  bool accept_one();

  os::EventLoop& loop_;
  os::Fd listener_;
  OnAccept on_accept_;
  os::EventLoop::Watch watch_;
  os::EventLoop::Watch pause_;
};

}  // namespace porpoise::nodemgr
