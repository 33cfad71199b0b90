// Plays the follower for leaders on any node, one trial after another.
#pragma once

#include "bench/foreman.hpp"

namespace porpoise::bench {

/// Admits its own user, and root. Its processes end with it, however it ends.
class Server {
 public:
  /// Takes the well-known port on this program's node. Followers will run on `cpu`.
  /// The caller should have no other thread.
  static Result<Server> open(int cpu);

  [[nodiscard]] NodeId node() const { return node_; }

  using Complaint = std::function<void(NodeId leader, const Error&)>;

  /// Serves until the server itself fails. What fails for one leader goes to `complain`.
  Result<> run(const Complaint& complain);

 private:
  Server(NodeId node, ServerInfo info, Foreman foreman, Listener listener)
      : node_(node),
        info_(std::move(info)),
        foreman_(std::move(foreman)),
        listener_(std::move(listener)) {}

  Result<std::optional<Job>> answer_call(Channel& leader) const;
  Result<Answer> follow(const Job& job, Channel& leader);

  NodeId node_;
  ServerInfo info_;
  Foreman foreman_;
  Listener listener_;
};

}  // namespace porpoise::bench
