// Runs the admin's program for each change of state: in order, one at a time, and with no shell.
#pragma once

#include <deque>

#include "networkmgr/store/journal.hpp"
#include "sisci/os/event_loop.hpp"

namespace porpoise::networkmgr {

/// Use it under the loop's lock.
class SiteScript {
 public:
  SiteScript(os::EventLoop& loop, Journal& journal) : loop_(loop), journal_(journal) {}

  /// The program, and its arguments.
  void run(std::vector<std::string> words);

 private:
  void start_next();
  Result<> start(std::vector<std::string> words);
  void look();

  os::EventLoop& loop_;
  Journal& journal_;
  std::deque<std::vector<std::string>> waiting_;
  std::string program_;
  pid_t child_ = 0;
  os::Deadline deadline_{};
  os::EventLoop::Watch timer_;
};

}  // namespace porpoise::networkmgr
