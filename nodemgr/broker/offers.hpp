// The connections and flows that a broker knows: those that await a partner, and those with a
// lease.
#pragma once

#include <set>

#include "nodemgr/broker/probe.hpp"
#include "nodemgr/broker/tenancy.hpp"

namespace porpoise::sockets {

/// Who is to hear that a socket is on TCP, and by what name they know it.
struct Addressee {
  std::weak_ptr<Client> client;
  SocketId id{};

  void tell(Message message, std::vector<os::SharedFd> fds = {}) const;
};

struct Offer {
  /// Whether its route still is that of its socket.
  [[nodiscard]] bool is_current() const;
  [[nodiscard]] std::size_t inbox_bytes() const;
  /// The most that its lease takes of the budget.
  [[nodiscard]] std::uint64_t largest_cost() const;
  /// Keeps the eviction from being answered until this offer has ended.
  void hold(std::shared_ptr<void> eviction);

  HeldSocket socket;  ///< For a flow, the one with which we look its socket up.
  nodemgr::Accounts::Charge charge;
  Party party;
  Bell bell;
  std::uint32_t window = 0;
  std::uint64_t cookie = 0;  ///< Only a connection has one.
  bool is_eager = false;
  std::shared_ptr<Listing> listing;
  Addressee owner;
  std::vector<std::shared_ptr<void>> evictions{};
  std::shared_ptr<Probe> probe{};
  os::Deadline made = os::Clock::now();

  std::vector<Party> candidates{};
  bool is_pairing = false;
  std::chrono::milliseconds pause{1};
  os::EventLoop::Watch retry{};

  std::unique_ptr<Tenancy> tenancy{};
};

class Offers {
 public:
  explicit Offers(Context& context) : context_(context) {}

  Offer& add(Offer offer);
  [[nodiscard]] Offer* find(OfferId id);
  [[nodiscard]] Offer* find_by_cookie(std::uint64_t cookie);
  [[nodiscard]] bool empty() const { return offers_.empty(); }
  /// How many connections await a partner, or how many flows.
  [[nodiscard]] std::size_t unpaired(Role role) const { return unpaired_.at(kind_of(role)); }

  /// Offers may end, and be removed, during the visit.
  void for_each(const std::function<void(Offer&)>& visit);

  /// Gives the offer its lease. If that fails, it stays as it was.
  Result<> lease(Offer& offer, const local::ConnectionEnd& end, Tenancy::Partner partner);

  /// Ends it now if it has no lease, and otherwise starts to. It may be gone afterwards.
  void withdraw(Offer& offer, Reason reason, bool at_once = false);

  /// Ends the flows of a UDP socket that another process needs.
  void evict_flows(std::uint64_t inode, Reason reason, const std::shared_ptr<void>& eviction);

  Left on_far_end_leaving(const Leave& news);

  /// Runs when the last offer has gone.
  std::function<void()> on_empty;

 private:
  static std::size_t kind_of(Role role) { return role == Role::stream ? 0 : 1; }
  void remove(OfferId id, Reason reason);
  void tick();

  Context& context_;
  std::map<OfferId, Offer> offers_;
  std::array<std::size_t, 2> unpaired_{};
  std::map<std::uint64_t, OfferId> by_cookie_;
  std::set<std::pair<std::uint64_t, OfferId>> flows_by_inode_;
  /// Where ended leases stopped reading, for a far end that has yet to hear.
  std::map<OfferId, std::uint64_t> final_offsets_;
  std::deque<OfferId> final_offsets_order_;
  os::EventLoop::Watch ticker_;
};

}  // namespace porpoise::sockets
