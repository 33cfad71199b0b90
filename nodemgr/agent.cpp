#include "nodemgr/agent.hpp"

#include "control/log.hpp"
#include "nodemgr/link_test.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/random.hpp"
#include "sisci/os/release.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::nodemgr {
namespace {

constexpr std::chrono::seconds kReportPeriod{1};
constexpr std::chrono::seconds kReopenPeriod{2};
constexpr std::size_t kMostTesters = 4;

proto::Outcome outcome_of(const LinkFigures& figures) {
  proto::Outcome outcome;
  proto::TestResult& result = *outcome.mutable_test();
  result.set_latency_ns(figures.latency_ns);
  result.set_latency_p99_ns(figures.latency_p99_ns);
  result.set_bytes_per_second(figures.bytes_per_second);
  result.set_bytes_per_second_back(figures.bytes_per_second_back);
  result.set_checked_bytes(figures.checked_bytes);
  return outcome;
}

/// Calls `answer` once.
void play_test(const SessionOptions& where, const proto::ToNode& order, const std::stop_token& stop,
               const std::function<void(const Result<proto::Outcome>&)>& answer) {
  if (order.has_run_test()) {
    const proto::TestRequest& asked = order.run_test().test();
    const LinkTest test{static_cast<NodeId>(asked.to()), static_cast<AdapterNo>(asked.adapter()),
                        Port{order.run_test().port()}, asked.bytes()};
    return answer(run_link_test(where, test, stop).map(outcome_of));
  }
  bool has_answered = false;
  const auto tell_port = [&](Port port) {
    proto::Outcome outcome;
    outcome.set_port(number(port));
    has_answered = true;
    answer(outcome);
  };
  // What fails later, the other end reports.
  if (const Result<> served = serve_link_test(where, tell_port, stop); !served && !has_answered) {
    answer(Failure(served.error()));
  }
}

}  // namespace

Result<std::unique_ptr<Agent>> Agent::start(os::EventLoop& loop, Settings own) {
  StoredAssignments stored = TRY(load_assignments(own.network.certificates));
  auto agent = std::make_unique<Agent>(loop, std::move(own), std::move(stored));
  const bool is_local = agent->seed_.manager().empty();
  if (!is_local) {
    agent->management_.certificate_expires =
        TRY(control::expiry_of(TRY(control::load(agent->identity())).certificate));
  }
  // Whatever else is wrong, the admin is to hear of it from the network manager.
  if (const Result<> opened = agent->open_node();
      !opened && (is_local || opened.error().code() == Errc::id_in_use)) {
    return Failure(opened.error());
  }
  proto::Hello hello;
  hello.set_version(control::kNetworkVersion);
  hello.set_node(agent->seed_.node());
  hello.set_release(this_release());
  hello.set_life(os::random_number());
  Agent* const self = agent.get();
  agent->uplink_ = Uplink::open(
      loop,
      {agent->manager_addresses(), agent->own_.runtime_dir / local::kPeersDir, agent->identity()},
      hello,
      {.on_order = [self](const proto::ToNode& order) { self->obey(order); },
       .on_lost = [self](const std::string& why) { self->on_lost(why); }});
  return agent;
}

Agent::Agent(os::EventLoop& loop, Settings own, StoredAssignments stored)
    : loop_(loop),
      own_(std::move(own)),
      seed_(std::move(stored.seed)),
      assignment_(std::move(stored.latest)),
      former_manager_(seed_.manager()),
      management_{assignment_.manager(), "the node has not reached the network manager yet"} {}

Agent::~Agent() {
  auto lock = loop_.lock();
  std::unique_ptr<Uplink> uplink = std::move(uplink_);
  lock.unlock();
  uplink.reset();
  node_.reset();  // Or a tester would wait for it to answer.
  testers_.clear();
}

control::Identity Agent::identity() const {
  return {own_.network.certificates, control::role_of(static_cast<NodeId>(seed_.node()))};
}

// Earlier ones too, so that a wrong address that was pushed loses no node.
std::vector<std::string> Agent::manager_addresses() const {
  return {assignment_.manager(), former_manager_, seed_.manager()};
}

void Agent::run() {
  for (loop_.run(); std::exchange(must_reopen_, false); loop_.run_again()) {
    close_node();
    std::ignore = open_node();
  }
}

void Agent::wind_down() {
  if (!node_) {
    return;
  }
  if (const auto lock = loop_.lock()) {
    lending_.follow({});
    node_->programs().pool().stop_worker();
  }
  node_->wind_down();
}

void Agent::close_node() {
  if (node_) {
    node_->wind_down();
  }
  auto lock = loop_.lock();
  must_reopen_ = false;
  std::unique_ptr<Node> node = std::move(node_);
  lock.unlock();
}

Result<> Agent::open_node() {
  auto lock = loop_.lock();
  const std::uint64_t generation = assignment_.generation();
  const Result<Settings> wanted = settings_for(assignment_, own_);
  // Even then it must know who has left, and which keys are revoked.
  const std::optional<Settings> former =
      in_force_ && wanted ? in_shape_of(*in_force_, *wanted) : in_force_;
  lock.unlock();
  const auto open = [this](const Settings& settings) {
    return Node::start(loop_, settings, [this] { report(); });
  };
  auto opened = wanted.and_then(open);
  Result<> outcome = opened ? Result<>() : Failure(opened.error());
  if (!opened && former) {
    opened = open(*former);
  }
  lock.lock();
  reopen_timer_.reset();
  node_ = opened ? std::move(*opened) : nullptr;
  in_force_ = outcome ? *wanted : former;
  if (node_) {
    node_->programs().pool().fetch = std::bind_front(&Agent::fetch, this);
  }
  if (assignment_.generation() != generation) {
    take(proto::Assignment(assignment_));
    return outcome;
  }
  note_taken(outcome);
  if (!node_) {
    reopen_after(kReopenPeriod);
  }
  return outcome;
}

void Agent::reopen_after(os::Clock::duration delay) {
  reopen_timer_ = loop_.after(delay, [this] {
    must_reopen_ = true;
    loop_.stop();
  });
}

void Agent::obey(const proto::ToNode& order) {
  if (!std::exchange(management_.problem, {}).empty()) {
    log_info("the network manager has taken this node's call");
  }
  const std::uint64_t serial = order.serial();
  if (order.has_assignment()) {
    take(order.assignment());
  } else if (order.has_poll() && order.poll().count_traffic() && node_) {
    node_->programs().count_traffic([this, serial] { report(serial); });
  } else if (order.has_poll()) {
    report(serial);
  } else if (order.has_piece()) {
    lending_.on_piece(order.piece());
  } else if (order.has_set_link()) {
    answer(serial, set_link(order.set_link()));
  } else if (order.has_serve_test() || order.has_run_test()) {
    take_part_in_test(order);
  } else {
    answer(serial, fail(Errc::not_supported, "release {} cannot do that", this_release()));
  }
}

void Agent::take(const proto::Assignment& assignment) {
  if (assignment.manager() != assignment_.manager()) {
    former_manager_ = assignment_.manager();
  }
  assignment_ = assignment;
  management_.manager = assignment.manager();
  if (uplink_) {
    uplink_->redirect(manager_addresses());
  }
  take_certificate(assignment.certificate());
  const Result<Settings> wanted = settings_for(assignment, own_);
  if (!wanted) {
    return note_taken(Failure(wanted.error()));
  }
  if (!node_ || !has_same_shape(*in_force_, *wanted)) {
    report();
    return reopen_after({});
  }
  reopen_timer_.reset();
  in_force_ = *wanted;
  note_taken(node_->reconfigure(*wanted));
}

void Agent::note_taken(const Result<>& outcome) {
  const Result<> saved = outcome && assignment_.members_size() != 0
                             ? save_assignment(own_.network.certificates, assignment_)
                             : outcome;
  const std::string problem = saved ? "" : saved.error().message();
  if (std::exchange(problem_, problem) != problem && !saved) {
    log_warning(problem);
  }
  generation_in_force_ = assignment_.generation();
  if (node_) {
    lending_.follow(*in_force_);
  }
  show_management();
  report();
}

void Agent::take_certificate(const std::string& certificate) {
  if (certificate.empty()) {
    return;
  }
  if (const Result<> renewed = control::renew(identity(), certificate); !renewed) {
    return log_warning(fmt::format("cannot renew the certificate: {}", renewed.error().message()));
  }
  management_.certificate_expires = control::expiry_of(certificate).value_or(0);
}

void Agent::on_lost(const std::string& why) {
  report_timer_.reset();
  lending_.on_manager_lost(why);
  if (std::exchange(management_.problem, why) != why) {
    log_warning(why);
  }
  show_management();
}

void Agent::show_management() {
  if (node_) {
    node_->programs().show(management_);
  }
}

void Agent::report(std::uint64_t answers) {
  if (!uplink_ || !management_.problem.empty()) {
    return;
  }
  proto::FromNode message;
  message.set_answers(answers);
  proto::NodeStatus& status = *message.mutable_report();
  status.set_pid(static_cast<std::uint32_t>(::getpid()));
  status.set_version(this_release());
  status.set_generation(generation_in_force_);
  status.set_problem(printable(problem_.substr(0, problem_.find('\n'))));
  status.set_certificate_expires(management_.certificate_expires);
  if (node_) {
    reporter_.describe(*node_, status);
  }
  if (node_ && !status.has_pool() && !lending_.problem().empty()) {
    status.mutable_pool()->set_problem(printable(lending_.problem()));
  }
  uplink_->send(std::move(message));
  report_timer_ = loop_.after(kReportPeriod, [this] { report(); });
}

void Agent::answer(std::uint64_t serial, const Result<proto::Outcome>& outcome) {
  proto::FromNode message;
  message.set_answers(serial);
  *message.mutable_outcome() = outcome.value_or(proto::Outcome());
  if (!outcome) {
    message.mutable_outcome()->set_error(printable(outcome.error().message()));
  }
  const auto lock = loop_.lock();
  if (uplink_) {
    uplink_->send(std::move(message));
  }
}

Result<proto::Outcome> Agent::set_link(const proto::LinkRequest& request) {
  if (!node_ || request.adapter() >= local::kMaxAdapters) {
    return fail(Errc::no_such_adapter, "node {} has no adapter {}", seed_.node(),
                request.adapter());
  }
  TRY(node_->programs().set_link(static_cast<AdapterNo>(request.adapter()), request.up()));
  return {};
}

Result<> Agent::fetch(const local::FetchPackage& request, PoolCounter::OnPiece on_piece) {
  if (!uplink_ || !management_.problem.empty()) {
    return fail(Errc::node_unreachable, "{}", management_.problem);
  }
  uplink_->send(lending_.begin_fetch(request, std::move(on_piece)));
  return {};
}

void Agent::take_part_in_test(const proto::ToNode& order) {
  testers_.remove_if([](const auto& tester) { return tester.first.load(); });
  if (testers_.size() >= kMostTesters) {
    return answer(order.serial(),
                  fail(Errc::limit_reached, "node {} is busy with other tests", seed_.node()));
  }
  const SessionOptions where{.node = static_cast<NodeId>(seed_.node()),
                             .runtime_dir = own_.runtime_dir};
  auto& tester = testers_.emplace_back();
  tester.second = std::jthread([this, where, order,
                                &is_done = tester.first](const std::stop_token& stop) {
    play_test(where, order, stop, [&](const auto& outcome) { answer(order.serial(), outcome); });
    is_done = true;
  });
}

}  // namespace porpoise::nodemgr
