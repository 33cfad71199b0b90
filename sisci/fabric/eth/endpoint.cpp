#include "sisci/fabric/eth/endpoint.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <porpoise/copy.hpp>

namespace porpoise::fabric::eth {
namespace {

using namespace std::chrono_literals;

// How long frames may wait after a poller has turned to other work. Each renewal is a system call,
// so the short lease is only for when somebody else may be waiting for those frames.
constexpr Span kLongLease = 1ms;
constexpr Span kShortLease = 200us;
// For a thread that has polled as long already. Renewing more often would slow one short message in
// a hundred.
constexpr Span kSteadyLease = 4ms;
constexpr Span kLeaseMargin = 100us;
// The looks around one sleep are fewer.
constexpr unsigned kPollsForLease = 8;

// Sends that follow each other faster than the kernel takes them are a stream, not a conversation.
constexpr Span kQuickSend = 2us;
constexpr unsigned kQuickSendsToGather = 4;
constexpr Span kLongestGathering = 20us;
constexpr std::size_t kMostGathered = std::size_t{56} << 10;

constexpr Span kLongestLingering = 100us;
constexpr int kTriesForLock = 200;

}  // namespace

Result<std::shared_ptr<Endpoint>> Endpoint::start(Engine::Parts parts, const Context& context) {
  os::Fd epoll(::epoll_create1(EPOLL_CLOEXEC));
  os::Fd timer(epoll ? ::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC) : -1);
  if (!timer) {
    return fail_errno(errno, "start the eth fabric");
  }
  auto endpoint =
      std::make_shared<Endpoint>(std::move(parts), context, std::move(epoll), std::move(timer));
  TRY(endpoint->start_service(context.cpus));
  return endpoint;
}

Endpoint::Endpoint(Engine::Parts parts, const Context& context, os::Fd epoll, os::Fd timer)
    : spin_(context.spin),
      epoll_(std::move(epoll)),
      timer_(std::move(timer)),
      engine_(std::move(parts)) {}

Endpoint::~Endpoint() {
  const Lock guard = lock();
  is_stopping_ = true;
  set_timer({});
}

Result<> Endpoint::start_service(const cpu_set_t& cpus) {
  // Edge-triggered, the timer need never be read.
  epoll_event expiry{.events = EPOLLIN | EPOLLET, .data = {}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, timer_.get(), &expiry) != 0 ||
      !watch_sockets(EPOLL_CTL_ADD, EPOLLIN)) {
    return fail_errno(errno, "watch the sockets of the eth fabric");
  }
  thread_.emplace(TRY(os::Thread::start("porpoise-eth", cpus, [this] { serve(); })));
  return {};
}

Endpoint::Lock Endpoint::lock() noexcept {
  Lock guard(mutex_, std::try_to_lock);
  if (!guard) {
    ++wanted_;
    for (int tries = 0; !guard.try_lock(); ++tries) {
      if (tries == kTriesForLock) {
        guard.lock();
        break;
      }
      spin_pause();
    }
    --wanted_;
  }
  return guard;
}

void Endpoint::make_way(Lock& lock) noexcept {
  if (wanted_.load(std::memory_order_relaxed) == 0) {
    return;
  }
  lock.unlock();
  for (int tries = 0; tries < kTriesForLock && wanted_.load() != 0; ++tries) {
    spin_pause();
  }
  lock = this->lock();
}

void Endpoint::serve() {
  for (;;) {
    epoll_event event{};
    ::epoll_wait(epoll_.get(), &event, 1, -1);
    Lock guard = lock();
    if (is_stopping_) {
      return;
    }
    if ((event.events & EPOLLERR) != 0 && engine_.raw() != nullptr) {
      engine_.raw()->clear_error();
    }
    if (os::Clock::now() >= timer_due_) {
      timer_due_ = kNever;
      end_lease();
    }
    take_over(guard);
  }
}

void Endpoint::take_over(Lock& lock) {
  // Waking us for each frame of a stream would cost its sender more than the frame does.
  const auto expects_more = [this] {
    return os::Clock::now() <
           engine_.bulk_served_at() + std::min(2 * spin_.max_spin, kLongestLingering);
  };
  while (!is_leased_ && !is_stopping_ &&
         (turn(Engine::Caller::other, os::Clock::now()) || expects_more())) {
    make_way(lock);
  }
  engine_.publish_counts();
  follow_engine();
}

bool Endpoint::turn(Engine::Caller caller, Time now) {
  gathering_since_ = kNever;
  const bool runs_timers = now >= engine_.due();
  const bool has_come = engine_.turn(caller, now);
  if (has_come || runs_timers) {
    wake_waiters();
  }
  return has_come;
}

void Endpoint::poll(Line& line) noexcept {
  if (wanted_.load(std::memory_order_relaxed) != 0) {
    return;
  }
  const Lock guard(mutex_, std::try_to_lock);
  // One turn serves all lines, so a thread that polls many pays for it once in each round.
  if (guard && std::exchange(line.marks().round, round_) == round_) {
    line.marks().round = ++round_;
    turn_as_poller(os::Clock::now());
  }
}

bool Endpoint::turn_as_poller(Time now) {
  quick_sends_ = 0;
  if (is_leased_ || ++polls_ >= kPollsForLease) {
    const bool is_steady = is_leased_ && now - leased_at_ >= kSteadyLease;
    keep_lease(now, engine_.has_passive_lines() ? kShortLease
                    : is_steady                 ? kSteadyLease
                                                : kLongLease);
  }
  const bool has_come = turn(Engine::Caller::poller, now);
  follow_engine();
  return has_come;
}

void Endpoint::send_now(Line& line) {
  engine_.send(line, os::Clock::now());
  follow_engine();
}

void Endpoint::send_soon(Line& line) {
  const Time now = os::Clock::now();
  if (gathers(line, now)) {
    return;
  }
  if (gathering_since_ == kNever) {
    engine_.send(line, now);
  }
  // What is left waits for acks, which under a lease only this thread will look for.
  if (line.stream().queued().has_uncut()) {
    engine_.touch(line);
    turn(Engine::Caller::poller, now);
    leased_at_ = now;
    if (is_leased_ && timer_due_ > now + kLongLease) {
      set_timer(now + kLongLease);
    }
  }
  follow_engine();
  last_send_ = os::Clock::now();
}

bool Endpoint::gathers(Line& line, Time now) {
  quick_sends_ =
      now - last_send_ < kQuickSend ? std::min(quick_sends_ + 1, kQuickSendsToGather) : 0;
  if (quick_sends_ < kQuickSendsToGather || line.stream().queued().uncut_bytes() >= kMostGathered) {
    return false;
  }
  gathering_since_ = std::min(gathering_since_, now);
  if (now - gathering_since_ >= kLongestGathering) {
    return false;
  }
  engine_.touch(line);
  last_send_ = keep_lease(now, kShortLease) ? os::Clock::now() : now;
  return true;
}

void Endpoint::catch_up() {
  engine_.catch_up(os::Clock::now());
  wake_waiters();
  follow_engine();
}

void Endpoint::hand_over() {
  if (gathering_since_ != kNever) {
    turn(Engine::Caller::other, os::Clock::now());
  }
  end_lease();
  follow_engine();
}

bool Endpoint::keep_lease(Time now, Span length) {
  if (!std::exchange(is_leased_, true)) {
    leased_at_ = now;
    watch_sockets(EPOLL_CTL_MOD, 0);
  } else if (timer_due_ > now + kLeaseMargin && timer_due_ <= now + length) {
    return false;
  } else if (std::exchange(has_sockets_, false)) {
    // Even muted, they cost each frame two locks. For a short lease, adding them again costs more.
    watch_sockets(EPOLL_CTL_DEL, 0);
  }
  set_timer(now + length);
  engine_.publish_counts();
  return true;
}

void Endpoint::end_lease() {
  polls_ = 0;
  if (std::exchange(is_leased_, false) && has_sockets_) {
    watch_sockets(EPOLL_CTL_MOD, EPOLLIN);
  } else if (!has_sockets_ && !(has_sockets_ = watch_sockets(EPOLL_CTL_ADD, EPOLLIN))) {
    watch_sockets(EPOLL_CTL_DEL, 0);
  }
}

bool Endpoint::watch_sockets(int operation, std::uint32_t events) const noexcept {
  epoll_event event{.events = events, .data = {}};
  const auto watch = [&](int fd) { return ::epoll_ctl(epoll_.get(), operation, fd, &event) == 0; };
  return watch(engine_.udp().descriptor()) &&
         (engine_.raw() == nullptr || watch(engine_.raw()->descriptor()));
}

void Endpoint::follow_engine() noexcept {
  if (is_leased_) {
    return;
  }
  // While the kernel has no memory to watch the sockets, the timer has us look.
  const Time due =
      has_sockets_ ? engine_.due() : std::min(engine_.due(), os::Clock::now() + kLongLease);
  if (due < timer_due_) {
    set_timer(due);
  }
}

void Endpoint::set_timer(Time due) noexcept {
  timer_due_ = due;
  const Span since_boot = std::max<Span>(due.time_since_epoch(), 1ns);  // Zero would disarm it.
  const itimerspec setting{.it_interval = {},
                           .it_value = {since_boot / 1s, (since_boot % 1s).count()}};
  ::timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

void Endpoint::wake_waiters() noexcept {
  if (sleepers_ != 0) {
    turned_.notify_all();
  }
}

void Endpoint::sleep(Lock& lock, os::Deadline deadline) {
  // So that whoever has the lock when this thread wakes makes way for it.
  struct Relock {
    Endpoint& endpoint;
    Lock& held;
    void unlock() { held.unlock(); }
    void lock() { held = endpoint.lock(); }
  } relock{*this, lock};
  const os::NoCancellation whole;
  ++sleepers_;
  turned_.wait_until(relock, deadline);
  --sleepers_;
}

}  // namespace porpoise::fabric::eth
