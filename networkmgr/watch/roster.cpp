#include "networkmgr/watch/roster.hpp"

#include "control/log.hpp"
#include "control/network_format.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::networkmgr {
namespace {

constexpr std::size_t kLargestReport = std::size_t{64} << 10;
// A node that is refused calls again each second.
constexpr std::chrono::seconds kComplaintLife{3};
constexpr std::chrono::minutes kRefusalQuietTime{10};
constexpr std::size_t kMostRefusalsNoted = 100;
constexpr std::chrono::seconds kSaveDelay{1};
constexpr std::chrono::milliseconds kLongestPoll{500};

template <class Counts>
void clean_keys(Counts& counts) {
  Counts cleaned;
  for (const auto& [key, count] : counts) {
    cleaned[printable(key, 60)] = count;
  }
  counts = cleaned;
}

/// A node's words end up in terminals, logs and scripts.
void clean(proto::NodeStatus& report) {
  const auto clean_text = [](std::string* text) { *text = printable(*text); };
  clean_text(report.mutable_version());
  clean_text(report.mutable_problem());
  clean_keys(*report.mutable_refusals());
  clean_keys(*report.mutable_sockets()->mutable_demotions());
  if (report.has_pool()) {
    clean_text(report.mutable_pool()->mutable_problem());
    for (proto::DeviceStatus& device : *report.mutable_pool()->mutable_devices()) {
      for (std::string* text : {device.mutable_name(), device.mutable_vendor(),
                                device.mutable_platform(), device.mutable_type()}) {
        clean_text(text);
      }
      clean_keys(*device.mutable_outcomes());
    }
  }
  for (std::uint32_t index = 0; proto::AdapterStatus & adapter : *report.mutable_adapters()) {
    adapter.set_adapter(index++);
    for (std::string* text :
         {adapter.mutable_fabric(), adapter.mutable_device(), adapter.mutable_dma()}) {
      clean_text(text);
    }
    clean_keys(*adapter.mutable_errors());
    for (std::string& problem : *adapter.mutable_problems()) {
      clean_text(&problem);
    }
    for (proto::CardStatus& card : *adapter.mutable_cards()) {
      clean_text(card.mutable_address());
    }
  }
}

}  // namespace

Roster::Roster(os::EventLoop& loop, Registry& registry, Journal& journal,
               std::function<void(os::Clock::duration)> on_news)
    : loop_(loop), registry_(registry), journal_(journal), on_news_(std::move(on_news)) {}

void Roster::on_message(Line& line, proto::FromNode message) {
  if (const auto known = nodes_by_line_.find(&line); known != nodes_by_line_.end()) {
    return hear(known->second, std::move(message));
  }
  if (const Result<> admitted = admit(line, message.hello()); !admitted) {
    line.refuse(admitted.error().message());
    if (admitted.error().code() == Errc::permission_denied) {
      note_refusal(line.caller(), admitted.error().message());
    }
  }
  on_news_({});
}

void Roster::note_refusal(const control::Caller& caller, const std::string& why) {
  const os::Deadline now = os::Clock::now();
  std::erase_if(refusals_noted_, [&](const auto& each) { return each.second < now; });
  const std::string text = fmt::format("refused a call from {}: {}", caller.address, why);
  if (refusals_noted_.size() < kMostRefusalsNoted &&
      refusals_noted_.emplace(text, now + kRefusalQuietTime).second) {
    journal_.add("security", text);
  }
}

Result<> Roster::admit(Line& line, const proto::Hello& hello) {
  const auto node = static_cast<NodeId>(hello.node());
  const auto found = members_.find(node);
  if (hello.node() != static_cast<std::uint32_t>(node) || found == members_.end()) {
    return fail(Errc::permission_denied,
                "node {} is not in the cluster; add its host with `porpoise node add`",
                hello.node());
  }
  Member& member = found->second;
  TRY(control::check_speaker(line.caller(), node, member.key));
  if (hello.version() != control::kNetworkVersion) {
    member.incompatibility = {
        fmt::format(
            "its release {} speaks version {}, and the network manager's {} speaks version {}",
            printable(hello.release(), 40), hello.version(), this_release(),
            control::kNetworkVersion),
        os::Clock::now() + kComplaintLife};
    return fail(Errc::version_mismatch, "{}", member.incompatibility.text);
  }
  if (member.line != nullptr) {
    TRY(settle_rivalry(node, line, hello.life()));
    dismiss(node, "it has called again");
  }
  member.line = &line;
  member.life = hello.life();
  member.incompatibility = member.rivalry = {};
  member.history.on_joined(os::Clock::now());
  nodes_by_line_[&line] = node;
  assign(node);
  if (!registry_.record(node)->joined()) {
    registry_.note_joined(node);
    save_timer_ = loop_.after(kSaveDelay, [this] {
      std::ignore =
          registry_.save().map_error([](const Error& error) { log_warning(error.message()); });
    });
  }
  return {};
}

/// A host that has lost power leaves its call open. So a newcomer takes over unless the holder
/// shows that it is alive.
Result<> Roster::settle_rivalry(NodeId node, const Line& line, std::uint64_t life) {
  Member& member = members_.at(node);
  const os::Deadline now = os::Clock::now();
  if (life == member.life || member.history.sighting(now, patience_).contact == Contact::silent) {
    return {};
  }
  if (member.rival.first != life) {
    member.rival = {life, now};
    poll(node);
  } else if (member.history.has_answered_since(member.rival.second)) {
    member.rivalry = {fmt::format("one calls from {}, and a later one from {}",
                                  member.line->caller().address, line.caller().address),
                      now + kComplaintLife};
  }
  return fail(Errc::id_in_use,
              "another host, {}, has the NodeId {}; give this one a folder of its own",
              member.line->caller().address, number(node));
}

void Roster::hear(NodeId node, proto::FromNode message) {
  if (message.ByteSizeLong() > kLargestReport ||
      message.report().adapters_size() > static_cast<int>(local::kMaxAdapters)) {
    return dismiss(node, fmt::format("a report may have at most {} and {} adapters",
                                     size_text(kLargestReport), local::kMaxAdapters));
  }
  const os::Deadline now = os::Clock::now();
  History& history = members_.at(node).history;
  history.on_heard(now, patience_);
  if (message.has_report()) {
    clean(*message.mutable_report());
    const std::vector<NodeId> suspects =
        history.on_report(std::move(*message.mutable_report()), now);
    for (const NodeId suspect : suspects) {
      poll(suspect);
    }
    if (!suspects.empty()) {
      on_news_(patience_.doubt);
    }
  }
  if (message.has_fetch()) {
    proto::ToNode answer;
    *answer.mutable_piece() = registry_.shelf().piece(message.fetch());
    members_.at(node).line->send(std::move(answer));
  }
  if (const auto request = requests_.find(message.answers());
      request != requests_.end() && request->second.node == node) {
    const std::string& error = message.outcome().error();
    conclude(request->first, error.empty() ? Result<proto::Outcome>(message.outcome())
                                           : fail(Errc::refused, "{}", printable(error)));
  }
}

void Roster::on_closed(Line& line) {
  if (const auto known = nodes_by_line_.find(&line); known != nodes_by_line_.end()) {
    part(known->second);
  }
}

void Roster::dismiss(NodeId node, const std::string& why) {
  if (Line* const line = members_.at(node).line) {
    part(node);
    line->refuse(why);
  }
}

void Roster::part(NodeId node) {
  Member& member = members_.at(node);
  nodes_by_line_.erase(std::exchange(member.line, nullptr));
  member.history.on_left(os::Clock::now(), patience_);
  std::vector<std::uint64_t> owed;
  for (const auto& [serial, request] : requests_) {
    if (request.node == node) {
      owed.push_back(serial);
    }
  }
  for (const std::uint64_t serial : owed) {
    conclude(serial, fail(Errc::node_unreachable, "node {} has gone", number(node)));
  }
  on_news_({});
}

void Roster::follow_registry() {
  patience_ = Patience::from(registry_.plan().config());
  for (auto member = members_.begin(); member != members_.end();) {
    const proto::NodeRecord* const record = registry_.record(member->first);
    if (record != nullptr && record->key() == member->second.key) {
      ++member;
      continue;
    }
    dismiss(member->first, record == nullptr ? "it has been removed from the cluster"
                                             : "its certificate has been revoked");
    member = members_.erase(member);
  }
  for (const NodeId node : registry_.plan().nodes()) {
    members_.try_emplace(node, Member{.key = registry_.record(node)->key()});
    assign(node);
  }
  on_news_({});
}

void Roster::assign(NodeId node) {
  if (Line* const line = members_.at(node).line) {
    proto::ToNode order;
    *order.mutable_assignment() = registry_.assignment(node);
    line->send(std::move(order));
  }
}

void Roster::poll(NodeId node) {
  const auto member = members_.find(node);
  if (member != members_.end() && member->second.line != nullptr &&
      member->second.history.on_polled(os::Clock::now())) {
    proto::ToNode order;
    order.mutable_poll();
    member->second.line->send(std::move(order));
  }
}

void Roster::poll_all(bool count_traffic, std::function<void()> on_done) {
  const std::shared_ptr<void> all_done(
      nullptr, [on_done = std::move(on_done)](void* /*none*/) { on_done(); });
  proto::ToNode poll;
  poll.mutable_poll()->set_count_traffic(count_traffic);
  const os::Deadline now = os::Clock::now();
  for (auto& [node, member] : members_) {
    // One that is late already would only hold the answer up.
    if (member.line != nullptr && !member.history.is_late(now, patience_)) {
      member.history.on_polled(now);
      order(node, poll, std::min<os::Clock::duration>(patience_.doubt, kLongestPoll),
            [all_done](const Result<proto::Outcome>& /*outcome*/) {});
    }
  }
}

void Roster::order(NodeId node, proto::ToNode order, os::Clock::duration patience,
                   OnOutcome on_outcome) {
  const auto member = members_.find(node);
  if (member == members_.end()) {
    return on_outcome(
        fail(Errc::no_such_node, "there is no node {} in this cluster", number(node)));
  }
  const Failure silence = fail(Errc::node_unreachable, "{} does not answer; see `porpoise status`",
                               registry_.plan().describe(node));
  if (member->second.line == nullptr) {
    return on_outcome(silence);
  }
  const std::uint64_t serial = ++last_serial_;
  requests_.emplace(
      serial, Request{node, std::move(on_outcome), loop_.after(patience, [this, serial, silence] {
                        conclude(serial, silence);
                      })});
  order.set_serial(serial);
  member->second.line->send(std::move(order));
}

void Roster::conclude(std::uint64_t serial, Result<proto::Outcome> outcome) {
  if (const auto request = requests_.extract(serial); !request.empty()) {
    request.mapped().on_outcome(std::move(outcome));
  }
}

void Roster::learn_from(const proto::ClusterStatus& status) {
  for (const proto::NodeStatus& node : status.nodes()) {
    History& history = members_.at(static_cast<NodeId>(node.node())).history;
    if (node.condition() == "up") {
      history.on_judged_up();
    } else if (!node.running() && node.condition() != "faulty") {
      history.on_judged_lost(os::Clock::now());
    }
  }
}

void Roster::start_over() {
  for (auto& [node, member] : members_) {
    dismiss(node, "it is opening its port anew");
    member.history = {};
  }
}

void Roster::forgive_all() {
  for (auto& [node, member] : members_) {
    member.history.forgive(os::Clock::now());
  }
}

Sightings Roster::sightings() const {
  const os::Deadline now = os::Clock::now();
  const auto standing = [now](const Complaint& complaint) {
    return now < complaint.until ? complaint.text : "";
  };
  // A node that has only just come may have been missed before it did.
  const auto is_arriving = [&](NodeId node) {
    const auto member = members_.find(node);
    return member != members_.end() && member->second.line != nullptr &&
           member->second.history.is_changing(now, patience_);
  };
  Sightings all;
  for (const auto& [node, member] : members_) {
    Sighting& sighting = all[node] = member.history.sighting(now, patience_);
    sighting.has_ever_joined = registry_.record(node)->joined();
    sighting.incompatibility = standing(member.incompatibility);
    sighting.rivalry = standing(member.rivalry);
    for (proto::AdapterStatus& adapter : *sighting.report.mutable_adapters()) {
      for (proto::Neighbour& seen : *adapter.mutable_neighbours()) {
        const auto other = static_cast<NodeId>(seen.node());
        if (member.history.doubts(adapter.adapter(), other, now, patience_) ||
            (seen.pulse() != proto::Neighbour::BEATING && is_arriving(other))) {
          seen.set_pulse(proto::Neighbour::AWAITED);
        }
      }
    }
  }
  return all;
}

}  // namespace porpoise::networkmgr
