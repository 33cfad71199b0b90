// The other node managers, without a word of gRPC.
#pragma once

#include "nodemgr/base/call.hpp"
#include "nodemgr/base/settings.hpp"
#include "sisci/os/event_loop.hpp"

namespace porpoise::nodemgr {

/// Call it under the loop's lock, under which it also runs every handler. Destroy it without.
class Peers {
 public:
  struct Handlers {
    /// Returns the reply for the caller's switchboard.
    std::function<Result<std::string>(const Call&)> on_call;
    std::function<Result<>(local::Far from)> on_probe;
    std::function<Result<std::string>(NodeId from, const std::string& question)> on_broker_question;
    /// A followed node's manager is gone; or it runs, and its links may have changed.
    std::function<void(NodeId node, bool running)> on_news;
    /// Whether anyone still wants news of the node.
    std::function<bool(NodeId node)> is_followed;
  };

  static Result<std::unique_ptr<Peers>> open(os::EventLoop& loop,
                                             const std::filesystem::path& peers_dir, NodeId node,
                                             const Network& network, Handlers handlers);
  Peers() = default;
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  virtual ~Peers() = default;

  virtual void call(NodeId node, const Call& call,
                    std::function<void(Result<std::string>)> on_reply) = 0;
  virtual void probe(local::Far far, std::function<void(Result<>)> on_reply) = 0;
  virtual void ask_broker(NodeId node, std::string question,
                          std::function<void(Result<std::string>)> on_reply) = 0;

  /// Starts on_news for `node`. Returns whether its manager runs, if that is known already.
  virtual std::optional<bool> follow(NodeId node) = 0;

  /// Takes new addresses and keys, and a renewed certificate.
  virtual Result<> follow_network(const Network& network) = 0;

  /// Tells those who follow this node that one of its links has changed.
  virtual void announce_link_change() = 0;
};

}  // namespace porpoise::nodemgr
