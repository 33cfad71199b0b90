// Runs a server's followers, one at a time, each in a fresh process.
//
// A session has a thread, and a process with threads cannot safely fork. So the server makes this
// helper process before it opens its session, and the helper does the forking.
#pragma once

#include "bench/child.hpp"
#include "bench/protocol.hpp"

namespace porpoise::bench {

struct Job {
  NodeId leader{};
  AdapterNo adapter{};
  Order order{};

  auto fields() { return std::tie(leader, adapter, order); }
};

/// Destroying the object ends the helper and its follower, and so does this process's death.
class Foreman {
 public:
  /// Followers run where `placement` puts them. The caller should have no other thread.
  static Result<Foreman> start(const Placement& placement);

  /// Starts a follower. Call finish() before the next.
  Result<> begin(const Job& job);
  /// Kills the follower, unless it has ended.
  Result<> cancel();
  /// Turns readable when the follower has ended.
  [[nodiscard]] int descriptor() const { return socket_.get(); }
  /// Waits for the follower's outcome. It fails itself only if the helper is gone.
  Result<Answer> finish();

 private:
  Foreman(Child helper, os::Fd socket) : helper_(std::move(helper)), socket_(std::move(socket)) {}

  Child helper_;
  os::Fd socket_;
};

}  // namespace porpoise::bench
