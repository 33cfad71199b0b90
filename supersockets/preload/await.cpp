#include "supersockets/preload/await.hpp"

#include <sys/syscall.h>

#include "supersockets/preload/interpose.hpp"
#include "supersockets/preload/mail.hpp"
#include "supersockets/preload/signals.hpp"
#include "supersockets/stream/end.hpp"

namespace porpoise::sockets {
namespace {

using namespace std::chrono_literals;

/// A thread spins while that mostly pays. After that it tries ever more rarely, so that on an
/// overloaded host spinning costs next to nothing.
class SpinRecord {
 public:
  bool allows() noexcept {
    const bool is_turn = sit_out_ == 0;
    sit_out_ -= is_turn ? 0 : 1;
    return is_turn;
  }
  void note_success() noexcept {
    credit_ = std::min(credit_ + 1, kMostCredit);
    penalty_ /= 2;
  }
  void note_failure() noexcept {
    if (credit_ >= kCostOfFailure) {
      credit_ -= kCostOfFailure;
    } else {
      sit_out_ = penalty_ = std::min(2 * penalty_ + 1, kLongestPenalty);
    }
  }

 private:
  static constexpr unsigned kMostCredit = 16;
  static constexpr unsigned kCostOfFailure = 2;
  static constexpr unsigned kLongestPenalty = 255;

  unsigned credit_ = kMostCredit;
  unsigned penalty_ = 0;
  unsigned sit_out_ = 0;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local SpinRecord spin_record;
[[gnu::tls_model("initial-exec")]] constinit thread_local std::array<KernelPace, 4> paces;

constinit Next<long(long, ...)> libc_syscall("syscall");

/// libc's ppoll() would copy the limit, and so miss a signal that zeroes it at the last moment.
/// This is the one place where the thread can be cancelled, so it must have nothing to clean up.
[[gnu::noinline]] long sleep_in_kernel(pollfd* descriptors, std::size_t count,
                                       const sigset_t* mask) {
  const auto call = libc_syscall.get();
  const bool can_be_cancelled = has_threads();
  int type = 0;
  if (can_be_cancelled) {
    // NOLINTNEXTLINE(concurrency-thread-canceltype-asynchronous): as libc does around its calls.
    ::pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
  }
  const long result =
      from_libc(call(SYS_ppoll, descriptors, count, &self.sleep_limit, mask, sizeof(SignalBits)));
  if (can_be_cancelled) {
    ::pthread_setcanceltype(type, nullptr);
  }
  return result;
}

/// One sleep. It takes its bed before the look that arms, so that no ring is thrown away.
class Sleep {
 public:
  Sleep() : bed_(bells->take_bed()) {}
  Sleep(const Sleep&) = delete;
  Sleep& operator=(const Sleep&) = delete;
  ~Sleep() {
    if (bed_ != nullptr) {
      bells->give_back(*bed_);
    }
  }

  /// Returns what ppoll() did.
  long take(Vigil& vigil, const WaitTerms& terms) {
    const bool has_bed = bed_ != nullptr && bells->watch(*bed_, vigil.bells);
    if (!has_bed || has_orphans()) {
      vigil.nap_at_most(vigil.bells != 0 ? 1ms : 100ms);
    }
    std::vector<pollfd>& all = vigil.descriptors;
    all.push_back({.fd = has_bed ? bed_->epoll.get() : -1, .events = POLLIN, .revents = 0});
    all.push_back({.fd = broker->descriptor(), .events = POLLIN, .revents = 0});
    set_limit(std::min<Duration>(vigil.nap, 24h), terms);
    const long result = sleep_in_kernel(all.data(), all.size(), terms.mask);
    has_mail_ = all.back().revents != 0;
    all.pop_back();
    if (all.back().revents != 0) {
      bed_->was_rung = true;
    }
    all.pop_back();
    return result;
  }

  [[nodiscard]] bool has_mail() const noexcept { return has_mail_; }

 private:
  static void set_limit(Duration nap, const WaitTerms& terms) {
    const Duration left = terms.deadline == Time::max() ? nap : terms.deadline - Clock::now();
    self.sleep_limit = to_timespec(std::clamp(left, Duration::zero(), nap));
    std::atomic_signal_fence(std::memory_order_seq_cst);  // pairs with postpone()
    if (is_interrupted(terms.mask)) {
      self.sleep_limit = {};
    }
  }

  Bed* bed_;
  bool has_mail_ = false;
};

}  // namespace

bool Spin::begin() const noexcept {
  return terms_.spin > Duration::zero() && self.peer_cpu != cpu_mark() && spin_record.allows();
}

bool Spin::goes_on() {
  now_ = Clock::now();
  if (end_ == Time{}) {
    end_ = now_ + limit_;
  }
  attend();
  if (now_ >= end_) {
    spin_record.note_failure();
  }
  return now_ < std::min(end_, terms_.deadline) && !is_interrupted(terms_.mask);
}

void Spin::note_success() noexcept { spin_record.note_success(); }

Waited sleep_until(const WaitTerms& terms, const std::function<bool(Vigil&)>& look) {
  for (;;) {
    Vigil before{.arming = true, .kernel = Vigil::Kernel::is_quiet};
    long slept = 0;
    {
      Sleep sleep;
      if (look(before)) {  // The recheck: what came before the arming rings no bell.
        return Waited::done;
      }
      const Unlocked meanwhile(terms.held);
      slept = sleep.take(before, terms);
      sleep.has_mail() ? collect_mail() : attend();
    }
    // A ppoll() that failed, as it does with too many descriptors, has told us nothing.
    const bool has_news =
        (slept < 0 && slept != -EINTR) || std::ranges::any_of(before.descriptors, &pollfd::revents);
    Vigil after{.kernel = has_news ? Vigil::Kernel::has_news : Vigil::Kernel::is_quiet};
    if (look(after)) {
      return Waited::done;
    }
    if (slept == -EINTR || is_interrupted(terms.mask)) {
      return Waited::interrupted;
    }
    if (terms.deadline != Time::max() && Clock::now() >= terms.deadline) {
      return Waited::timed_out;
    }
  }
}

KernelPace& KernelPace::of(std::uint64_t key) noexcept {
  KernelPace& pace = paces[key % paces.size()];
  if (pace.key_ != key) {
    pace = {};
    pace.key_ = key;
  }
  return pace;
}

bool KernelPace::is_due(const Vigil& vigil) const noexcept {
  constexpr Duration kBusyPeriod = 20us;
  return vigil.kernel == Vigil::Kernel::by_pace
             ? quiet_calls_ < kCallsUntilBusy || vigil.now - asked_ >= kBusyPeriod
             : vigil.kernel == Vigil::Kernel::has_news;
}

void KernelPace::note_asked(const Vigil& vigil, bool had_news) noexcept {
  asked_ = std::max(asked_, vigil.now);
  quiet_calls_ = had_news ? 0 : quiet_calls_;
}

}  // namespace porpoise::sockets
