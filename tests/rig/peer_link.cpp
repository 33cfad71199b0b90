#include "tests/rig/peer_link.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>

#include "tests/rig/expect.hpp"
#include "tests/rig/files.hpp"
#include "tests/rig/hosts.hpp"
#include "tests/rig/syscall.hpp"

namespace porpoise::test {
namespace {

Arguments peer_command(bool isolated) {
  if (isolated) {
    return {"unshare", "--mount-proc", "--pid", "--net", "--kill-child", this_executable()};
  }
  return {this_executable()};
}

Arguments distant_peer_command(const PeerOptions& options) {
  Arguments command{"env", std::string(kPeerVariable).append("=").append(kAnswerOnOutput)};
  for (const auto& [name, value] : options.environment) {
    command.emplace_back(name).append("=").append(value);
  }
  command.push_back(this_executable());
  return on_host(options.host, command);
}

void relay_failure(Wire& report) {
  const auto file = report.take<std::string>();
  const auto line = report.take<int>();
  ADD_FAILURE_AT(file.c_str(), line) << "In a peer: " << report.take<std::string>();
}

}  // namespace

PeerLink::PeerLink(const PeerOptions& options) : host_(options.host) {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  socket_.reset(ends[0]);
  const os::Fd theirs(ends[1]);
  if (!host_.empty()) {
    process_.emplace(distant_peer_command(options), Environment(), theirs.get(), theirs.get());
    start(request_for([](Wire& /*request*/, Wire& reply) { reply.put(::getpid()); }));
    pid_ = finish().take<pid_t>();
    return;
  }
  Environment environment = options.environment;
  environment[kPeerVariable] = "1";
  process_.emplace(peer_command(options.isolated), environment, theirs.get());
  pid_ = process_->pid();
}

PeerLink::~PeerLink() {
  try {
    if (state_ == State::busy && !host_.empty()) {
      kill();  // Ending ssh need not end it.
    }
    if (state_ != State::idle) {
      return;
    }
    ::shutdown(socket_.get(), SHUT_WR);
    next_answer();
    EXPECT_TRUE(exits(process_->finish(), 0)) << "a peer did not end cleanly";
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
}

void PeerLink::start(const Wire& request) {
  if (state_ != State::idle) {
    throw std::logic_error("the peer is dead, or its last call has not been collected");
  }
  state_ = State::busy;
  if (!request.send(socket_.get()) || !next_answer()) {
    give_up();
  }
}

Wire PeerLink::finish() {
  auto reply = next_answer();
  if (!reply) {
    give_up();
  }
  state_ = State::idle;
  return std::move(*reply);
}

void PeerLink::clean_up(const Wire& request) noexcept {
  try {
    if (state_ == State::idle) {
      start(request);
      finish();
    }
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
}

void PeerLink::kill() {
  state_ = State::dead;
  if (!host_.empty()) {
    const std::string command = "kill -KILL " + std::to_string(pid_);
    EXPECT_TRUE(exits(run({"ssh", host_, command}), 0)) << "the peer had ended already";
    EXPECT_NE(process_->finish().status, 0);
    return;
  }
  EXPECT_TRUE(exits(process_->finish(0ms), 128 + SIGKILL)) << "the peer had ended already";
}

// Nothing if the peer hangs up or stays silent.
std::optional<Wire> PeerLink::next_answer() {
  // Longer than the waits that the peer itself may make, so that those report first.
  while (readable(socket_.get(), kPatience + 5s)) {
    auto report = Wire::receive(socket_.get());
    if (!report) {
      break;
    }
    const auto kind = report->take<Report>();
    if (kind == Report::threw) {
      state_ = State::idle;
      throw std::runtime_error("in a peer: " + report->take<std::string>());
    }
    if (kind != Report::failed) {
      return report;
    }
    relay_failure(*report);
  }
  return {};
}

void PeerLink::give_up() {
  state_ = State::dead;
  throw std::runtime_error("a peer died, or hung and was killed: " +
                           testing::PrintToString(process_->finish(1s)));
}

}  // namespace porpoise::test
