#include "networkmgr/serve/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "networkmgr/watch/states.hpp"

namespace porpoise::networkmgr {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

Labels with(Labels labels, const std::string& name, const std::string& value) {
  labels.push_back({name, value});
  return labels;
}

class Families {
 public:
  /// It is a counter if its name ends in _total.
  template <class Number>
  void add(const std::string& name, const char* help, Labels labels, Number value) {
    prometheus::MetricFamily& family = by_name_[name];
    family.name = "porpoise_" + name;
    family.help = help;
    family.type =
        name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  std::string text() && {
    std::vector<prometheus::MetricFamily> all;
    for (auto& [name, family] : by_name_) {
      all.push_back(std::move(family));
    }
    return prometheus::TextSerializer().Serialize(all);
  }

 private:
  std::map<std::string, prometheus::MetricFamily> by_name_;
};

void add_adapter_metrics(const proto::AdapterStatus& adapter, const Labels& node, Families& out) {
  const Labels link = with(node, "adapter", std::to_string(adapter.adapter()));
  out.add("link_bytes_total", "Bytes that the node's channels, copies and sockets have moved.",
          link, adapter.bytes());
  out.add("link_flaps_total", "Times that the link has gone down.", link, adapter.flaps());
  for (const auto& [kind, count] : adapter.errors()) {
    out.add("link_errors_total", "Errors on the link, by kind.", with(link, "kind", kind), count);
  }
  for (const auto& [kind, count] : adapter.frames()) {
    out.add("eth_frames_total", "Frames of the eth fabric, by kind.", with(link, "kind", kind),
            count);
  }
  for (const auto& [cause, count] : adapter.drops()) {
    out.add("eth_drops_total", "Frames that the eth fabric has dropped, by cause.",
            with(link, "cause", cause), count);
  }
  constexpr double kGiga = 1e9;
  for (const proto::CardStatus& card : adapter.cards()) {
    const Labels labels = with(link, "card", card.address());
    out.add("link_width_lanes", "The width that the link has trained at.", labels, card.lanes());
    out.add("link_capable_width_lanes", "The width that the card can do.", labels,
            card.capable_lanes());
    out.add("link_speed_transfers_per_second", "The speed of each lane.", labels,
            card.speed() * kGiga);
    out.add("link_capable_speed_transfers_per_second", "The speed that the card can do.", labels,
            card.capable_speed() * kGiga);
  }
}

void add_use_metrics(const proto::NodeStatus& status, const Labels& node, Families& out) {
  out.add("node_programs", "Programs that have joined the node.", node, status.programs());
  out.add("node_segments", "Segments on the node.", node, status.segments());
  out.add("memory_used_bytes", "Memory in segments and rings.", node, status.memory_bytes());
  out.add("memory_limit_bytes", "The most that all users may hold.", node,
          status.memory_limit_bytes());
  out.add("user_quota_bytes", "The most that one user may hold.", node, status.user_quota_bytes());
  for (const proto::UserStatus& user : status.users()) {
    out.add("user_memory_used_bytes", "Memory that a user holds.",
            with(node, "uid", std::to_string(user.uid())), user.memory_bytes());
  }
  for (const auto& [cause, count] : status.refusals()) {
    out.add("refusals_total", "Requests that the node manager has refused, by cause.",
            with(node, "cause", cause), count);
  }
  const proto::SocketCounts& sockets = status.sockets();
  out.add("socket_bytes_total", "Bytes that sockets have sent over the fabric.", node,
          sockets.fabric_bytes());
  out.add("socket_promotions_total", "Sockets that have moved onto the fabric.", node,
          sockets.promotions());
  out.add("socket_resets_total", "Sockets that were reset since bytes were lost.", node,
          sockets.resets());
  for (const auto& [reason, count] : sockets.demotions()) {
    out.add("socket_demotions_total", "Sockets that have moved back to TCP, by reason.",
            with(node, "reason", reason), count);
  }
  out.add("socket_datagrams_total", "Datagrams that sockets have sent over the fabric.", node,
          sockets.datagrams());
  out.add("socket_dropped_datagrams_total", "Datagrams for which the receiver had no room.", node,
          sockets.dropped_datagrams());
  for (const auto& [cause, count] : status.ip().drops()) {
    out.add("ip_drops_total", "Packets that dis0 has dropped, by cause.",
            with(node, "cause", cause), count);
  }
}

void add_pool_metrics(const proto::PoolStatus& pool, const Labels& node, Families& out) {
  const auto seconds = [](std::uint64_t nanoseconds) {
    return static_cast<double>(nanoseconds) / 1e9;
  };
  for (const proto::DeviceStatus& device : pool.devices()) {
    const Labels id = with(node, "device", std::to_string(device.index()));
    out.add("accel_device_info", "A lent device's name and type.",
            with(with(id, "name", device.name()), "type", device.type()), 1);
    out.add("accel_device_borrowed", "Whether one user has the device alone.", id,
            device.has_borrower());
    out.add("accel_device_busy_seconds_total", "Time that the device has loaded and run kernels.",
            id, seconds(device.busy_ns()));
    out.add("accel_requests_waiting", "Requests that wait for the device.", id, device.waiting());
    for (const auto& [outcome, count] : device.outcomes()) {
      out.add("accel_requests_total", "Requests that have ended, by outcome.",
              with(id, "outcome", outcome), count);
    }
  }
  for (const proto::DeviceUse& use : pool.users()) {
    out.add("accel_user_seconds_total", "Time that a user has had of the node's devices.",
            with(node, "uid", std::to_string(use.uid())), seconds(use.device_ns()));
  }
}

void add_link_metrics(const proto::Link& link, Families& out) {
  const Labels labels{{"node", std::to_string(link.node())},
                      {"adapter", std::to_string(link.adapter())},
                      {"peer", link.has_peer() ? std::to_string(link.peer()) : "switch"}};
  for (const char* state : {"up", "down", "disabled", "miswired", "unknown"}) {
    out.add("link_state", "1 for the state that the link is in.", with(labels, "state", state),
            link.state() == state);
  }
}

}  // namespace

std::string metrics_of(const proto::ClusterStatus& status) {
  Families out;
  out.add("cluster_info", "The cluster's name, and the network manager's release.",
          {{"name", status.name()}, {"version", status.version()}}, 1);
  for (const std::string_view state : kStateNames) {
    out.add("cluster_state", "1 for the state that the cluster is in.",
            {{"state", std::string(state)}}, status.state() == state);
  }
  std::map<std::string, int> causes;
  for (const proto::Finding& finding : status.findings()) {
    ++causes[finding.cause()];
  }
  for (const auto& [cause, count] : causes) {
    out.add("findings", "What is wrong now, by cause.", {{"cause", cause}}, count);
  }
  for (const proto::Link& link : status.links()) {
    add_link_metrics(link, out);
  }
  for (const proto::CertificateStatus& certificate : status.certificates()) {
    out.add("certificate_expiry_timestamp_seconds", "When a certificate ends.",
            {{"name", certificate.name()}}, certificate.expires());
  }
  for (const proto::Package& package : status.packages()) {
    out.add("accel_package_info", "An installed accelerator package.",
            {{"name", package.name()}, {"version", package.version()}}, 1);
  }
  for (const proto::NodeStatus& node : status.nodes()) {
    const Labels id{{"node", std::to_string(node.node())}};
    out.add(
        "node_info", "A node's names and release.",
        {id.front(), {"host", node.host()}, {"label", node.label()}, {"version", node.version()}},
        1);
    out.add("node_up", "Whether the node manager runs and is reached.", id, node.running());
    if (node.running()) {
      add_use_metrics(node, id, out);
      add_pool_metrics(node.pool(), id, out);
      for (const proto::AdapterStatus& adapter : node.adapters()) {
        add_adapter_metrics(adapter, id, out);
      }
    }
  }
  return std::move(out).text();
}

}  // namespace porpoise::networkmgr
