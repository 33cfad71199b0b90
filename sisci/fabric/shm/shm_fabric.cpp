#include "sisci/fabric/shm/shm_fabric.hpp"

#include "sisci/fabric/shm/wire.hpp"
#include "sisci/local/codec.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/fork.hpp"

namespace porpoise::fabric::shm {
namespace {

constexpr Traits kTraits{.can_map = true, .coherent = true, .dma_engine = false};

struct NoticePacket {
  Notice::Kind kind{};
  local::Refusal reason{};
  os::SharedFd data_bell{};
  os::SharedFd room_bell{};
  auto fields() { return std::tie(kind, reason, data_bell, room_bell); }
};

os::SharedFd fd_of(const std::optional<os::Doorbell>& bell) {
  return bell ? bell->shared() : nullptr;
}

Result<std::optional<os::Doorbell>> bell_of(const os::SharedFd& fd) {
  return fd ? std::optional(TRY(os::Doorbell::adopt(fd))) : std::nullopt;
}

/// The two nodes whose links a connection needs.
struct Route {
  std::shared_ptr<const LinkTable> links;
  NodeId near{};
  NodeId far{};
};

class ShmConnection final : public Connection {
 public:
  ShmConnection(os::SharedFd tether, Exposure far, Route route)
      : tether_(std::in_place, std::move(tether)), far_(std::move(far)), route_(std::move(route)) {}

  [[nodiscard]] Traits traits() const noexcept override { return kTraits; }
  [[nodiscard]] std::size_t far_size() const noexcept override { return far_.memory.size; }
  [[nodiscard]] Access far_access() const noexcept override { return far_.access; }
  [[nodiscard]] os::Memory far_memory() const override { return far_.memory; }
  void drop_far_memory() noexcept override { far_.memory.fd.reset(); }

  void ring(Bell bell) noexcept override {
    if (far_bells_ && (*far_bells_)[bell]) {
      (*far_bells_)[bell]->ring();
    }
  }

  [[nodiscard]] Pull pull() const override {
    return {far_bells_ ? fd_of(far_bells_->data) : nullptr};
  }

  [[nodiscard]] LinkState link() const noexcept override {
    if (route_.near == route_.far) {
      return {.up = true};
    }
    const std::uint64_t near = route_.links->changes(route_.near);
    const std::uint64_t far = route_.links->changes(route_.far);
    return {.up = (near | far) % 2 == 0, .changes = near + far};
  }

  void attach(const Doorbells& bells) override {
    transmit({.kind = Notice::Kind::attached,
              .data_bell = fd_of(bells.data),
              .room_bell = fd_of(bells.room)});
  }

  void send(const Notice& notice) override {
    transmit({.kind = notice.kind, .reason = notice.reason});
  }

  std::optional<Notice> receive() override {
    os::Packet packet;
    const os::Io outcome = os::receive_packet(descriptor(), packet);
    if (outcome == os::Io::again) {
      return std::nullopt;
    }
    if (outcome == os::Io::fds_dropped) {
      const Error error = fail_errno(EMFILE, "receive a doorbell").value();
      return Notice{Notice::Kind::refused, {error.code(), error.message()}};
    }
    auto notice = outcome == os::Io::done ? local::unpack<NoticePacket>(packet) : std::nullopt;
    // A peer that talks nonsense is as good as dead.
    if (!notice || (notice->kind == Notice::Kind::attached && !take_bells(*notice))) {
      return Notice{Notice::Kind::lost};
    }
    return Notice{notice->kind, std::move(notice->reason)};
  }

  [[nodiscard]] int descriptor() const noexcept override { return tether_->get(); }

  void hang_up() override {
    send({Notice::Kind::goodbye});
    tether_.reset();
  }

 private:
  void transmit(NoticePacket notice) const {
    // It fails only if the peer is gone, or has hundreds unread; then our closing tells it.
    os::send_packet(descriptor(), local::pack(std::move(notice)));
  }

  bool take_bells(const NoticePacket& notice) {
    auto data = bell_of(notice.data_bell);
    auto room = bell_of(notice.room_bell);
    if (far_bells_ || !data || !room) {
      return false;
    }
    far_bells_ = Doorbells{std::move(*data), std::move(*room)};
    return true;
  }

  std::optional<os::Lifeline> tether_;
  Exposure far_;
  Route route_;
  std::optional<Doorbells> far_bells_;
};

class ShmFabric final : public Fabric {
 public:
  ShmFabric(NodeId node, os::Region links)
      : node_(node), links_(std::make_shared<LinkTable>(std::move(links))) {}

  [[nodiscard]] std::string_view name() const noexcept override { return kName; }
  [[nodiscard]] Traits traits() const noexcept override { return kTraits; }
  [[nodiscard]] bool link_up() const noexcept override { return links_->is_up(node_); }

  Result<std::shared_ptr<Connection>> open(const local::ConnectionEnd& end) override {
    const os::SharedFd tether = end.ticket.fds.size() == 1 ? end.ticket.fds.front() : nullptr;
    const Route route{links_, node_, end.far.node};
    if (tether && end.shared_as != 0) {
      return std::make_shared<ShmConnection>(tether, Exposure{}, route);
    }
    os::Packet packet;
    const os::Io outcome = tether ? os::receive_packet(tether->get(), packet) : os::Io::closed;
    if (outcome == os::Io::fds_dropped) {
      return fail_errno(EMFILE, "receive memory from node {}", number(end.far.node));
    }
    auto far = outcome == os::Io::done ? local::unpack<Exposure>(packet) : std::nullopt;
    if (!far) {
      return fail(Errc::protocol_error, "the node managers made a broken connection to node {}",
                  number(end.far.node));
    }
    return std::make_shared<ShmConnection>(tether, std::move(*far), route);
  }

 private:
  NodeId node_;
  std::shared_ptr<const LinkTable> links_;
};

}  // namespace

Result<std::shared_ptr<Fabric>> open_fabric(const os::Packet& details, NodeId node,
                                            os::Residency residency) {
  const auto parsed = local::unpack<Details>(details);
  if (!parsed || !parsed->link_table || parsed->link_table.size != LinkTable::kBytes) {
    return fail(Errc::protocol_error, "the node manager described its shm adapter wrongly");
  }
  const os::MapRequest all{
      .size = LinkTable::kBytes, .access = Access::read, .residency = residency};
  return std::make_shared<ShmFabric>(node, TRY(os::Region::map(parsed->link_table, all)));
}

}  // namespace porpoise::fabric::shm
