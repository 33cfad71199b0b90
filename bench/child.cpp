#include "bench/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>

namespace porpoise::bench {
namespace {

// A Result, in a form that crosses a pipe in one piece.
struct Report {
  Figures figures{};
  std::optional<Errc> error{};
  std::array<char, 1024> message{};
};
static_assert(std::is_trivially_copyable_v<Report> && sizeof(Report) <= PIPE_BUF);

Result<Figures> without_exceptions(NodeId node, const Child::Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return on_node<Figures>(node,
                            fail(Errc::out_of_memory, "out of memory: choose a smaller size"));
  } catch (const std::exception& exception) {
    return on_node<Figures>(node, fail(Errc::system, "{}", exception.what()));
  }
}

[[noreturn]] void work_and_report(NodeId node, const Child::Work& work, const os::Fd& pipe,
                                  pid_t parent) {
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != parent) {
    ::_exit(EXIT_FAILURE);
  }
  Report report;
  if (const auto result = without_exceptions(node, work)) {
    report.figures = *result;
  } else {
    report.error = result.error().code();
    std::string_view(result.error().message())
        .copy(report.message.data(), report.message.size() - 1);
  }
  // Not exit(): the parent's buffers and destructors are not this process's to run.
  ::_exit(::write(pipe.get(), &report, sizeof report) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

}  // namespace

Result<Child> Child::start(NodeId node, const Work& work) {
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
    work_and_report(node, work, writing, parent);
  }
  return Child(node, pid, std::move(reading));
}

Child::~Child() {
  if (pipe_) {
    ::kill(pid_, SIGKILL);
    reap();
  }
}

Result<Figures> Child::finish() {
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
    return fail(*report.error, "{}", report.message.data());
  }
  return report.figures;
}

int Child::reap() {
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(pid_, &status, 0));
  pipe_.reset();
  return status;
}

}  // namespace porpoise::bench
