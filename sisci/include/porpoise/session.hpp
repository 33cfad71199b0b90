// A program's membership of a node.
#pragma once

#include <chrono>
#include <porpoise/events.hpp>
#include <string>
#include <vector>

namespace porpoise {

namespace detail {
class SessionCore;
}

struct SessionOptions {
  /// By default PORPOISE_NODE, or else the lowest node in the runtime directory.
  std::optional<NodeId> node{};
  /// By default PORPOISE_RUNTIME_DIR, or else where `porpoise local up` puts it.
  std::string runtime_dir{};
  /// Prefault and lock all mapped memory, and spin in every data wait. Steady traffic between two
  /// such sessions makes no page fault, allocation or system call.
  bool real_time = false;
  /// The CPUs that library threads may run on. By default, those of the thread that opens.
  std::vector<int> library_cpus{};
  /// The longest that a waiter spins before it sleeps. Zero never spins.
  std::chrono::nanoseconds max_spin = std::chrono::microseconds(50);
};

struct AdapterInfo {
  AdapterNo number{};
  std::string fabric{};  ///< "shm", "ntb" or "eth".
  bool link_up = false;
  bool can_map = false;     ///< Remote segments can be mapped, not only put to and got from.
  bool dma_engine = false;  ///< DMA runs on hardware, not on the CPU.
};

/// What the node manager knows of an adapter's link.
struct LinkInfo {
  bool up = false;
  bool enabled = false;                  ///< No admin has taken it down.
  std::chrono::seconds unchanged_for{};  ///< At most since the manager started.
  std::string device{};                  ///< Its cards' PCI addresses, joined by '+'.
};

/// The connection to one node. Everything made from a session keeps it alive.
/// Safe to use from any thread. No handle works in a forked child; destroying one there is
/// harmless.
class PORPOISE_API Session {
 public:
  [[nodiscard]] static Result<Session> open(const SessionOptions& options = {});

  [[nodiscard]] NodeId node() const;
  /// Every node of the cluster, this one included, in ascending order.
  [[nodiscard]] std::vector<NodeId> nodes() const;
  [[nodiscard]] std::vector<AdapterInfo> adapters() const;

  [[nodiscard]] Result<LinkInfo> link(AdapterNo adapter) const;

  /// The node that runs on the host of that name or address; for this host, the session's own.
  /// "8" and "node8" stand for node 8.
  [[nodiscard]] Result<NodeId> find_node(const std::string& name) const;

  /// Succeeds if a connection to `node` could be made now; otherwise says what is in the way.
  [[nodiscard]] Result<> probe(NodeId node, AdapterNo adapter = {}) const;

  /// manager_lost and manager_back, for this node and those that it has connections with.
  [[nodiscard]] Events events() const;

  /// For a program that ends without destroying its handles: the other side of each segment
  /// connection will then see `disconnected`, not `lost`. Everything works on until then.
  void announce_exit() const;

 private:
  friend detail::Handles;
  explicit Session(detail::Handle<detail::SessionCore> core) : core_(std::move(core)) {}
  detail::Handle<detail::SessionCore> core_;
};

/// The library's release, such as "0.1.0".
PORPOISE_API const char* version() noexcept;

}  // namespace porpoise
