#include "bench/phases.hpp"

#include <algorithm>

namespace porpoise::bench {
namespace {

constexpr Nanoseconds kLongestPhase = std::chrono::milliseconds(10);
constexpr Nanoseconds kBatchTime = std::chrono::microseconds(10);
constexpr int kFewestPhases = 5;
constexpr std::uint64_t kFewestOperations = 4;
constexpr double kFastestGrowth = 8;
constexpr std::uint64_t kTimedPerAudited = 64;

Result<Nanoseconds> perform(const Side& side, const Phase& phase, const PhaseBody& body) {
  return body(phase, Payload(side.parameters().seed, phase.scrutiny));
}

class Conductor {
 public:
  Conductor(Side& side, Scrutiny scrutiny, const PhaseBody& body)
      : side_(side),
        body_(body),
        scrutiny_(scrutiny),
        phase_time_(std::min(kLongestPhase, side.parameters().duration / kFewestPhases)) {}

  Result<std::uint64_t> run() {
    TRY(audit());
    for (Nanoseconds spent{}; spent < 2 * phase_time_;) {
      spent += TRY(paced_phase(count_, false));
    }
    std::uint64_t operations = 0;
    const std::uint64_t wanted = side_.parameters().operations;
    for (Nanoseconds spent{};
         wanted > 0 ? operations < wanted : spent < side_.parameters().duration;) {
      const std::uint64_t count = wanted > 0 ? std::min(count_, wanted - operations) : count_;
      operations += count;
      spent += TRY(paced_phase(count, true));
      if (scrutiny_ != Scrutiny::every_byte) {
        TRY(audit());
      }
    }
    TRY(side_.tell(Phase{}));
    return operations;
  }

 private:
  Result<Nanoseconds> announce_and_perform(std::uint64_t count, Phase phase) {
    phase.first = next_serial_;
    phase.end = next_serial_ += count;
    TRY(side_.tell(phase));
    return perform(side_, phase, body_);
  }

  Result<Nanoseconds> audit() { return announce_and_perform(1 + count_ / kTimedPerAudited, {}); }

  // Also sizes the next phase from the speed of this one.
  Result<Nanoseconds> paced_phase(std::uint64_t count, bool timed) {
    const auto usual = static_cast<double>(count_);
    // A phase that is cut short still needs room for more than one batch.
    const auto batch = std::min(static_cast<std::uint64_t>(usual * (kBatchTime / phase_time_)),
                                count / kFewestOperations);
    const Nanoseconds elapsed =
        TRY(announce_and_perform(count, {.batch = std::clamp<std::uint64_t>(batch, 1, kMaxBatch),
                                         .scrutiny = scrutiny_,
                                         .timed = timed}));
    const double growth = phase_time_ / std::max(elapsed, phase_time_ / kFastestGrowth);
    count_ = std::max(kFewestOperations, static_cast<std::uint64_t>(usual * growth));
    return elapsed;
  }

  Side& side_;
  const PhaseBody& body_;
  Scrutiny scrutiny_;
  Nanoseconds phase_time_;
  std::uint64_t count_ = kFewestOperations;
  std::uint64_t next_serial_ = 0;
};

Result<std::uint64_t> follow(Side& side, const PhaseBody& body) {
  std::uint64_t operations = 0;
  for (Phase phase = TRY(side.hear<Phase>()); phase.count() > 0;) {
    TRY(perform(side, phase, body));
    operations += phase.timed ? phase.count() : 0;
    phase = TRY(side.hear<Phase>());
  }
  return operations;
}

}  // namespace

Result<std::uint64_t> run_phases(Side& side, Scrutiny scrutiny, const PhaseBody& body) {
  const std::uint64_t operations =
      TRY(side.leads() ? Conductor(side, scrutiny, body).run() : follow(side, body));
  TRY(side.meet());  // No figure counts until the follower's last check has passed.
  return operations;
}

}  // namespace porpoise::bench
