// The seam between a node manager and a fabric.
#pragma once

#include <algorithm>
#include <functional>

#include "nodemgr/base/settings.hpp"

namespace porpoise::nodemgr {

/// The memory, if any, that one end of a connection lets the other reach.
struct Grant {
  os::Memory memory{};
  Access access = Access::none;
};

/// How long a link has been as it is, as far as this manager has seen.
class LinkAge {
 public:
  void note(bool up) {
    if (std::exchange(up_, up) != up) {
      since_ = Clock::now();
    }
  }
  [[nodiscard]] std::uint64_t seconds() const {
    return static_cast<std::uint64_t>((Clock::now() - since_) / std::chrono::seconds(1));
  }

 private:
  using Clock = std::chrono::steady_clock;
  std::optional<bool> up_;
  Clock::time_point since_ = Clock::now();
};

/// A connection takes four steps: the caller's dial(), the callee's pick_up() and answer(), and the
/// caller's complete(). Each side ends up with a ticket for its program, which sisci/fabric/
/// redeems. Dropping a ticket undoes its side, and its first descriptor turns readable when the
/// other side lets go.
class Adapter {
 public:
  struct Dialled {
    os::Packet ticket;
    std::string call;  ///< For the callee's adapter.
  };

  using OnDialled = std::function<void(Result<Dialled>)>;

  /// What has come from another node's beat().
  struct Echo {
    NodeId node{};
    bool has_link = false;
    std::uint64_t beat = 0;
  };

  Adapter() = default;
  Adapter(const Adapter&) = delete;
  Adapter& operator=(const Adapter&) = delete;
  virtual ~Adapter() = default;

  [[nodiscard]] virtual local::AdapterDescription describe() const = 0;
  /// The same for a program of that user.
  [[nodiscard]] virtual local::AdapterDescription describe_to(uid_t /*user*/) const {
    return describe();
  }
  /// If not, it carries no groups, sockets or IP, and a segment's owner serves its importers.
  [[nodiscard]] virtual bool can_map() const { return true; }
  /// Takes new members.
  virtual void follow(const Settings& /*settings*/) {}

  [[nodiscard]] virtual local::AdapterStatus status() const = 0;
  virtual Result<> set_link(bool up) = 0;
  /// Says what is in the way, if `peer` cannot be reached.
  [[nodiscard]] virtual Result<> check_link(NodeId peer) const = 0;

  virtual Result<Dialled> dial(NodeId peer, const Grant& grant) = 0;
  /// The same for an adapter that may have to wait. Unless this fails, `on_dialled` runs once.
  virtual Result<> dial_later(NodeId peer, const Grant& grant, const OnDialled& on_dialled) {
    return dial(peer, grant).map(on_dialled);
  }
  virtual Result<os::Packet> pick_up(NodeId peer, const std::string& call) = 0;
  /// For a ticket that stays with the manager, in place of redeeming it: what the caller granted.
  virtual Result<os::Memory> take_shown_memory(const os::Packet& ticket) = 0;
  /// Returns the reply for the caller's adapter.
  virtual Result<std::string> answer(os::Packet& ticket, const Grant& grant) = 0;
  virtual Result<> complete(os::Packet& ticket, const std::string& reply) = 0;

  // ---- Heartbeats. These two are safe without the loop's lock.

  virtual void beat(std::uint64_t word) const = 0;
  /// Of the `wanted` nodes, and of any other that it knows itself to be cabled to.
  [[nodiscard]] virtual std::vector<Echo> listen(std::span<const NodeId> wanted) const = 0;

  void set_cabling(Cabling cabling) { cabling_ = std::move(cabling); }

  void count_bytes(std::uint64_t bytes) { bytes_ += bytes; }
  /// Moved by this node's channels, copies and sockets.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 protected:
  [[nodiscard]] bool is_meant_to_reach(NodeId peer) const {
    return cabling_.is_mesh ||
           std::count(cabling_.neighbours.begin(), cabling_.neighbours.end(), peer) != 0;
  }

 private:
  Cabling cabling_;
  std::uint64_t bytes_ = 0;
};

using Adapters = std::vector<std::unique_ptr<Adapter>>;

}  // namespace porpoise::nodemgr
