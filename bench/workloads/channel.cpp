// The workloads of channels.
#include <sys/prctl.h>

#include <cmath>
#include <thread>

#include "bench/ping_pong.hpp"
#include "bench/throughput.hpp"
#include "bench/workloads/workloads.hpp"

namespace porpoise::bench {
namespace {

class ChannelLink {
 public:
  static Result<ChannelLink> open(Side& side) {
    return ChannelLink(TRY(side.open_channel()), side.parameters().size);
  }

  Result<> send(const Payload& payload, std::uint64_t serial) {
    payload.write(message_.bytes(), serial);
    return channel_.send(message_.bytes());
  }

  Result<> receive(const Payload& payload, std::uint64_t serial) {
    const std::size_t size = TRY(channel_.receive(message_.bytes()));
    return payload.check(message_.bytes(), size, serial);
  }

 private:
  ChannelLink(Channel channel, std::size_t size) : channel_(std::move(channel)), message_(size) {}

  Channel channel_;
  Buffer message_;
};

Result<Figures> run_ping_pong(Side& side) { return ping_pong(side, TRY(ChannelLink::open(side))); }

Result<Figures> run_throughput(Side& side) {
  auto link = TRY(ChannelLink::open(side));
  const bool sends = side.leads();
  const auto body = [&](const Phase& phase, const Payload& payload) -> Result<Nanoseconds> {
    TRY(side.meet());
    const auto start = Clock::now();
    for (std::uint64_t serial = phase.first; serial < phase.end; ++serial) {
      TRY(sends ? link.send(payload, serial) : link.receive(payload, serial));
    }
    TRY(side.meet());  // The clock stops when the last message is out of the ring, not in it.
    return Clock::now() - start;
  };
  return measure_throughput(side, side.parameters().scrutiny, body);
}

void wait_until(Clock::time_point due, bool spin) {
  if (!spin) {
    std::this_thread::sleep_until(due);
  }
  while (Clock::now() < due) {
  }
}

// A late message delays those behind it, and each is timed from when it was due, so a stall counts
// against every period that it spans. Those that the run's end overtakes are missed too.
Result<Figures> pace(ChannelLink& link, const Payload& payload, const Parameters& parameters) {
  ::prctl(PR_SET_TIMERSLACK, 1);  // By default the kernel may wake a sleeper 50 us late.
  Histogram round_trips;
  const auto periods = static_cast<std::uint64_t>(
      std::max(1.0, std::round(parameters.duration / parameters.period)));
  const Nanoseconds cut_off = periods * parameters.period + parameters.deadline;
  std::uint64_t on_time = 0;
  const auto start = Clock::now();
  Nanoseconds now{};
  for (std::uint64_t serial = 1; serial <= periods && now < cut_off; ++serial) {
    const auto due = std::chrono::ceil<Clock::duration>(serial * parameters.period);
    wait_until(start + due, parameters.real_time);
    TRY(link.send(payload, serial));
    TRY(link.receive(payload, serial));
    now = Clock::now() - start;
    round_trips.add(now - due);
    on_time += now - due <= parameters.deadline ? 1U : 0U;
  }
  return Figures{.operations = periods,
                 .latency = round_trips.summary(),
                 .missed_deadlines = periods - on_time};
}

Result<Figures> echo_until_closed(ChannelLink& link, const Payload& payload) {
  for (std::uint64_t serial = 0;; ++serial) {
    if (const auto received = link.receive(payload, serial); !received) {
      if (received.error().code() == Errc::closed) {
        return Figures{};
      }
      return Failure(received.error());
    }
    TRY(link.send(payload, serial));
  }
}

Result<Figures> run_paced(Side& side) {
  auto link = TRY(ChannelLink::open(side));
  const Payload payload(side.parameters().seed, Scrutiny::every_byte);
  if (!side.leads()) {
    return echo_until_closed(link, payload);
  }
  // An untimed first trip shows that the follower is ready.
  TRY(link.send(payload, 0));
  TRY(link.receive(payload, 0));
  return pace(link, payload, side.parameters());
}

}  // namespace

Workload channel_ping_pong() { return {.run = run_ping_pong}; }
Workload channel_throughput() { return {.run = run_throughput}; }

Workload paced_stream(bool real_time) {
  return {.run = run_paced, .waiting = real_time ? Waiting::spinning : Waiting::adaptive};
}

}  // namespace porpoise::bench
