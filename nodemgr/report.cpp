#include "nodemgr/report.hpp"

#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"
#include "supersockets/reason.hpp"

namespace porpoise::nodemgr {
namespace {

constexpr std::size_t kMostUsersReported = 32;
constexpr std::chrono::seconds kScanPeriod{10};

static_assert(number(Pulse::awaited) == proto::Neighbour::AWAITED &&
              number(Pulse::beating) == proto::Neighbour::BEATING &&
              number(Pulse::silent) == proto::Neighbour::SILENT &&
              number(Pulse::no_link) == proto::Neighbour::NO_LINK);

void copy_counts(const std::vector<local::NamedCount>& counts,
                 google::protobuf::Map<std::string, std::uint64_t>& report) {
  for (const auto& [name, count] : counts) {
    report[name] = count;
  }
}

void describe_use(local::Status status, proto::NodeStatus& report) {
  report.set_programs(status.programs);
  report.set_segments(status.segments);
  report.set_memory_bytes(status.memory);
  report.set_memory_limit_bytes(status.memory_limit);
  report.set_user_quota_bytes(status.user_quota);
  std::stable_sort(status.users.begin(), status.users.end(),
                   [](const auto& one, const auto& other) { return one.memory > other.memory; });
  status.users.resize(std::min(status.users.size(), kMostUsersReported));
  for (const local::UserStatus& user : status.users) {
    proto::UserStatus& entry = *report.add_users();
    entry.set_uid(user.uid);
    entry.set_memory_bytes(user.memory);
    entry.set_objects(user.objects);
  }
  for (const local::RefusalCount& refusal : status.refusals) {
    (*report.mutable_refusals())[std::string(name(refusal.code))] = refusal.count;
  }
}

void describe_sockets(const local::SocketSummary& summary, proto::SocketCounts& report) {
  report.set_fabric_bytes(summary.fabric_bytes);
  report.set_promotions(summary.promotions);
  report.set_resets(summary.resets);
  report.set_datagrams(summary.datagrams);
  report.set_dropped_datagrams(summary.dropped_datagrams);
  report.set_lost_datagrams(summary.lost_datagrams);
  report.set_on_interface(summary.on_interface);
  for (std::size_t reason = 0; reason < summary.demotions.size(); ++reason) {
    if (summary.demotions[reason] != 0) {
      (*report.mutable_demotions())[std::string(name(sockets::to_reason(reason)))] =
          summary.demotions[reason];
    }
  }
}

void describe_interface(const local::InterfaceStatus& status, proto::InterfaceStatus& report) {
  report.mutable_addresses()->Add(status.addresses.begin(), status.addresses.end());
  report.set_carrier(status.has_carrier);
  report.set_bytes_sent(status.counts.bytes_sent);
  report.set_bytes_received(status.counts.bytes_received);
  copy_counts(status.counts.drops, *report.mutable_drops());
}

void describe_pool(const local::PoolStatus& status, proto::PoolStatus& report) {
  report.set_pid(static_cast<std::uint32_t>(status.pid));
  report.set_problem(printable(status.problem));
  for (const local::DeviceStatus& device : status.devices) {
    proto::DeviceStatus& entry = *report.add_devices();
    entry.set_index(device.index);
    entry.set_name(printable(device.name));
    entry.set_vendor(printable(device.vendor));
    entry.set_platform(printable(device.platform));
    entry.set_type(printable(device.type));
    entry.set_memory_bytes(device.memory);
    if (device.borrower) {
      entry.set_borrower(*device.borrower);
    }
    entry.set_busy(device.is_busy);
    entry.set_waiting(device.waiting);
    entry.set_busy_ns(device.busy_nanoseconds);
    copy_counts(device.outcomes, *entry.mutable_outcomes());
  }
  for (const local::DeviceUse& use : status.users) {
    proto::DeviceUse& entry = *report.add_users();
    entry.set_uid(use.uid);
    entry.set_device_ns(use.nanoseconds);
  }
}

void describe_adapter(const local::AdapterStatus& adapter, proto::AdapterStatus& report) {
  report.set_fabric(adapter.fabric);
  report.set_device(adapter.device);
  report.set_link_up(adapter.link_up);
  report.set_dma(adapter.dma_engine ? "engine" : "cpu");
  report.set_enabled(adapter.enabled);
  report.set_flaps(adapter.flaps);
  (*report.mutable_errors())["bad_messages"] = adapter.bad_messages;
  for (const std::string& problem : adapter.problems) {
    report.add_problems(printable(problem));
  }
  report.set_interface(printable(adapter.interface));
  report.mutable_strangers()->Add(adapter.strangers.begin(), adapter.strangers.end());
  copy_counts(adapter.frames, *report.mutable_frames());
  copy_counts(adapter.drops, *report.mutable_drops());
}

}  // namespace

void Reporter::describe(Node& node, proto::NodeStatus& report) {
  const local::Status status = node.programs().status();
  describe_use(status, report);
  if (const std::optional<NodeId> unreached = node.unreached()) {
    report.set_cannot_call(number(*unreached));
  }
  describe_sockets(node.programs().broker().summary(), *report.mutable_sockets());
  if (const auto interface = node.programs().interface().status) {
    describe_interface(*interface, *report.mutable_ip());
  }
  if (const local::PoolStatus* const pool = node.programs().pool().status()) {
    describe_pool(*pool, *report.mutable_pool());
  }
  for (std::uint32_t index = 0; index < status.adapters.size(); ++index) {
    proto::AdapterStatus& adapter = *report.add_adapters();
    adapter.set_adapter(index);
    adapter.set_bytes(node.adapters()[index]->bytes());
    describe_adapter(status.adapters[index], adapter);
    describe_cards(status.adapters[index], adapter);
    for (const auto& [id, seen] : node.heart().neighbours(static_cast<AdapterNo>(index))) {
      proto::Neighbour& neighbour = *adapter.add_neighbours();
      neighbour.set_node(number(id));
      neighbour.set_pulse(static_cast<proto::Neighbour::Pulse>(seen.pulse));
      neighbour.set_adapter(number(seen.adapter));
    }
  }
}

void Reporter::describe_cards(const local::AdapterStatus& adapter, proto::AdapterStatus& report) {
  if (adapter.device.empty()) {
    return;
  }
  const std::pair link(adapter.flaps, adapter.link_up);
  if (std::exchange(scanned_at_[adapter.device], link) != link || os::Clock::now() >= next_scan_) {
    cards_ = pci::discover().value_or(std::vector<pci::Card>());
    next_scan_ = os::Clock::now() + kScanPeriod;
  }
  for (const pci::Card& card : cards_) {
    if (adapter.device.find(card.address) == std::string::npos) {
      continue;
    }
    const auto [trained, capable] = card.link.value_or(pci::PcieLink{});
    proto::CardStatus& entry = *report.add_cards();
    entry.set_address(card.address);
    entry.set_lanes(trained.lanes);
    entry.set_speed(trained.gigatransfers);
    entry.set_capable_lanes(capable.lanes);
    entry.set_capable_speed(capable.gigatransfers);
    if (card.errors) {
      (*report.mutable_errors())["pcie_correctable"] += card.errors->correctable;
      (*report.mutable_errors())["pcie_uncorrectable"] +=
          card.errors->non_fatal + card.errors->fatal;
    }
  }
}

}  // namespace porpoise::nodemgr
