#include "provider/engine/progress.hpp"

#include <poll.h>
#include <sched.h>

#include <porpoise/copy.hpp>

#include "provider/engine/settings.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::provider {
namespace {

constexpr std::chrono::microseconds kSpinTime{50};
// A yield that takes longer than this has let someone else run.
constexpr std::chrono::microseconds kEmptyYield{2};

void sleep_on(int first, int second, os::Deadline deadline) noexcept {
  std::array<pollfd, 2> entries{{{first, POLLIN, 0}, {second, POLLIN, 0}}};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - os::Clock::now());
  const os::NoCancellation whole;
  ::poll(entries.data(), entries.size(),
         static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT32_MAX)));
}

}  // namespace

void Progress::poll(Lock& lock) {
  bool worked = false;
  for (Engine* engine : engines_) {
    worked |= engine->progress();
  }
  vain_polls_ = worked ? 0 : vain_polls_ + 1;
  if (vain_polls_ >= polls_before_yield_) [[unlikely]] {
    give_way(lock);
  }
}

[[gnu::noinline]] void Progress::give_way(Lock& lock) {
  vain_polls_ = 0;
  if (!settings().yields) {
    return;
  }
  const os::Deadline start = os::Clock::now();
  lock.let_go_for([] { ::sched_yield(); });
  const bool is_crowded = os::Clock::now() - start > kEmptyYield;
  polls_before_yield_ = std::clamp(is_crowded ? polls_before_yield_ / 4 : polls_before_yield_ * 2,
                                   kFewestPolls, kMostPolls);
}

bool Progress::spin(Lock& lock, const std::function<bool()>& done, os::Deadline deadline) {
  const os::Deadline end = std::min(deadline, os::Clock::now() + kSpinTime);
  for (unsigned round = 1; !done(); ++round) {
    poll(lock);
    if (round % 16 == 0 && os::Clock::now() >= end) {
      return done();
    }
    lock.let_go_for(spin_pause);
  }
  return true;
}

[[gnu::noinline]] Result<bool> Progress::wait(Lock& lock, const std::function<bool()>& done,
                                              os::Deadline deadline) {
  while (!spin(lock, done, deadline)) {
    if (os::Clock::now() >= deadline) {
      return false;
    }
    // A bell for each sleeper, so that none can take another's ring.
    if (spare_bells_.empty()) {
      spare_bells_.push_back(TRY(os::Doorbell::create()));
    }
    os::Doorbell bell = std::move(spare_bells_.back());
    spare_bells_.pop_back();
    if (arm(bell, done)) {
      lock.let_go_for([&, links = descriptor()] { sleep_on(links, bell.descriptor(), deadline); });
      alarm_.strike(bell);
    }
    spare_bells_.push_back(std::move(bell));
  }
  return true;
}

bool Progress::arm(const os::Doorbell& bell, const std::function<bool()>& done) {
  bool is_quiet = true;
  for (Engine* engine : engines_) {
    is_quiet = !engine->sweep(Depth::quick) && engine->watch_for_room() && is_quiet;
  }
  if (!is_quiet || done()) {
    return false;
  }
  if (!doorbells_.arm()) {
    alarm_.raise();  // That took rings which other sleepers were counting on.
    return false;
  }
  bell.clear();
  alarm_.enlist(bell);
  return true;
}

}  // namespace porpoise::provider
