// gRPC cannot carry descriptors. So the caller connects a socket straight to the callee's manager,
// and names it in the call by a random number. That socket becomes the programs' tether.
#include "nodemgr/shm/shm_adapter.hpp"

#include <fcntl.h>

#include <list>

#include "nodemgr/base/acceptor.hpp"
#include "nodemgr/base/table_file.hpp"
#include "sisci/fabric/shm/wire.hpp"
#include "sisci/local/codec.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/random.hpp"

namespace porpoise::nodemgr {
namespace {

namespace shm = fabric::shm;

Result<> transmit(int tether, const os::Packet& packet) {
  const os::Io outcome = os::send_packet(tether, packet);
  if (outcome == os::Io::fds_dropped) {
    return fail_errno(ETOOMANYREFS, "pass memory on from the node manager");
  }
  if (outcome != os::Io::done) {
    return fail(Errc::node_unreachable, "the other node's manager dropped the call; try again");
  }
  return {};
}

Result<> expose(int tether, const Grant& grant) {
  shm::Exposure exposure{grant.memory, grant.access};
  if (grant.access == Access::read) {
    os::Fd read_only(::open(grant.memory.fd->proc_path().c_str(), O_RDONLY | O_CLOEXEC));
    if (!read_only) {
      return fail_errno(errno, "make a read-only grant in the node manager");
    }
    exposure.memory.fd = os::share(std::move(read_only));
  }
  return transmit(tether, local::pack(std::move(exposure)));
}

// One word for each node id.
constexpr std::size_t kBeatTableBytes = (UINT16_MAX / 4 + 1) * sizeof(std::uint64_t);

class ShmAdapter final : public Adapter {
 public:
  ShmAdapter(os::EventLoop& loop, os::SocketDirectory peers, local::Far self, os::Region links,
             os::Memory links_for_programs, os::Region beats)
      : loop_(loop),
        peers_(std::move(peers)),
        self_(self),
        links_(std::move(links)),
        links_for_programs_(std::move(links_for_programs)),
        beats_(std::move(beats)) {}

  Result<> take_calls() {
    acceptor_ = TRY(Acceptor::create(loop_, TRY(peers_.listen(socket_of(self_.node), 0600)),
                                     [this](os::Fd tether) { park(std::move(tether)); }));
    return {};
  }

  [[nodiscard]] local::AdapterDescription describe() const override {
    return {std::string(shm::kName), local::pack(shm::Details{links_for_programs_})};
  }

  [[nodiscard]] local::AdapterStatus status() const override {
    local::AdapterStatus status{.fabric = std::string(shm::kName),
                                .link_up = links_.is_up(self_.node),
                                .enabled = links_.is_up(self_.node),
                                .seconds_unchanged = age_.seconds(),
                                .flaps = (links_.changes(self_.node) + 1) / 2};
    if (!status.link_up) {
      status.problems.emplace_back(local::link_disabled(self_).message());
    }
    return status;
  }

  Result<> set_link(bool up) override {
    if (up != links_.is_up(self_.node)) {
      links_.flip(self_.node);
      age_.note(up);
    }
    return {};
  }

  [[nodiscard]] Result<> check_link(NodeId peer) const override {
    if (peer != self_.node && !is_meant_to_reach(peer)) {
      return Failure(local::no_direct_link(self_, peer));
    }
    for (const NodeId node : {self_.node, peer}) {
      if (peer != self_.node && !links_.is_up(node)) {
        return Failure(local::link_disabled({node, self_.adapter}));
      }
    }
    return {};
  }

  Result<Dialled> dial(NodeId peer, const Grant& grant) override {
    auto tether = peers_.connect(socket_of(peer));
    if (!tether) {
      return dial_failure(peer, tether.error());
    }
    std::string call = std::to_string(os::random_number());
    TRY(transmit(tether->get(), {call}));
    TRY(expose(tether->get(), grant));
    return Dialled{{.fds = {os::share(std::move(*tether))}}, std::move(call)};
  }

  Result<os::Packet> pick_up(NodeId peer, const std::string& call) override {
    // The caller connected and wrote before it called, so it is here unless it has expired.
    acceptor_->accept_waiting();
    for (auto parked = parked_.begin(); parked != parked_.end(); ++parked) {
      if (parked->name.bytes.empty()) {
        os::receive_packet(parked->tether.get(), parked->name);
      }
      if (parked->name.bytes == call) {
        os::Packet ticket{.fds = {os::share(std::move(parked->tether))}};
        parked_.erase(parked);
        return ticket;
      }
    }
    return fail(Errc::node_unreachable,
                "the manager of node {} missed a call from node {}; it may be overloaded or out of "
                "descriptors",
                number(self_.node), number(peer));
  }

  Result<os::Memory> take_shown_memory(const os::Packet& ticket) override {
    os::Packet packet;
    const os::Io outcome = os::receive_packet(ticket.fds.front()->get(), packet);
    auto exposure = outcome == os::Io::done ? local::unpack<shm::Exposure>(packet) : std::nullopt;
    if (!exposure) {
      return fail(Errc::protocol_error, "the caller's memory did not arrive");
    }
    return std::move(exposure->memory);
  }

  Result<std::string> answer(os::Packet& ticket, const Grant& grant) override {
    TRY(expose(ticket.fds.front()->get(), grant));
    return std::string();
  }

  Result<> complete(os::Packet& /*ticket*/, const std::string& /*reply*/) override {
    return {};  // The callee's grant waits in the tether.
  }

  void beat(std::uint64_t word) const override {
    if (links_.is_up(self_.node)) {
      beat_of(self_.node).store(word, std::memory_order_relaxed);
    }
  }

  [[nodiscard]] std::vector<Echo> listen(std::span<const NodeId> wanted) const override {
    std::vector<Echo> echoes;
    for (const NodeId node : wanted) {
      echoes.push_back({node, links_.is_up(self_.node) && links_.is_up(node),
                        beat_of(node).load(std::memory_order_relaxed)});
    }
    return echoes;
  }

 private:
  /// A tether whose call has not come yet.
  struct Parked {
    os::Fd tether;
    os::Packet name{};
    os::EventLoop::Watch expiry{};
  };

  [[nodiscard]] std::atomic_ref<std::uint64_t> beat_of(NodeId node) const {
    return std::atomic_ref(reinterpret_cast<std::uint64_t*>(beats_.data())[number(node) / 4]);
  }

  [[nodiscard]] std::string socket_of(NodeId node) const {
    return local::node_file(node, fmt::format("shm{}", number(self_.adapter)));
  }

  [[nodiscard]] Failure dial_failure(NodeId peer, int error) const {
    if (error == ENOENT || error == ECONNREFUSED || error == EAGAIN) {
      return fail(Errc::node_unreachable,
                  "the node manager of node {} is not running on fabric {}; start it with "
                  "`porpoise local up`",
                  number(peer), number(self_.adapter));
    }
    return fail_errno(error, "reach node {} from the node manager", number(peer));
  }

  void park(os::Fd tether) {
    const auto parked = parked_.insert(parked_.end(), {std::move(tether)});
    parked->expiry = loop_.after(local::kRequestTimeout, [this, parked] { parked_.erase(parked); });
  }

  os::EventLoop& loop_;
  os::SocketDirectory peers_;
  local::Far self_;
  shm::LinkTable links_;
  LinkAge age_;
  os::Memory links_for_programs_;
  os::Region beats_;
  std::list<Parked> parked_;
  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace

Result<std::unique_ptr<Adapter>> open_shm_adapter(os::EventLoop& loop,
                                                  const std::filesystem::path& peers_dir,
                                                  NodeId node, AdapterNo adapter) {
  // A file, so that a disabled link stays disabled, and stays visible, across restarts.
  const auto file = peers_dir / fmt::format("shm{}.links", number(adapter));
  const os::Memory writable = TRY(open_table(file, shm::LinkTable::kBytes, O_RDWR));
  os::Memory readable = TRY(open_table(file, shm::LinkTable::kBytes, O_RDONLY));
  os::Region links = TRY(os::Region::map(writable, {.size = writable.size}));
  const os::Memory beat_table = TRY(
      open_table(peers_dir / fmt::format("shm{}.beats", number(adapter)), kBeatTableBytes, O_RDWR));
  os::Region beats = TRY(os::Region::map(beat_table, {.size = beat_table.size}));
  os::SocketDirectory peers = TRY(os::SocketDirectory::open(peers_dir));
  auto opened =
      std::make_unique<ShmAdapter>(loop, std::move(peers), local::Far{node, adapter},
                                   std::move(links), std::move(readable), std::move(beats));
  TRY(opened->take_calls());
  return opened;
}

}  // namespace porpoise::nodemgr
