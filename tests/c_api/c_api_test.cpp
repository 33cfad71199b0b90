// Makes a test of each scenario in c_api_scenarios: starts its roles, keeps them in step, and does
// to the cluster what they ask. harness/scenario.c is the other side.
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <list>
#include <sstream>

#include "tests/contract/contract.hpp"
#include "tests/rig/needs.hpp"
#include "tests/rig/syscall.hpp"

namespace porpoise::test {
namespace {

struct Scenario {
  std::string topic;
  std::string claim;
  bool needs_root = false;
  std::vector<NodeId> nodes;  ///< One for each role.
};

struct Request {
  std::string verb;
  unsigned number = 0;
};

std::string scenario_program() { return this_executable().replace_filename("c_api_scenarios"); }

std::vector<Scenario> list_scenarios() {
  const Outcome listing = run({scenario_program()});
  if (listing.status != 0 || listing.out.empty()) {
    throw std::runtime_error("cannot list the scenarios: " + testing::PrintToString(listing));
  }
  std::vector<Scenario> scenarios;
  std::istringstream lines(listing.out);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    Scenario& scenario = scenarios.emplace_back();
    words >> scenario.topic >> scenario.claim >> scenario.needs_root;
    for (std::uint16_t node = 0; words >> node;) {
      scenario.nodes.push_back(NodeId{node});
    }
  }
  return scenarios;
}

/// One process of a scenario.
class Role {
 public:
  Role(const Cluster& cluster, const Scenario& scenario, std::size_t index) : index_(index) {
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    socket_.reset(ends[0]);
    const os::Fd theirs(ends[1]);
    const std::string host = other_hosts().empty() ? "" : host_of(scenario.nodes[index]);
    process_.emplace(
        on_host(host, {scenario_program(), scenario.topic, scenario.claim, text(index)}),
        cluster.environment(), theirs.get(), theirs.get());
  }

  [[nodiscard]] int descriptor() const { return socket_.get(); }

  /// Nothing once the process has ended as it should. Throws if it has failed.
  std::optional<Request> next_request() {
    Request request;
    if (std::istringstream(read_line()) >> request.verb >> request.number &&
        request.verb != "crash") {
      return request;
    }
    const Outcome outcome = process_->finish();
    if ((outcome.status != 0) != (request.verb == "crash")) {
      throw std::runtime_error("role " + text(index_) + ": " + testing::PrintToString(outcome));
    }
    return std::nullopt;
  }

  void answer(unsigned number) const {
    const std::string line = text(number) + "\n";
    checked(::send(descriptor(), line.data(), line.size(), MSG_NOSIGNAL), "send");
  }

 private:
  [[nodiscard]] std::string read_line() const {
    std::string line;
    for (char letter = 0; ::read(descriptor(), &letter, 1) == 1 && letter != '\n';) {
      line += letter;
    }
    return line;
  }

  std::size_t index_;
  os::Fd socket_;
  std::optional<Process> process_;
};

using Roles = std::list<Role>;

/// Not each in turn: one may be waiting for another that has failed.
Roles::iterator first_to_speak(Roles& roles) {
  std::vector<pollfd> polled;
  for (const Role& role : roles) {
    polled.push_back({.fd = role.descriptor(), .events = POLLIN, .revents = 0});
  }
  if (checked(::poll(polled.data(), polled.size(), kPatience.count()), "poll") == 0) {
    throw std::runtime_error("the scenario hangs");
  }
  const auto ready = std::ranges::find_if(polled, [](pollfd each) { return each.revents != 0; });
  return std::next(roles.begin(), ready - polled.begin());
}

/// What all roles ask next, with the largest of their numbers. Those that end are dropped.
Request gather(Roles& roles) {
  Roles busy = std::exchange(roles, {});
  Request all;
  while (!busy.empty()) {
    const auto role = first_to_speak(busy);
    const std::optional<Request> request = role->next_request();
    if (!request) {
      busy.erase(role);
      continue;
    }
    if (!roles.empty() && request->verb != all.verb) {
      throw std::runtime_error("the roles are out of step");
    }
    all = {request->verb, std::max(all.number, request->number)};
    roles.splice(roles.end(), busy, role);
  }
  return all;
}

void carry_out(const Request& request, const Cluster& cluster) {
  const auto node = static_cast<NodeId>(request.number);
  if (request.verb == "link-down") {
    cluster.link_down(node);
  } else if (request.verb == "link-up") {
    cluster.link_up(node);
  } else if (request.verb == "kill-manager") {
    cluster.kill_manager(node);
  } else if (request.verb == "start-managers") {
    cluster.up();
  } else if (request.verb != "meet") {
    throw std::runtime_error("no such request: " + request.verb);
  }
}

class Performance : public testing::Test {
 public:
  explicit Performance(Scenario scenario) : scenario_(std::move(scenario)) {}

 private:
  void TestBody() override {
    if (scenario_.needs_root) {
      NEEDS_ROOT();
    }
    const Cluster cluster({.fabrics = 2, .fabric = fabric_at_hand()});
    Roles roles;
    for (std::size_t index = 0; index < scenario_.nodes.size(); ++index) {
      roles.emplace_back(cluster, scenario_, index);
    }
    for (Request request = gather(roles); !roles.empty(); request = gather(roles)) {
      carry_out(request, cluster);
      for (const Role& role : roles) {
        role.answer(request.number);
      }
    }
  }

  Scenario scenario_;
};

void register_scenarios() {
  for (const Scenario& scenario : list_scenarios()) {
    testing::RegisterTest(("CApi/" + scenario.topic).c_str(), scenario.claim.c_str(), nullptr,
                          nullptr, __FILE__, __LINE__,
                          [scenario] { return new Performance(scenario); });
  }
}

}  // namespace
}  // namespace porpoise::test

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  porpoise::test::register_scenarios();
  return RUN_ALL_TESTS();
}
