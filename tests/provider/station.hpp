// One libfabric endpoint with all that it needs, opened through Debian's libfabric as users do.
#pragma once

#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <deque>

#include "provider/engine/wire.hpp"
#include "tests/rig/steps.hpp"

namespace porpoise::test {

using provider::Address;

struct Closer {
  void operator()(auto* object) const { EXPECT_EQ(fi_close(&object->fid), 0); }
};
template <class T>
using Owned = std::unique_ptr<T, Closer>;
using Info = std::unique_ptr<fi_info, decltype(&fi_freeinfo)>;

inline constexpr std::uint32_t kApi = FI_VERSION(1, 17);
inline constexpr std::size_t kBudget = 4 * kMiB;  // For unexpected messages.

/// Points this process's libfabric at the provider and at that cluster.
void use_provider(const std::string& runtime_dir);
Info hints_for(NodeId node);
/// Throws unless `outcome` is zero.
void must_work(ssize_t outcome, const char* file = __builtin_FILE(), int line = __builtin_LINE());

struct StationOptions {
  std::uint64_t caps = FI_MSG | FI_TAGGED | FI_RMA | FI_DIRECTED_RECV | FI_SOURCE | FI_RMA_EVENT;
  fi_wait_obj wait = FI_WAIT_UNSPEC;
  std::uint64_t bind_flags = 0;
  std::uint64_t counted = 0;  ///< What `counter` is bound for.
  int mr_mode = 0;
};

/// A completion, good or bad.
struct Done : fi_cq_err_entry {
  fi_addr_t source = FI_ADDR_NOTAVAIL;
  std::string reason;

  [[nodiscard]] std::uintptr_t id() const { return reinterpret_cast<std::uintptr_t>(op_context); }
};

inline void* id(std::uintptr_t number) { return reinterpret_cast<void*>(number); }

struct Station {
  explicit Station(NodeId node, const StationOptions& options = {});

  [[nodiscard]] Address name() const;
  fi_addr_t learn(const Address& address) const;

  /// Moves what the queue has to `done`.
  void poll();
  /// Polls this and `others` until it has a completion.
  Done next(std::initializer_list<Station*> others = {});

  void send(ConstBytes bytes, std::uint64_t tag, void* context = nullptr, fi_addr_t to = 0) const;
  void receive(Bytes buffer, std::uint64_t tag, void* context = nullptr, std::uint64_t ignore = 0,
               fi_addr_t from = FI_ADDR_UNSPEC) const;
  /// fi_trecvmsg().
  [[nodiscard]] ssize_t receive_with(std::uint64_t flags, std::uint64_t tag, void* context,
                                     Bytes buffer = {}, fi_addr_t from = FI_ADDR_UNSPEC) const;
  [[nodiscard]] Owned<fid_mr> expose(Bytes memory, std::uint64_t key,
                                     std::uint64_t access = FI_REMOTE_READ | FI_REMOTE_WRITE) const;

  Info info{nullptr, fi_freeinfo};
  Owned<fid_fabric> fabric;
  Owned<fid_domain> domain;
  Owned<fid_av> av;
  Owned<fid_cq> cq;
  Owned<fid_cntr> counter;
  Owned<fid_ep> ep;
  std::deque<Done> done;
};

class Provider : public testing::Test {
 protected:
  explicit Provider(const ClusterOptions& shape = {}) : cluster(shape) {
    use_provider(cluster.runtime_dir());
  }

  /// A station in a process of its own, which knows `peer` as 0.
  [[nodiscard]] Remote<Station> start_station(const Station& peer) const;

  Cluster cluster;
};

/// Two stations on two nodes, which know each other as 0. The test's thread drives both.
struct Pair {
  explicit Pair(const StationOptions& near_options = {}, const StationOptions& far_options = {});

  Done near_done() { return near.next({&far}); }
  Done far_done() { return far.next({&near}); }
  /// Repeats a call while it says -FI_EAGAIN, and returns what it says then.
  ssize_t retry(const std::function<ssize_t()>& call);
  /// Makes the connection, and leaves no completion behind.
  void connect();
  /// Lets them do all that they can. They must be connected.
  void settle();

  Station near;
  Station far;
};

}  // namespace porpoise::test
