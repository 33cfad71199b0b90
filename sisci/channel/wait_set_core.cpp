#include "sisci/channel/wait_set_core.hpp"

#include <sys/epoll.h>

namespace porpoise::detail {
namespace {

// Asking the kernel costs as much as dozens of passes over the hot members.
constexpr std::uint64_t kPassesPerHarvest = 64;

// A member that sits out this many calls, while others are ready, goes cold.
constexpr std::uint64_t kIdleCalls = 256;

Result<> add_to_epoll(int epoll, int fd, std::uint32_t events, void* member) {
  epoll_event event{.events = events, .data = {.ptr = member}};
  if (::epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0) {
    return {};
  }
  if (errno == EEXIST || errno == EBADF || errno == EPERM || errno == EINVAL) {
    return fail(Errc::invalid_argument,
                "cannot add descriptor {}: it must be open, pollable and not in the set already",
                fd);
  }
  return fail_errno(errno, "add descriptor {} to a wait set", fd);
}

}  // namespace

Result<std::shared_ptr<WaitSetCore>> WaitSetCore::create(os::SpinPolicy spin) {
  os::Fd epoll(::epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) {
    return fail_errno(errno, "make a wait set");
  }
  os::Doorbell wake = TRY(os::Doorbell::create());
  TRY(add_to_epoll(epoll.get(), wake.descriptor(), EPOLLIN | EPOLLET, nullptr));
  return std::make_shared<WaitSetCore>(spin, std::move(epoll), std::move(wake));
}

WaitSetCore::WaitSetCore(os::SpinPolicy spin, os::Fd epoll, os::Doorbell wake)
    : epoll_(std::move(epoll)),
      wake_bell_(std::move(wake)),
      waiter_(spin),
      stay_hot_(spin.spin_only) {}

WaitSetCore::~WaitSetCore() {
  for (const auto& [key, member] : members_) {
    if (member.channel) {
      member.channel->set_watched(member.direction, false);
    }
  }
}

Result<> WaitSetCore::add(Key key, const std::shared_ptr<ChannelCore>& channel,
                          fabric::Bell direction) {
  if (channel->closed()) {
    return fail(Errc::invalid_state, "cannot add a closed channel to a wait set");
  }
  if (channel->set_watched(direction, true)) {
    return fail(Errc::invalid_state,
                "that direction of the channel is in a wait set already; remove it there first");
  }
  Result<> added = insert({key, channel->bell(direction).descriptor(), channel, direction});
  if (!added) {
    channel->set_watched(direction, false);
  }
  return added;
}

Result<> WaitSetCore::add(Key key, int descriptor) { return insert({key, descriptor}); }

Result<> WaitSetCore::insert(Member member) {
  const Key key = member.key;
  if (find(key) != nullptr) {
    return fail(Errc::id_in_use, "the wait set has a member with key {} already; pick another",
                key);
  }
  hot_.reserve(std::bit_ceil(members_.size() + 1));  // So that wait() never allocates.
  Member& added = members_[key] = std::move(member);
  // Edge-triggered, a doorbell need never be read.
  const std::uint32_t events = added.channel ? EPOLLIN | EPOLLET : EPOLLIN;
  if (Result<> watched = add_to_epoll(epoll_.get(), added.descriptor, events, &added); !watched) {
    members_.erase(key);
    return watched;
  }
  if (added.channel && (stay_hot_ || !cool(added))) {
    heat(added);
  }
  return {};
}

Result<> WaitSetCore::remove(Key key) {
  Member* const member = find(key);
  if (member == nullptr) {
    return fail(Errc::not_found, "the wait set has no member with key {}", key);
  }
  erase(*member);
  return {};
}

void WaitSetCore::erase(Member& member) {
  ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, member.descriptor, nullptr);
  if (member.hot) {
    std::erase(hot_, &member);
  }
  if (member.channel) {
    member.channel->set_watched(member.direction, false);
  }
  const Key key = member.key;
  members_.erase(key);
}

WaitSetCore::Member* WaitSetCore::find(Key key) {
  const auto found = members_.find(key);
  if (found == members_.end()) {
    return nullptr;
  }
  if (Member& member = found->second; member.channel && member.channel->closed()) {
    erase(member);
    return nullptr;
  }
  return &found->second;
}

void WaitSetCore::heat(Member& member) {
  member.last_ready = calls_;
  if (!std::exchange(member.hot, true)) {
    hot_.push_back(&member);
  }
}

bool WaitSetCore::is_ready(const Member& member) noexcept {
  return member.channel ? member.channel->duplex().is_ready(member.direction)
                        : os::wait_readable(member.descriptor, {});
}

bool WaitSetCore::cool(const Member& member) noexcept {
  if (!member.channel) {
    return true;  // Level-triggered, it comes back by itself.
  }
  member.channel->duplex().arm(member.direction);
  return !is_ready(member);  // the recheck: what came before the arming rings no bell
}

void WaitSetCore::harvest(int timeout_ms) {
  std::array<epoll_event, 256> events;
  const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), timeout_ms);
  for (const epoll_event& event :
       std::span(events).first(static_cast<std::size_t>(std::max(count, 0)))) {
    if (event.data.ptr != nullptr) {
      heat(*static_cast<Member*>(event.data.ptr));
    }
  }
}

std::size_t WaitSetCore::collect(std::span<Key> ready) {
  if (has_cold() && ++passes_ % kPassesPerHarvest == 0) {
    harvest(0);
  }
  std::size_t count = 0;
  for (std::size_t left = hot_.size(); left != 0 && count < ready.size(); --left) {
    turn_ = turn_ < hot_.size() ? turn_ : 0;
    Member& member = *hot_[turn_];
    if (member.channel && member.channel->closed()) {
      erase(member);
    } else if (is_ready(member)) {
      ready[count++] = member.key;
      member.last_ready = calls_;
      ++turn_;
    } else if ((!member.channel || (!stay_hot_ && calls_ - member.last_ready > kIdleCalls)) &&
               cool(member)) {
      member.hot = false;
      hot_.erase(hot_.begin() + static_cast<std::ptrdiff_t>(turn_));
    } else {
      ++turn_;
    }
  }
  return count;
}

Result<std::size_t> WaitSetCore::wait(std::span<Key> ready, const Timeout& timeout) {
  if (ready.empty()) {
    return fail_fixed(Errc::invalid_argument, "a wait set needs room for at least one key");
  }
  ++calls_;
  std::size_t count = 0;
  const auto attempt = [&] {
    count = collect(ready);
    return (woken_.load(std::memory_order_relaxed) && woken_.exchange(false)) || count != 0;
  };
  if (attempt() || waiter_.until(attempt, *this, timeout)) {
    return count;
  }
  if (has_cold()) {
    harvest(0);  // Never say that nothing is ready without having asked the kernel.
  }
  if (attempt()) {
    return count;
  }
  return fail_fixed(Errc::timed_out, "timed out waiting for a member of the set");
}

void WaitSetCore::wake() noexcept {
  woken_ = true;
  wake_bell_.ring();
}

bool WaitSetCore::arm_for_poll() {
  harvest(0);
  arm();
  for (std::size_t i = hot_.size(); i-- != 0;) {
    find(hot_[i]->key);  // Lets closed channels go.
  }
  const bool quiet = hot_.empty() && !woken_;
  if (stay_hot_) {
    for (auto& [key, member] : members_) {
      heat(member);
    }
  }
  return quiet;
}

bool WaitSetCore::spinning_is_futile() noexcept {
  return hot_.empty() || std::any_of(hot_.begin(), hot_.end(), [](const Member* member) {
           return member->channel && member->channel->duplex().shares_core(member->direction);
         });
}

void WaitSetCore::arm() {
  std::erase_if(hot_, [](Member* member) {
    member->hot = member->channel ? !cool(*member) : is_ready(*member);
    return !member->hot;
  });
}

void WaitSetCore::sleep(os::Deadline deadline) {
  if (deadline == os::Deadline::max()) {
    harvest(-1);
  } else if (os::wait_readable(epoll_.get(), deadline)) {  // Finer than epoll's milliseconds.
    harvest(0);
  }
}

}  // namespace porpoise::detail
