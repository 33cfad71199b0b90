#include "bench/foreman.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "bench/plan.hpp"
#include "sisci/local/codec.hpp"
#include "sisci/os/doorbell.hpp"
#include "sisci/os/unix_socket.hpp"

namespace porpoise::bench {
namespace {

// Each job gets one Answer, whether it is cancelled or not.
struct Instruction {
  std::optional<Job> job{};  // None cancels.

  auto fields() { return std::tie(job); }
};

Failure helper_lost() {
  return fail(Errc::system, "the server has lost its helper process; start the server again");
}

template <class Message>
Result<> post(const os::Fd& socket, const Message& message) {
  if (os::send_packet(socket.get(), local::pack(message)) != os::Io::done) {
    return helper_lost();
  }
  return {};
}

template <class Message>
Result<Message> collect(const os::Fd& socket) {
  os::Packet packet;
  while (os::receive_packet(socket.get(), packet) == os::Io::again) {
    os::wait_readable(socket.get(), os::Deadline::max());
  }
  auto message = local::unpack<Message>(packet);
  if (!message) {
    return helper_lost();
  }
  return std::move(*message);
}

Result<Figures> follow_job(const Job& job, Placement placement) {
  const Order& order = job.order;
  const Trial trial = TRY(admit(order.kind, order.test, order.parameters(job.adapter)));
  placement.leader_node = job.leader;
  return run_side(trial.workload, trial.parameters, placement, Role::follower);
}

Result<> oversee(const Job& job, const Placement& placement, const os::Fd& socket) {
  const NodeId node = placement.follower_node;
  const auto work = [&] { return on_node(node, follow_job(job, placement)); };
  auto follower = TRY(Child::start(node, work));
  std::array events = {follower.ending(),
                       pollfd{.fd = socket.get(), .events = POLLIN, .revents = 0}};
  if (TEMP_FAILURE_RETRY(::poll(events.data(), events.size(), -1)) < 0) {
    return fail_errno(errno, "wait for the program on node {}", number(node));
  }
  if (events[0].revents == 0) {
    return fail(Errc::cancelled,
                "the leader left: it was ended, its fabric cannot map for this test, or the link "
                "failed");
  }
  TRY(follower.finish());
  return {};
}

Result<Figures> take_instructions(const Placement& placement, const os::Fd& socket) {
  while (true) {
    if (const auto job = TRY(collect<Instruction>(socket)).job) {
      TRY(post(socket, Answer::of({}, oversee(*job, placement, socket))));
    }
  }
}

}  // namespace

Result<Foreman> Foreman::start(const Placement& placement) {
  auto ends = TRY(os::socket_pair(SOCK_SEQPACKET | SOCK_NONBLOCK));
  const auto work = [&] { return take_instructions(placement, ends.second); };
  auto helper = TRY(Child::start(placement.follower_node, work));
  return Foreman(std::move(helper), std::move(ends.first));
}

Result<> Foreman::begin(const Job& job) { return post(socket_, Instruction{job}); }
Result<> Foreman::cancel() { return post(socket_, Instruction{}); }
Result<Answer> Foreman::finish() { return collect<Answer>(socket_); }

}  // namespace porpoise::bench
