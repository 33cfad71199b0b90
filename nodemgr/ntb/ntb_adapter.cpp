// The drivers tell each other what was granted. The managers' call only names the connection.
#include "nodemgr/ntb/ntb_adapter.hpp"

#include <algorithm>

#include "control/log.hpp"
#include "sisci/local/codec.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr::ntb {
namespace {

namespace wire = fabric::ntb;

struct CallName {
  std::uint64_t name = 0;
  auto fields() { return std::tie(name); }
};

porpoise_grant to_driver(const Grant& grant) {
  return {.offset = grant.memory.offset,
          .size = grant.memory.size,
          .fd = grant.memory ? grant.memory.fd->get() : -1,
          .access = static_cast<std::uint32_t>(grant.access)};
}

std::span<const porpoise_link_info> links_of(const porpoise_adapter_info& info) {
  return std::span(info.links).first(info.peers);
}

bool is_up(const porpoise_link_info& link) { return link.state == PORPOISE_LINK_UP; }

class NtbAdapter final : public Adapter {
 public:
  NtbAdapter(Driver& driver, Slots slots, local::Far self)
      : driver_(driver), slots_(std::move(slots)), self_(self) {
    note_changes();
    driver_.on_links_changed([this] { note_changes(); });
  }

  [[nodiscard]] local::AdapterDescription describe() const override {
    wire::Details details{.monitor = driver_.monitor(), .dma_engine = status().dma_engine};
    for (const Slot slot : slots_) {
      details.slots |= 1U << number(slot);
    }
    return {std::string(wire::kName), local::pack(std::move(details))};
  }

  [[nodiscard]] local::AdapterStatus status() const override {
    local::AdapterStatus status{.fabric = std::string(wire::kName),
                                .seconds_unchanged = age_.seconds()};
    for (const Slot slot : slots_) {
      add_card(query(slot), status);
    }
    return status;
  }

  Result<> set_link(bool up) override {
    Result<> outcome;
    for (const Slot slot : slots_) {
      const porpoise_set_link request{.adapter = number(slot), .enabled = up ? 1U : 0U};
      if (driver_.call(PORPOISE_SET_LINK, &request) != 0) {
        const int error = errno;
        outcome = check_device(query(slot)).and_then([&]() -> Result<> {
          return fail_errno(error, "set the link of adapter {}", number(self_.adapter));
        });
      }
    }
    return outcome;
  }

  void beat(std::uint64_t word) const override {
    for (const Slot slot : slots_) {
      const porpoise_beat request{.adapter = number(slot), .reserved = 0, .word = word};
      driver_.call(PORPOISE_BEAT, &request);
    }
  }

  [[nodiscard]] std::vector<Echo> listen(std::span<const NodeId> /*wanted*/) const override {
    std::vector<Echo> echoes;
    for (const Slot slot : slots_) {
      const porpoise_adapter_info info = query(slot);
      for (const porpoise_link_info& link : links_of(info)) {
        if (link.peer_node != 0) {
          echoes.push_back({static_cast<NodeId>(link.peer_node), is_up(link), link.beat});
        }
      }
    }
    return echoes;
  }

  [[nodiscard]] Result<> check_link(NodeId peer) const override {
    TRY(link_to(peer));
    return {};
  }

  Result<Dialled> dial(NodeId peer, const Grant& grant) override {
    const std::uint32_t link = TRY(link_to(peer));
    const porpoise_dial request{.link = link, .reserved = 0, .grant = to_driver(grant)};
    os::Fd line(driver_.call(PORPOISE_DIAL, &request));
    porpoise_line_info info{};
    if (!line || ::ioctl(line.get(), PORPOISE_GET_LINE, &info) != 0) {
      return call_failure(errno);
    }
    return Dialled{{.fds = {os::share(std::move(line))}}, local::pack(CallName{info.call}).bytes};
  }

  Result<os::Packet> pick_up(NodeId peer, const std::string& call) override {
    const std::uint32_t link = TRY(link_to(peer));
    const auto parsed = local::unpack<CallName>({call});
    if (!parsed) {
      return fail(Errc::protocol_error, "adapter {} of node {} is not on an ntb fabric",
                  number(self_.adapter), number(peer));
    }
    const porpoise_pick_up request{.link = link, .reserved = 0, .call = parsed->name};
    os::Fd line(driver_.call(PORPOISE_PICK_UP, &request));
    if (!line) {
      return call_failure(errno);
    }
    return os::Packet{.fds = {os::share(std::move(line))}};
  }

  Result<os::Memory> take_shown_memory(const os::Packet& ticket) override {
    const int line = ticket.fds.front()->get();
    os::Fd block(driver_.call(PORPOISE_TAKE_SHOWN, &line));
    if (!block && errno == ENOENT) {
      return os::Memory{};
    }
    porpoise_block_info info{};
    info.fd = block.get();
    if (!block || driver_.call(PORPOISE_DESCRIBE_BLOCK, &info) != 0) {
      return call_failure(errno);
    }
    return wire::memory_of(os::share(std::move(block)), info.size);
  }

  Result<std::string> answer(os::Packet& ticket, const Grant& grant) override {
    const porpoise_answer request{
        .line = ticket.fds.front()->get(), .reserved = 0, .grant = to_driver(grant)};
    if (driver_.call(PORPOISE_ANSWER, &request) != 0) {
      return call_failure(errno);
    }
    return std::string();
  }

  Result<> complete(os::Packet& ticket, const std::string& /*reply*/) override {
    const int line = ticket.fds.front()->get();
    if (driver_.call(PORPOISE_COMPLETE, &line) != 0) {
      return call_failure(errno);
    }
    return {};
  }

 private:
  [[nodiscard]] porpoise_adapter_info query(Slot slot) const {
    return driver_.adapter(slot).value_or(porpoise_adapter_info{});
  }

  void add_card(const porpoise_adapter_info& info, local::AdapterStatus& status) const {
    const bool has_link = std::ranges::any_of(links_of(info), is_up);
    status.device += fmt::format("{}{}", status.device.empty() ? "" : "+", info.name);
    status.link_up = status.link_up || has_link;
    status.dma_engine = status.dma_engine || info.dma_engine[0] != 0;
    status.enabled = status.enabled && info.links[0].state != PORPOISE_LINK_DISABLED;
    const Result<> usable = check_device(info);
    if (!usable) {
      status.problems.emplace_back(usable.error().message());
    }
    for (const porpoise_link_info& link : links_of(info)) {
      status.flaps += link.downs;
      status.bad_messages += link.bad_messages;
      // A switch may have ports that nobody uses.
      const bool matters = !has_link || link.peer_node != 0 || link.problem[0] != 0;
      if (usable && !is_up(link) && matters) {
        status.problems.emplace_back(explain(link).value().message());
      }
    }
  }

  [[nodiscard]] Result<> check_device(const porpoise_adapter_info& info) const {
    if (info.peers == 0) {
      return fail(Errc::link_down,
                  "the link of node {}, adapter {}, is down: its device {} is not bound to "
                  "porpoise_ntb; `porpoise adapters` there says more",
                  number(self_.node), number(self_.adapter), info.name);
    }
    if (info.links[0].state == PORPOISE_LINK_DISABLED) {
      return Failure(local::link_disabled(self_));
    }
    return {};
  }

  /// For a link that is not up.
  [[nodiscard]] Failure explain(const porpoise_link_info& link) const {
    if (link.peer_disabled != 0 && link.peer_node != 0) {
      return Failure(local::link_disabled({static_cast<NodeId>(link.peer_node), self_.adapter}));
    }
    const char* usual = link.state == PORPOISE_LINK_DOWN
                            ? "check the cable, and that the peer runs and has loaded porpoise_ntb"
                            : "the drivers are still greeting each other";
    return fail(Errc::link_down, "the link of node {}, adapter {}, to {} is down: {}",
                number(self_.node), number(self_.adapter),
                link.peer_node != 0 ? fmt::format("node {}", link.peer_node) : "its peer",
                link.problem[0] != 0 ? link.problem : usual);
  }

  /// The driver's number for the link, if that is up.
  [[nodiscard]] Result<std::uint32_t> link_to(NodeId peer) const {
    if (peer == self_.node) {
      return PORPOISE_LOOPBACK;
    }
    std::optional<Failure> known;
    std::optional<Failure> suspected;  // A card that may be the one that leads there.
    for (const Slot slot : slots_) {
      const porpoise_adapter_info info = query(slot);
      const Result<> usable = check_device(info);
      for (std::uint32_t index = 0; index < info.peers; ++index) {
        const porpoise_link_info& link = info.links[index];
        const bool leads_there = link.peer_node == static_cast<std::uint32_t>(peer);
        if (leads_there && is_up(link)) {
          return number(slot) * PORPOISE_MAX_PEERS + index;
        }
        if (leads_there) {
          known = usable ? explain(link) : Failure(usable.error());
        } else if (link.peer_node == 0 && !suspected) {
          suspected = explain_nameless(link, peer);
        }
      }
      if (!usable) {
        suspected = Failure(usable.error());
      }
    }
    if (known) {
      return *known;
    }
    return suspected && is_meant_to_reach(peer) ? *suspected
                                                : Failure(local::no_direct_link(self_, peer));
  }

  [[nodiscard]] Failure explain_nameless(const porpoise_link_info& link, NodeId peer) const {
    if (!is_up(link)) {
      return explain(link);
    }
    return fail(Errc::node_unreachable,
                "the node manager of node {} has not been seen on adapter {}; start dis_nodemgr "
                "there",
                number(peer), number(self_.adapter));
  }

  [[nodiscard]] Failure call_failure(int error) const {
    switch (error) {
      case ENOLINK:
        return fail(Errc::link_down, "the link of node {}, adapter {}, went down during the call",
                    number(self_.node), number(self_.adapter));
      case ENOENT:
      case ETIMEDOUT:
      case ECONNRESET:
        return fail(Errc::node_unreachable,
                    "a call did not cross adapter {} of node {}; try again, and see that adapters "
                    "of one number are cabled to each other",
                    number(self_.adapter), number(self_.node));
      case ESTALE:
        return fail(Errc::id_in_use, "the memory is gone: its node has restarted");
      case ENOSPC:
        return fail(Errc::limit_reached, "node {} has {} connections, which is the most",
                    number(self_.node), PORPOISE_MAX_LINES);
      default:
        return fail_errno(error, "make a connection in the manager of node {}", number(self_.node));
    }
  }

  void note_changes() {
    const local::AdapterStatus now = status();
    const std::vector<std::string>& problems = now.problems;
    age_.note(now.link_up);
    if (std::exchange(logged_, problems) == problems) {
      return;
    }
    if (problems.empty()) {
      log_info(fmt::format("adapter {} ({}) is up", number(self_.adapter), now.device));
    }
    std::ranges::for_each(problems, log_warning);
  }

  Driver& driver_;
  const Slots slots_;
  local::Far self_;
  LinkAge age_;
  std::optional<std::vector<std::string>> logged_;
};

}  // namespace

std::unique_ptr<Adapter> open_adapter(Driver& driver, Slots slots, local::Far self) {
  return std::make_unique<NtbAdapter>(driver, std::move(slots), self);
}

}  // namespace porpoise::nodemgr::ntb
