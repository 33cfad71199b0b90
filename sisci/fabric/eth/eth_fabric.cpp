#include "sisci/fabric/eth/eth_fabric.hpp"

#include "sisci/fabric/eth/eth_connection.hpp"
#include "sisci/fabric/shm/shm_fabric.hpp"
#include "sisci/local/codec.hpp"

namespace porpoise::fabric::eth {
namespace {

constexpr std::size_t kRawRingBytes = std::size_t{4} << 20;

class EthFabric final : public Fabric {
 public:
  EthFabric(Details details, Context context, std::shared_ptr<Fabric> within_node,
            std::shared_ptr<const Tables> tables, os::Region counters)
      : details_(std::move(details)),
        context_(std::move(context)),
        within_node_(std::move(within_node)),
        counters_(std::make_shared<os::Region>(std::move(counters))),
        commons_{std::move(tables), std::make_shared<Presence>(std::move(details_.presence)),
                 nullptr, context_.residency} {}

  [[nodiscard]] std::string_view name() const noexcept override { return kName; }
  [[nodiscard]] Traits traits() const noexcept override { return kEthTraits; }
  [[nodiscard]] bool link_up() const noexcept override { return within_node_->link_up(); }

  Result<std::shared_ptr<Connection>> open(const local::ConnectionEnd& end) override {
    if (end.ticket.bytes.empty()) {
      return within_node_->open(end);
    }
    TRY(start());
    return open_connection(end, commons_);
  }

 private:
  /// With the first connection, so that a program pays nothing for a fabric that it never needs.
  /// A step that has succeeded is not repeated after a later one has failed.
  Result<> start() {
    if (commons_.endpoint) {
      return {};
    }
    TRY(commons_.presence->announce());
    os::Doorbell link_news = TRY(context_.link_news());
    if (!udp_) {
      udp_ = TRY(UdpCarrier::open(details_.socket, details_.bind_to, 0));
    }
    commons_.endpoint =
        TRY(Endpoint::start({udp_, open_raw(), counters_, std::move(link_news)}, context_));
    return {};
  }

  /// Null for a program that may not have one. It uses UDP.
  [[nodiscard]] std::unique_ptr<RawCarrier> open_raw() const {
    if (details_.raw_interface == 0) {
      return nullptr;
    }
    auto raw = RawCarrier::open({.interface = details_.raw_interface,
                                 .ethertype = details_.ethertype,
                                 .port = udp_->port(),
                                 .frame_size = details_.frame_size,
                                 .ring_bytes = kRawRingBytes,
                                 .beside = udp_->descriptor()});
    return raw ? std::move(*raw) : nullptr;
  }

  Details details_;
  const Context context_;
  const std::shared_ptr<Fabric> within_node_;
  const std::shared_ptr<os::Region> counters_;
  std::shared_ptr<UdpCarrier> udp_;
  Commons commons_;
};

/// Maps all of `memory`, and closes its descriptor.
Result<os::Region> take_table(os::Memory& memory, std::size_t size, Access access) {
  if (!memory || memory.size != size) {
    return fail(Errc::protocol_error, "the node manager described its eth adapter wrongly");
  }
  return os::Region::map(std::exchange(memory, {}), {.size = size, .access = access});
}

}  // namespace

Result<std::shared_ptr<Fabric>> open_fabric(const os::Packet& packet, const Context& context) {
  if (std::uint8_t version = 0; local::Decoder(packet).get(version) && version != kVersion) {
    return fail(Errc::version_mismatch,
                "eth protocol version {} met version {}; use a library and a node manager of the "
                "same release",
                version, kVersion);
  }
  Details details = local::unpack<Details>(packet).value_or(Details{});
  shm::Details shm = local::unpack<shm::Details>(details.shm).value_or(shm::Details{});
  os::Region enabled = TRY(take_table(shm.link_table, shm::LinkTable::kBytes, Access::read));
  os::Region standings = TRY(take_table(details.standings, Standings::kBytes, Access::read));
  os::Region counters = TRY(take_table(details.counters, sizeof(Counters), Access::read_write));
  if (!details.socket || !details.presence) {
    return fail(Errc::limit_reached, "the node manager is out of descriptors; see its log");
  }
  auto within_node =
      TRY(shm::open_fabric(std::exchange(details.shm, {}), context.node, context.residency));
  auto tables = std::make_shared<Tables>(
      Tables{context.node, shm::LinkTable(std::move(enabled)), Standings(std::move(standings))});
  return std::make_shared<EthFabric>(std::move(details), context, std::move(within_node),
                                     std::move(tables), std::move(counters));
}

}  // namespace porpoise::fabric::eth
