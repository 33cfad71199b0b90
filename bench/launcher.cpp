#include "bench/launcher.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <random>

#include "sisci/os/fd.hpp"

namespace porpoise::bench {
namespace {

// A side's Result, in a form that crosses a pipe in one piece.
struct Report {
  Figures figures{};
  std::optional<Errc> error{};
  std::array<char, 1024> message{};
};
static_assert(std::is_trivially_copyable_v<Report> && sizeof(Report) <= PIPE_BUF);

using Work = std::function<Result<Figures>()>;

Result<Figures> without_exceptions(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return fail(Errc::out_of_memory, "out of memory: choose a smaller size");
  } catch (const std::exception& exception) {
    return fail(Errc::system, "{}", exception.what());
  }
}

[[noreturn]] void work_and_report(const Work& work, const os::Fd& pipe, pid_t parent) {
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != parent) {
    ::_exit(EXIT_FAILURE);
  }
  Report report;
  if (const auto result = without_exceptions(work)) {
    report.figures = *result;
  } else {
    report.error = result.error().code();
    std::string_view(result.error().message())
        .copy(report.message.data(), report.message.size() - 1);
  }
  // Not exit(): the parent's buffers and destructors are not this process's to run.
  ::_exit(::write(pipe.get(), &report, sizeof report) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

// A process that runs one side. Destroying the object kills it.
class Child {
 public:
  static Result<Child> start(NodeId node, const Work& work) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
      return fail_errno(errno, "create a pipe");
    }
    os::Fd reading(ends[0]);
    const os::Fd writing(ends[1]);
    const pid_t parent = ::getpid();
    const pid_t pid = ::fork();
    if (pid < 0) {
      return fail_errno(errno, "start a process for node {}", number(node));
    }
    if (pid == 0) {
      work_and_report(work, writing, parent);
    }
    return Child(node, pid, std::move(reading));
  }

  Child(Child&&) noexcept = default;
  Child& operator=(Child&&) = delete;
  ~Child() {
    if (pipe_) {
      ::kill(pid_, SIGKILL);
      reap();
    }
  }

  /// Turns readable when the side has ended.
  [[nodiscard]] pollfd ending() const {
    return {.fd = pipe_.get(), .events = POLLIN, .revents = 0};
  }

  Result<Figures> finish() {
    Report report;
    const bool reported = TEMP_FAILURE_RETRY(::read(pipe_.get(), &report, sizeof report)) > 0;
    const int status = reap();
    if (WIFSIGNALED(status)) {
      return fail(Errc::system, "the program on node {} was killed by signal {}", number(node_),
                  WTERMSIG(status));
    }
    if (!reported || status != 0) {
      return fail(Errc::system, "the program on node {} exited with status {}", number(node_),
                  WEXITSTATUS(status));
    }
    if (report.error) {
      return fail(*report.error, "on node {}: {}", number(node_), report.message.data());
    }
    return report.figures;
  }

 private:
  Child(NodeId node, pid_t pid, os::Fd pipe) : node_(node), pid_(pid), pipe_(std::move(pipe)) {}

  int reap() {
    int status = 0;
    TEMP_FAILURE_RETRY(::waitpid(pid_, &status, 0));
    pipe_.reset();
    return status;
  }

  NodeId node_;
  pid_t pid_;
  os::Fd pipe_;  // Open until the process is reaped.
};

// A side that fails takes away what it offered, so the other fails too, and may be the first to
// tell.
bool may_be_a_consequence(const Error& error) {
  constexpr std::array kConsequences = {Errc::closed, Errc::peer_lost, Errc::not_found,
                                        Errc::refused};
  return std::ranges::count(kConsequences, error.code()) > 0;
}

bool ends_soon(const Child& child) {
  constexpr int kGraceMilliseconds = 2000;
  pollfd ending = child.ending();
  return TEMP_FAILURE_RETRY(::poll(&ending, 1, kGraceMilliseconds)) > 0;
}

Result<Figures> supervise(Child& leader, Child& follower) {
  std::array endings = {leader.ending(), follower.ending()};
  if (TEMP_FAILURE_RETRY(::poll(endings.data(), endings.size(), -1)) < 0) {
    return fail_errno(errno, "wait for the two programs");
  }
  const bool leader_first = endings[0].revents != 0;
  Child& last = leader_first ? follower : leader;
  auto first_result = (leader_first ? leader : follower).finish();
  if (first_result) {
    const Figures last_figures = TRY(last.finish());
    return leader_first ? *first_result : last_figures;
  }
  if (may_be_a_consequence(first_result.error()) && ends_soon(last)) {
    TRY(last.finish());
  }
  return first_result;
}

Result<Figures> run_side(const Workload& workload, const Parameters& parameters,
                         const Placement& placement, Role role) {
  const bool leads = role == Role::leader;
  TRY(pin_to(leads ? placement.cpus.leader : placement.cpus.follower));
  SessionOptions options = session_options(workload.waiting);
  options.runtime_dir = placement.runtime_dir;
  options.node = leads ? placement.leader_node : placement.follower_node;
  if (workload.follower_sleeps) {
    options.library_cpus = {placement.cpus.follower};
  }
  const auto session = TRY(Session::open(options));
  const NodeId peer = leads ? placement.follower_node : placement.leader_node;
  auto side = TRY(Side::join(session, peer, role, parameters));
  return workload.run(side);
}

}  // namespace

Result<AdapterInfo> inspect_path(const Placement& placement, AdapterNo adapter) {
  const auto session =
      TRY(Session::open({.node = placement.leader_node, .runtime_dir = placement.runtime_dir}));
  TRY(session.probe(placement.follower_node, adapter));
  return session.adapters().at(number(adapter));
}

Result<Figures> launch(const Workload& workload, Parameters parameters,
                       const Placement& placement) {
  std::random_device random;
  // Above the ports that people choose, and below the automatic ones.
  parameters.port = Port{std::uniform_int_distribution(1U << 30, (1U << 31) - 1)(random)};
  parameters.seed = random();
  parameters.shared_cpu = placement.cpus.shared();
  const auto start = [&](NodeId node, Role role) {
    return Child::start(node, [&] { return run_side(workload, parameters, placement, role); });
  };
  auto follower = TRY(start(placement.follower_node, Role::follower));
  auto leader = TRY(start(placement.leader_node, Role::leader));
  return supervise(leader, follower);
}

}  // namespace porpoise::bench
