// Finds out whether a node's manager can be called by the others, as each connection needs. The
// network manager cannot tell, since nodes call it. Each node tries only the next one.
#pragma once

#include "nodemgr/base/peers.hpp"

namespace porpoise::nodemgr {

/// Use it under the loop's lock, and destroy `peers` first.
class EthernetCheck {
 public:
  EthernetCheck(os::EventLoop& loop, const Settings& settings, Peers& peers)
      : loop_(loop), settings_(settings), peers_(peers) {
    try_after(kRetryPeriod);
  }

  /// The next node, if calls to it keep failing.
  [[nodiscard]] std::optional<NodeId> unreached() const {
    return failures_ >= kFailuresToReport ? std::optional(tried_) : std::nullopt;
  }

 private:
  static constexpr std::chrono::seconds kRetryPeriod{1};
  static constexpr std::chrono::seconds kCheckPeriod{10};
  static constexpr unsigned kFailuresToReport = 3;

  void try_after(os::Clock::duration delay) {
    timer_ = loop_.after(delay, [this] { try_next(); });
  }

  void try_next() {
    const auto& others = settings_.network.peers;
    if (others.empty()) {
      failures_ = 0;
      return try_after(kRetryPeriod);
    }
    const auto higher = others.upper_bound(settings_.node);
    const NodeId next = (higher != others.end() ? higher : others.begin())->first;
    failures_ = std::exchange(tried_, next) == next ? failures_ : 0;
    peers_.probe({next, {}}, [this](const Result<>& outcome) {
      // Any other refusal is an answer, and is about the fabric.
      const bool has_failed = !outcome && outcome.error().code() == Errc::node_unreachable;
      failures_ = has_failed ? failures_ + 1 : 0;
      try_after(has_failed ? kRetryPeriod : kCheckPeriod);
    });
  }

  os::EventLoop& loop_;
  const Settings& settings_;
  Peers& peers_;
  NodeId tried_{};
  unsigned failures_ = 0;
  os::EventLoop::Watch timer_;
};

}  // namespace porpoise::nodemgr
