// For nodes on this host an shm adapter makes the tethers and keeps the links' state. For the
// others that is done by TCP and by beacons.
#include "nodemgr/eth/eth_adapter.hpp"

#include "control/files.hpp"
#include "control/identity.hpp"
#include "nodemgr/eth/beacons.hpp"
#include "nodemgr/eth/shared_pages.hpp"
#include "nodemgr/eth/tethers.hpp"
#include "nodemgr/shm/shm_adapter.hpp"
#include "sisci/fabric/eth/protocol/crc32c.hpp"
#include "sisci/local/codec.hpp"
#include "sisci/os/parse.hpp"
#include "sisci/os/random.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::nodemgr::eth {
namespace {

using fabric::eth::LineTerms;

constexpr int kSocketBufferBytes = 4 << 20;
constexpr std::chrono::milliseconds kPeriodWithoutHeart{50};
constexpr std::size_t kMostWatchedWithoutCabling = 16;

/// What the two adapters tell each other in a call and its reply.
struct Proposal {
  std::uint8_t version = fabric::eth::kVersion;
  std::string tether{};   ///< The name by which the callee finds it.
  std::uint64_t key = 0;  ///< Zero for a connection that stays in the node's memory.
  std::uint64_t size = 0;
  Access access = Access::none;
  IpAddress ip{};  ///< Zero for the one at the tether's end.
  MacAddress mac{};
  std::uint32_t mtu = 0;
  bool may_be_raw = false;
  auto fields() { return std::tie(version, tether, key, size, access, ip, mac, mtu, may_be_raw); }
};

Result<Proposal> read_proposal(const std::string& bytes) {
  if (const auto proposal = local::unpack<Proposal>({bytes});
      proposal && proposal->version == fabric::eth::kVersion) {
    return *proposal;
  }
  return fail(Errc::version_mismatch,
              "the other node does not speak version {} of the eth fabric on this adapter; give "
              "both the same fabrics and release",
              fabric::eth::kVersion);
}

/// One size serves both encapsulations, so that a line can change between them.
std::uint16_t frame_size_for(std::uint32_t mtu, const IpAddress& ip) {
  const std::size_t headers = fabric::eth::is_ipv4(ip) ? 28 : 48;
  return static_cast<std::uint16_t>(std::clamp(std::max<std::size_t>(mtu, headers) - headers,
                                               fabric::eth::kSmallestFrame,
                                               fabric::eth::kLargestFrame));
}

/// Of the authority's certificate, whatever its line ends are.
std::uint64_t cluster_tag(const Network& network) {
  std::string text =
      control::read_file(network.certificates / control::kAuthorityFile, 1 << 20).value_or("");
  std::erase_if(text, [](char letter) { return letter <= ' ' || letter > '~'; });
  return fabric::eth::crc32c(0, std::as_bytes(std::span(text)));
}

class EthAdapter final : public Adapter {
 public:
  EthAdapter(const AdapterParts& parts, std::unique_ptr<Adapter> this_host, SharedPages pages)
      : self_{parts.settings.node, parts.adapter},
        ethernet_(parts.ethernet),
        is_last_(parts.is_last),
        this_host_(std::move(this_host)),
        pages_(std::move(pages)) {}

  Result<> reach_other_hosts(AdapterParts& parts) {
    if (!ethernet_.interface.empty()) {
      TRY(find_interface(ethernet_.interface));
    }
    const std::uint16_t port = port_beside(parts.settings.network.listen);
    tethers_ = TRY(Tethers::listen(parts.loop, port));
    news_ = TRY(os::Doorbell::create());
    news_watch_ = TRY(parts.loop.watch(
        news_->descriptor(), [bell = *news_, on_changed = std::move(parts.on_links_changed)] {
          bell.clear();
          on_changed();
        }));
    fabric::eth::Standings standings = TRY(pages_.map_standings());
    beacons_ = TRY(Beacons::start({self_, ethernet_, port, cluster_tag(parts.settings.network),
                                   std::move(standings), pages_.counters(), *news_}));
    beacons_->set_enabled(this_host_->status().enabled);
    return {};
  }

  Result<> stay_on_loopback() {
    loopback_ = TRY(find_interface("lo"));
    if (!loopback_->has_carrier) {
      return fail(Errc::link_down, "the eth fabric needs loopback; run `ip link set lo up`");
    }
    return {};
  }

  [[nodiscard]] bool can_map() const override { return false; }

  void follow(const Settings& settings) override {
    if (!beacons_) {
      return;
    }
    const bool has_cabling = number(self_.adapter) < std::ssize(settings.cabling);
    std::map<NodeId, Roll::Peer> members;
    for (const auto& [node, address] : settings.network.peers) {
      std::string host = host_of(address);
      const bool is_watched =
          has_cabling ? std::ranges::count(settings.cabling[number(self_.adapter)].neighbours, node)
                      : members.size() < kMostWatchedWithoutCabling;
      members[node] = {std::move(host), port_beside(address), is_watched};
    }
    beacons_->enrol(members,
                    settings.heartbeat.count() != 0 ? settings.heartbeat : kPeriodWithoutHeart);
  }

  [[nodiscard]] local::AdapterDescription describe() const override {
    return describe_to(::geteuid());
  }

  [[nodiscard]] local::AdapterDescription describe_to(uid_t user) const override {
    fabric::eth::Details details{.shm = this_host_->describe().details,
                                 .socket = socket_for(user),
                                 .bind_to = beacons_ ? IpAddress{} : fabric::eth::kLoopback,
                                 .ethertype = ethernet_.ethertype};
    if (const Beacons::Report own = report(); own.sends_raw && own.interface) {
      details.raw_interface = own.interface->index;
      details.frame_size = frame_size_for(own.interface->mtu, fabric::eth::kLoopback);
    }
    pages_.add_to(details);
    return {std::string(fabric::eth::kName), local::pack(std::move(details))};
  }

  [[nodiscard]] local::AdapterStatus status() const override {
    local::AdapterStatus status = this_host_->status();
    Beacons::Report own = report();
    status.fabric = fabric::eth::kName;
    status.interface = own.interface ? own.interface->name : ethernet_.interface;
    status.strangers = std::move(own.strangers);
    if (!own.problem.empty()) {
      status.link_up = false;
      status.problems.push_back(std::move(own.problem));
    }
    pages_.add_to(status);
    return status;
  }

  Result<> set_link(bool up) override {
    TRY(this_host_->set_link(up));
    if (beacons_) {
      beacons_->set_enabled(up);
    }
    return {};
  }

  [[nodiscard]] Result<> check_link(NodeId peer) const override {
    if (peer != self_.node && !is_meant_to_reach(peer)) {
      return Failure(local::no_direct_link(self_, peer));
    }
    TRY(this_host_->check_link(peer));
    const std::optional<Roll::Peer> far = distant(peer);
    if (far && os::Clock::now() > far->heard_at + Roll::kLongPatience) {
      // A channel tries the next adapter at once for a dead link, and waits on the last.
      return fail(is_last_ ? Errc::node_unreachable : Errc::link_down,
                  "node {} hears nothing from node {} on fabric {}; check that its manager runs, "
                  "the cables, and that firewalls pass UDP port {}",
                  number(self_.node), number(peer), number(self_.adapter), far->port);
    }
    if (far && far->switches % 2 != 0) {
      return Failure(local::link_disabled({peer, self_.adapter}));
    }
    return {};
  }

  Result<Dialled> dial(NodeId peer, const Grant& grant) override {
    const bool stays_in_memory = peer == self_.node && grant.memory;
    Dialled dialled = TRY(this_host_->dial(peer, stays_in_memory ? grant : Grant{}));
    if (stays_in_memory) {
      dialled.call = local::pack(Proposal{.tether = dialled.call}).bytes;
      return dialled;
    }
    return propose(std::move(dialled), grant, false);
  }

  Result<> dial_later(NodeId peer, const Grant& grant, const OnDialled& on_dialled) override {
    const std::optional<Roll::Peer> far = distant(peer);
    if (!far) {
      return Adapter::dial_later(peer, grant, on_dialled);
    }
    const std::optional<IpAddress> address = beacons_->address_of(*far);
    if (!address) {
      return fail(Errc::node_unreachable, "no address is known for {}, the host of node {}",
                  far->host, number(peer));
    }
    const std::uint64_t token = os::random_number();
    return tethers_->dial(
        *address, far->port, token, [this, grant, token, on_dialled](Result<os::Fd> tether) {
          on_dialled(std::move(tether).map([&](os::Fd fd) {
            return propose({{.fds = {os::share(std::move(fd))}}, std::to_string(token)}, grant,
                           true);
          }));
        });
  }

  Result<os::Packet> pick_up(NodeId peer, const std::string& call) override {
    const Proposal theirs = TRY(read_proposal(call));
    const bool is_distant = distant(peer).has_value();
    os::Packet ticket =
        TRY(is_distant ? pick_up_distant(peer, theirs) : this_host_->pick_up(peer, theirs.tether));
    if (theirs.key == 0 && peer == self_.node) {
      return ticket;
    }
    if (!is_distant) {
      TRY(this_host_->take_shown_memory(ticket));  // It is none.
    }
    settle({.key = theirs.key, .is_distant = is_distant}, theirs, ticket);
    return ticket;
  }

  Result<os::Memory> take_shown_memory(const os::Packet& /*ticket*/) override { return {}; }

  Result<std::string> answer(os::Packet& ticket, const Grant& grant) override {
    std::optional<LineTerms> terms = local::unpack<LineTerms>({ticket.bytes});
    if (!terms) {
      return this_host_->answer(ticket, grant);
    }
    terms->access = grant.access;
    ticket.bytes = local::pack(*terms).bytes;
    return local::pack(own_proposal(*terms, ticket, grant)).bytes;
  }

  Result<> complete(os::Packet& ticket, const std::string& reply) override {
    if (const std::optional<LineTerms> terms = local::unpack<LineTerms>({ticket.bytes})) {
      settle(*terms, TRY(read_proposal(reply)), ticket);
    }
    return {};
  }

  void beat(std::uint64_t word) const override {
    this_host_->beat(word);
    if (beacons_) {
      beacons_->set_beat(word);
    }
  }

  [[nodiscard]] std::vector<Echo> listen(std::span<const NodeId> wanted) const override {
    std::vector<Echo> echoes = this_host_->listen(wanted);
    for (Echo& echo : echoes) {
      if (const std::optional<Roll::Peer> far = distant(echo.node)) {
        echo.has_link = echo.has_link && far->switches % 2 == 0;
        echo.beat = far->beat;
      }
    }
    return echoes;
  }

 private:
  /// `manager` is the HOST:PORT of a node's manager.
  [[nodiscard]] std::uint16_t port_beside(std::string_view manager) const {
    return ethernet_.port.value_or(port_of(manager) + kEthernetPortOffset + number(self_.adapter));
  }

  [[nodiscard]] std::optional<Roll::Peer> distant(NodeId node) const {
    return beacons_ ? beacons_->peer(node) : std::nullopt;
  }

  [[nodiscard]] Beacons::Report report() const {
    return beacons_ ? beacons_->report()
                    : Beacons::Report{loopback_, ethernet_.encapsulation == Encapsulation::raw};
  }

  /// The program may be in a container that has no network of its own.
  [[nodiscard]] os::SharedFd socket_for(uid_t user) const {
    os::Fd socket = beacons_ ? open_ip_socket(SOCK_DGRAM).value_or(os::Fd())
                             : os::Fd(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    for (const auto& [forced, capped] :
         {std::pair(SO_RCVBUFFORCE, SO_RCVBUF), std::pair(SO_SNDBUFFORCE, SO_SNDBUF)}) {
      if (!fabric::eth::set_option(socket.get(), SOL_SOCKET, forced, kSocketBufferBytes)) {
        fabric::eth::set_option(socket.get(), SOL_SOCKET, capped, kSocketBufferBytes);
      }
    }
    // Firewalls and SO_REUSEPORT go by its owner. Only root can give it away.
    std::ignore = ::fchown(socket.get(), user, static_cast<gid_t>(-1));
    return socket ? os::share(std::move(socket)) : nullptr;
  }

  Result<os::Packet> pick_up_distant(NodeId peer, const Proposal& theirs) {
    os::Fd tether = tethers_->pick_up(number_in<std::uint64_t>(theirs.tether).value_or(0));
    if (!tether) {
      return fail(Errc::node_unreachable,
                  "the manager of node {} missed a call from node {}; it may be overloaded",
                  number(self_.node), number(peer));
    }
    return os::Packet{.fds = {os::share(std::move(tether))}};
  }

  /// Adds the start of a line to a bare tether and its name.
  [[nodiscard]] Dialled propose(Dialled dialled, const Grant& grant, bool is_distant) const {
    const LineTerms terms{
        .key = os::random_number() | 1, .access = grant.access, .is_distant = is_distant};
    dialled.ticket.bytes = local::pack(terms).bytes;
    Proposal own = own_proposal(terms, dialled.ticket, grant);
    own.tether = std::move(dialled.call);
    return {std::move(dialled.ticket), local::pack(std::move(own)).bytes};
  }

  [[nodiscard]] Proposal own_proposal(const LineTerms& terms, const os::Packet& ticket,
                                      const Grant& grant) const {
    const Beacons::Report own = report();
    Proposal proposal{.key = terms.key, .size = grant.memory.size, .access = grant.access};
    if (!terms.is_distant) {
      proposal.ip = fabric::eth::kLoopback;
      proposal.mtu = loopback_ ? loopback_->mtu : UINT16_MAX;
      proposal.may_be_raw = loopback_ && own.sends_raw;
      return proposal;
    }
    const bool is_chosen = own.interface && !ethernet_.interface.empty();
    proposal.mtu = is_chosen ? own.interface->mtu : mtu_of(ticket.fds.front()->get());
    if (own.interface) {
      proposal.ip = is_chosen ? own.interface->ip : IpAddress{};
      proposal.mac = own.interface->mac;
      proposal.mtu = std::min(proposal.mtu, own.interface->mtu);
      proposal.may_be_raw = own.sends_raw;
    }
    return proposal;
  }

  /// Completes `terms` with what the other adapter has said, and puts them on the ticket.
  void settle(LineTerms terms, const Proposal& theirs, os::Packet& ticket) const {
    const Proposal own = own_proposal(terms, ticket, {});
    terms.far_size = theirs.size;
    terms.far_access = theirs.access;
    terms.far_ip = theirs.ip != IpAddress{} ? theirs.ip : far_address_of(ticket.fds.front()->get());
    terms.far_mac = theirs.mac;
    terms.frame_size = frame_size_for(std::min(own.mtu, theirs.mtu), terms.far_ip);
    terms.may_be_raw = own.may_be_raw && theirs.may_be_raw;
    ticket.bytes = local::pack(terms).bytes;
  }

  const local::Far self_;
  const Ethernet ethernet_;
  const bool is_last_;
  const std::unique_ptr<Adapter> this_host_;
  const SharedPages pages_;
  std::optional<Interface> loopback_;  // In a cluster that has no other hosts. Otherwise the rest.
  std::unique_ptr<Tethers> tethers_;
  std::optional<os::Doorbell> news_;
  os::EventLoop::Watch news_watch_;
  std::unique_ptr<Beacons> beacons_;
};

}  // namespace

Result<std::unique_ptr<Adapter>> open_adapter(AdapterParts parts) {
  const local::Far self{parts.settings.node, parts.adapter};
  auto this_host = TRY(open_shm_adapter(parts.loop, parts.peers_dir, self.node, self.adapter));
  SharedPages pages = TRY(SharedPages::open(parts.peers_dir, self));
  auto adapter = std::make_unique<EthAdapter>(parts, std::move(this_host), std::move(pages));
  TRY(parts.settings.network.listen.empty() ? adapter->stay_on_loopback()
                                            : adapter->reach_other_hosts(parts));
  return adapter;
}

}  // namespace porpoise::nodemgr::eth
