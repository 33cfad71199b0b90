// The peer's side. A peer is the test program started again: it serves requests and runs no test.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>
#include <mutex>

#include "tests/rig/peer_link.hpp"

namespace porpoise::test {
namespace {

// Each process loads the program somewhere else, so procedures are named by their distance from
// one function in it.
std::uintptr_t origin() { return std::bit_cast<std::uintptr_t>(&request_for); }

class PeerMain : public testing::EmptyTestEventListener {
  void OnTestProgramStart(const testing::UnitTest& /*tests*/) override {
    const char* const how = ::secure_getenv(kPeerVariable);
    if (how == nullptr) {
      return;
    }
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    socket_ = STDIN_FILENO;
    if (how == kAnswerOnOutput) {
      socket_ = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
      ::dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    while (auto request = Wire::receive(STDIN_FILENO)) {
      serve(*request);
    }
    // Not _Exit: sanitizers give their verdict in exit handlers.
    std::exit(0);
  }

  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (socket_ >= 0 && result.failed()) {
      const std::string file = result.file_name() != nullptr ? result.file_name() : "";
      const std::string message = result.message();
      say(Wire().put(Report::failed).put(file).put(result.line_number()).put(message));
    }
  }

  void serve(Wire& request) {
    const auto procedure = std::bit_cast<Procedure>(origin() + request.take<std::uintptr_t>());
    say(Wire().put(Report::started));
    try {
      Wire reply;
      procedure(request, reply.put(Report::returned));
      say(reply);
    } catch (const std::exception& error) {
      say(Wire().put(Report::threw).put(std::string(error.what())));
    }
  }

  void say(const Wire& report) {
    const std::lock_guard lock(mutex_);
    if (!report.send(socket_)) {
      std::_Exit(1);
    }
  }

  std::mutex mutex_;
  int socket_ = -1;
};

[[gnu::constructor]] void install_peer_main() {
  testing::UnitTest::GetInstance()->listeners().Append(new PeerMain);
}

}  // namespace

Wire request_for(Procedure procedure) {
  return Wire().put(std::bit_cast<std::uintptr_t>(procedure) - origin());
}

}  // namespace porpoise::test
