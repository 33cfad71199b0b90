// Opening a path between two programs, for a channel or an interrupt.
//
// The callee attaches its doorbells to accept, and the caller then attaches its own to commit.
// So neither side ever uses a path that the other has given up on.
#pragma once

#include <list>
#include <porpoise/channel.hpp>

#include "sisci/ring/path.hpp"
#include "sisci/session/session_core.hpp"

namespace porpoise::detail {

/// What the caller proposes.
struct Greeting {
  std::uint16_t version = ring::kLayoutVersion;
  std::uint64_t to_callee_limit = 0;  ///< The largest record in each direction.
  std::uint64_t to_caller_limit = 0;
  std::uint64_t secret = 0;  ///< Names a channel, for later paths.
  std::uint64_t epoch = 0;

  auto fields() { return std::tie(version, to_callee_limit, to_caller_limit, secret, epoch); }
};

/// A path that both ends have committed to.
struct OpenPath {
  std::shared_ptr<ring::Path> path;
  ring::Shape shape;
  local::Far far;
  Greeting greeting;
  fabric::Doorbells bells;
  std::optional<User> caller{};  ///< At the callee.
};

struct PathRequest {
  local::Far far;
  local::Key key;
  Greeting greeting;
  fabric::Doorbells bells;
};

/// Waits, so the caller must not hold the session's lock.
Result<OpenPath> dial_path(SessionCore& session, const PathRequest& request, os::Deadline deadline);

/// The same without waiting. Create it under the session's lock; destroying it gives the call up.
class Dialling {
 public:
  /// Runs once, on the service thread, and may destroy this object.
  using OnDone = std::function<void(Result<OpenPath>)>;

  Dialling(SessionCore& session, PathRequest request, OnDone on_done);
  Dialling(const Dialling&) = delete;
  Dialling& operator=(const Dialling&) = delete;

 private:
  Result<> await_callee(const local::ConnectionEnd& end);
  void finish(Result<OpenPath> outcome);

  SessionCore& session_;
  const PathRequest request_;
  OnDone on_done_;
  std::shared_ptr<fabric::Connection> connection_;
  os::EventLoop::Watch watch_;
  os::EventLoop::Watch timer_;
  std::shared_ptr<Dialling*> alive_ = std::make_shared<Dialling*>(this);
};

/// The callee's side. Use and empty it under the session's lock.
class Reception {
 public:
  struct Handlers {
    /// Gives the doorbells for a proposal, or the reason to refuse it.
    std::function<Result<fabric::Doorbells>(const Greeting&)> vet;
    std::function<void(OpenPath)> on_open;
  };

  Reception(SessionCore& session, Handlers handlers)
      : session_(session), handlers_(std::move(handlers)) {}

  void receive(const local::Incoming& incoming);

  /// How many paths wait for their caller to commit.
  [[nodiscard]] std::size_t pending() const noexcept { return pending_.size(); }

  /// Hangs up on those.
  void close();

 private:
  struct Pending {
    OpenPath open;
    os::EventLoop::Watch watch{};
  };

  Result<> accept(const local::Incoming& incoming,
                  const std::shared_ptr<fabric::Connection>& connection);
  void on_readable(std::list<Pending>::iterator pending);

  SessionCore& session_;
  Handlers handlers_;
  std::list<Pending> pending_;
};

}  // namespace porpoise::detail
