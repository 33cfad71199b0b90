#include "sisci/os/event_loop.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "sisci/os/failure.hpp"

namespace porpoise::os {
namespace {

constexpr std::uint64_t kWakeId = 0;

Result<> add_to_epoll(int epoll, int fd, std::uint64_t id) {
  epoll_event event{.events = EPOLLIN, .data = {.u64 = id}};
  if (::epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) != 0) {
    return fail_errno(errno, "watch a descriptor");
  }
  return {};
}

}  // namespace

EventLoop::Watch& EventLoop::Watch::operator=(Watch&& other) noexcept {
  reset();
  loop_ = std::exchange(other.loop_, nullptr);
  id_ = other.id_;
  return *this;
}

void EventLoop::Watch::reset() noexcept {
  if (EventLoop* loop = std::exchange(loop_, nullptr)) {
    loop->remove(id_);
  }
}

void EventLoop::Watch::want(bool readable, bool writable) const noexcept {
  const Lock lock = loop_->lock();
  epoll_event event{.events = (readable ? EPOLLIN : 0U) | (writable ? EPOLLOUT : 0U),
                    .data = {.u64 = id_}};
  const Entry& entry = loop_->entries_.find(id_)->second;
  ::epoll_ctl(loop_->epoll_of(entry), EPOLL_CTL_MOD, entry.fd, &event);
}

Result<std::shared_ptr<EventLoop>> EventLoop::create() {
  Fd epoll(::epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) {
    return fail_errno(errno, "make an event loop");
  }
  Doorbell wake = TRY(Doorbell::create());
  TRY(add_to_epoll(epoll.get(), wake.descriptor(), kWakeId));
  return std::make_shared<EventLoop>(std::move(epoll), std::move(wake));
}

Result<EventLoop::Watch> EventLoop::watch(int fd, Handler handler, std::optional<Lane> lane) {
  const Lock guard = lock();
  TRY(lane ? join_lane(*lane) : Result<>());
  Entry entry{.handler = std::make_shared<Handler>(std::move(handler)), .fd = fd, .lane = lane};
  const std::uint64_t id = ++last_id_;
  if (const Result<> added = add_to_epoll(epoll_of(entry), fd, id); !added) {
    lane ? leave_lane(*lane) : void();
    return Failure(added.error());
  }
  entries_[id] = std::move(entry);
  return Watch(this, id);
}

Result<> EventLoop::join_lane(Lane lane) {
  if (!lanes_.contains(lane)) {
    Fd epoll(::epoll_create1(EPOLL_CLOEXEC));
    if (!epoll) {
      return fail_errno(errno, "watch a descriptor");
    }
    // The kernel puts a descriptor that is still ready behind the others that are.
    Watch own = TRY(watch(epoll.get(), [this, fd = epoll.get()] {
      if (epoll_event event{}; ::epoll_wait(fd, &event, 1, 0) == 1) {
        dispatch(event.data.u64);
      }
    }));
    own.loop_ = nullptr;  // leave_lane() removes it.
    lanes_[lane] = {std::move(epoll), own.id_};
  }
  ++lanes_[lane].members;
  return {};
}

void EventLoop::leave_lane(Lane lane) noexcept {
  if (const auto found = lanes_.find(lane); --found->second.members == 0) {
    remove(found->second.id);
    lanes_.erase(found);
  }
}

int EventLoop::epoll_of(const Entry& entry) const noexcept {
  return (entry.lane ? lanes_.find(*entry.lane)->second.epoll : epoll_).get();
}

EventLoop::Watch EventLoop::after(Clock::duration delay, Handler handler) {
  return {this, schedule(Clock::now() + delay, std::move(handler))};
}

void EventLoop::post(Handler handler) { schedule(Clock::now(), std::move(handler)); }

std::uint64_t EventLoop::schedule(Deadline due, Handler handler) {
  const Lock guard = lock();
  const std::uint64_t id = ++last_id_;
  entries_[id] = {.handler = std::make_shared<Handler>(std::move(handler)), .due = due};
  timers_.emplace(due, id);
  if (sleeping_ && timers_.begin()->second == id) {
    wake_.ring();
  }
  return id;
}

void EventLoop::remove(std::uint64_t id) noexcept {
  const Lock guard = lock();
  // Extracted first, since what the handler owns may remove other entries as it goes.
  const auto node = entries_.extract(id);
  if (node.empty()) {
    return;
  }
  const Entry& entry = node.mapped();
  if (entry.fd >= 0) {
    ::epoll_ctl(epoll_of(entry), EPOLL_CTL_DEL, entry.fd, nullptr);
  } else {
    timers_.erase({entry.due, id});
  }
  if (entry.lane) {
    leave_lane(*entry.lane);
  }
}

void EventLoop::dispatch(std::uint64_t id) {
  const auto entry = entries_.find(id);
  if (entry == entries_.end()) {
    return;
  }
  // A copy, since a handler may destroy its own Watch.
  const std::shared_ptr<Handler> handler = entry->second.handler;
  if (entry->second.fd < 0) {
    remove(id);
  }
  (*handler)();
}

void EventLoop::run_due_timers() {
  const Deadline now = Clock::now();
  while (!timers_.empty() && timers_.begin()->first <= now) {
    dispatch(timers_.begin()->second);
  }
}

int EventLoop::milliseconds_to_next_timer() const {
  if (timers_.empty()) {
    return -1;
  }
  const auto left = std::max(timers_.begin()->first - Clock::now(), Clock::duration::zero());
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
}

void EventLoop::run() {
  std::array<epoll_event, 64> events{};
  Lock guard = lock();
  while (!stopped_) {
    const int timeout = milliseconds_to_next_timer();
    sleeping_ = true;
    guard.unlock();
    const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), timeout);
    guard.lock();
    sleeping_ = false;
    for (const epoll_event& event :
         std::span(events).first(static_cast<std::size_t>(std::max(count, 0)))) {
      if (event.data.u64 == kWakeId) {
        wake_.clear();
      } else {
        dispatch(event.data.u64);
      }
    }
    run_due_timers();
  }
}

void EventLoop::run_again() {
  {
    const Lock guard = lock();
    stopped_ = false;
  }
  run();
}

void EventLoop::stop() {
  const Lock guard = lock();
  stopped_ = true;
  wake_.ring();
}

}  // namespace porpoise::os
