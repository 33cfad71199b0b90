// What stands behind an enabled endpoint: its peers, and the posting of operations.
#pragma once

#include <unordered_map>

#include "provider/engine/connector.hpp"
#include "provider/engine/link.hpp"

namespace porpoise::provider {

/// For one thread at a time. Calls return zero or a negative FI_E... value, as libfabric's do.
class Engine {
 public:
  struct Parts {
    Connector& connector;
    const AddressTable& addresses;
    const Regions& regions;
    WaitSet& doorbells;
    Alarm& alarm;
    Bindings bindings;
    std::uint64_t capabilities;
  };

  explicit Engine(const Parts& parts);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  /// The doorbells are the domain's, so these need its lock. Destruction, which can wait, does not.
  Result<> join_doorbells();
  void leave_doorbells();

  /// A send, read or write.
  int transmit(const Order& order, Buffers buffers, fi_addr_t to);
  int receive(const Order& order, Buffers buffers, fi_addr_t from);
  /// A receive with FI_PEEK or FI_CLAIM.
  int probe(const Order& order, Buffers buffers, fi_addr_t from);
  void cancel(const void* context);

  /// One bounded pass, whose cost does not grow with the number of peers. True if it did anything.
  bool progress();
  /// A pass over every link.
  bool sweep(Depth depth);
  /// Has the doorbells also tell of room, on the links that wait for it. False if that failed.
  bool watch_for_room();

  /// Call when an address leaves the table.
  void forget(fi_addr_t index) noexcept;

 private:
  struct Peer {
    Peer(Commons& commons, const Address& address) : source{address}, link(commons, source) {}
    Source source;
    Link link;
  };

  struct Active {
    Link* link;
    bool watches_room = false;
  };

  /// Null if the table has no such index. The first use starts the connection.
  Link* link_to(fi_addr_t index);
  Link* look_up(fi_addr_t index);
  Peer& peer_at(const Address& address);
  /// Sets `link` to null for any source. False for an unknown one.
  bool find_source(fi_addr_t from, Link*& link);

  int transmit_later(Link& link, const Order& order, Buffers buffers);
  void redeem(Arrival& arrival, Operation& receive);
  int peek(const Order& order, fi_addr_t from);

  bool adopt_news();
  bool pump(std::size_t position, Depth depth);
  bool pump_some_cold_links();
  void retire_broken_links();
  void give_up(Link& link, const Error& error);
  void unwatch(const Link& link);

  Commons commons_;
  Connector& connector_;
  const AddressTable& addresses_;
  WaitSet& doorbells_;
  Alarm& alarm_;
  const bool directs_receives_;

  std::vector<Link*> by_index_;
  std::vector<Active> active_;  // The first few were busy lately, and are read in every pass.
  std::size_t next_cold_ = 0;
  std::size_t next_demoted_ = 0;
  bool has_broken_link_ = false;
  std::map<Address, Peer> peers_;
  std::optional<Link> own_far_end_;
  std::unordered_map<const void*, Arrival*> claimed_;
};

}  // namespace porpoise::provider
