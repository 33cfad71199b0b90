// Times round trips over any link, Porpoise's and the machine's bare ones alike.
//
// Reading the clock costs a good part of a trip, and some clocks tick only every 10 ns. So the
// median comes from batches of trips, with the clock read once for each batch. A batch would hide
// a slow trip, so the tail comes from trips timed singly, in turn with the batches; there the clock
// is read while the message is in flight. All figures are one way: half a round trip.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>

#include "bench/histogram.hpp"
#include "bench/phases.hpp"

namespace porpoise::bench {

/// Each call moves the message of that serial number; receive() waits for it and checks it.
template <class T>
concept Link = requires(T link, const Payload& payload, std::uint64_t serial) {
  { link.send(payload, serial) } -> std::same_as<Result<>>;
  { link.receive(payload, serial) } -> std::same_as<Result<>>;
};

template <Link L>
class TripTimer {
 public:
  explicit TripTimer(L& link) : link_(link) {}

  Result<Nanoseconds> run(const Phase& phase, const Payload& payload) {
    const auto start = Clock::now();
    for (Phase rest = phase; rest.count() > 0;) {
      TRY(time_batch(take(rest, phase.batch), payload));
      TRY(time_singly(take(rest, phase.batch + 1), payload));
    }
    return Clock::now() - start;
  }

  [[nodiscard]] Latency latency() const {
    Latency latency = singles_.summary();
    latency.median = batches_.percentile(50);
    return latency;
  }

 private:
  static Phase take(Phase& rest, std::uint64_t most) {
    Phase part = rest;
    part.end = rest.first += std::min(most, rest.count());
    return part;
  }

  Result<> time_batch(Phase trips, const Payload& payload) {
    const auto start = Clock::now();
    for (std::uint64_t serial = trips.first; serial < trips.end; ++serial) {
      TRY(link_.send(payload, serial));
      TRY(link_.receive(payload, serial));
    }
    const Nanoseconds elapsed = Clock::now() - start;
    if (trips.timed) {
      batches_.add(elapsed / (2 * trips.count()));
    }
    return {};
  }

  Result<> time_singly(Phase trips, const Payload& payload) {
    for (std::uint64_t trip = 0; trip < trips.count(); ++trip) {
      TRY(link_.send(payload, trips.first + trip));
      sent_at_[trip] = Clock::now();
      TRY(link_.receive(payload, trips.first + trip));
    }
    for (std::uint64_t trip = 1; trips.timed && trip < trips.count(); ++trip) {
      singles_.add(Nanoseconds(sent_at_[trip] - sent_at_[trip - 1]) / 2);
    }
    return {};
  }

  L& link_;
  Histogram batches_;
  Histogram singles_;
  std::array<Clock::time_point, kMaxBatch + 1> sent_at_{};
};

template <Link L>
Result<Nanoseconds> echo(L& link, Phase phase, const Payload& payload) {
  for (std::uint64_t serial = phase.first; serial < phase.end; ++serial) {
    TRY(link.receive(payload, serial));
    TRY(link.send(payload, serial));
  }
  return Nanoseconds{};
}

/// Runs either side of a ping-pong over `link`.
template <Link L>
Result<Figures> ping_pong(Side& side, L link) {
  TripTimer<L> timer(link);
  const auto body = [&](const Phase& phase, const Payload& payload) -> Result<Nanoseconds> {
    TRY(side.meet());
    return side.leads() ? timer.run(phase, payload) : echo(link, phase, payload);
  };
  const std::uint64_t trips = TRY(run_phases(side, side.parameters().scrutiny, body));
  return Figures{.operations = trips, .latency = timer.latency()};
}

}  // namespace porpoise::bench
