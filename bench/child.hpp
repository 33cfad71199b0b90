// A forked process that does one piece of work, and never outlives its parent.
#pragma once

#include <poll.h>

#include <functional>

#include "bench/figures.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/fd.hpp"

namespace porpoise::bench {

/// Destroying the object kills the process.
class Child {
 public:
  using Work = std::function<Result<Figures>()>;

  /// The caller should have no other thread. `node` is for messages.
  static Result<Child> start(NodeId node, const Work& work);

  Child(Child&&) noexcept = default;
  Child& operator=(Child&&) = delete;
  ~Child();

  /// Turns readable when the work has ended.
  [[nodiscard]] pollfd ending() const {
    return {.fd = pipe_.get(), .events = POLLIN, .revents = 0};
  }

  /// Waits for what the work returned, or tells how the process died. Call it once.
  Result<Figures> finish();

 private:
  Child(NodeId node, pid_t pid, os::Fd pipe) : node_(node), pid_(pid), pipe_(std::move(pipe)) {}

  int reap();

  NodeId node_;
  pid_t pid_;
  os::Fd pipe_;  // Open until the process is reaped.
};

/// Makes a failure say where it happened.
template <class T>
Result<T> on_node(NodeId node, Result<T> result) {
  if (!result) {
    return fail(result.error().code(), "on node {}: {}", number(node), result.error().message());
  }
  return result;
}

}  // namespace porpoise::bench
