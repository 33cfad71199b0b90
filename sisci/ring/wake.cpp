#include "sisci/ring/wake.hpp"

#include <sched.h>

namespace porpoise::ring {
namespace {

std::size_t words_offset(fabric::Bell bell) {
  return bell == fabric::Bell::data ? offsetof(Header, data) : offsetof(Header, room);
}

std::size_t request_offset(fabric::Bell bell) {
  return words_offset(bell) + offsetof(WakeWords, request);
}

std::size_t info_offset(fabric::Bell bell) {
  return words_offset(bell) + offsetof(WakeWords, waker_info);
}

std::uint32_t cpu_mark() { return static_cast<std::uint32_t>(::sched_getcpu() + 1); }

}  // namespace

Waker::Waker(fabric::Bell bell, bool joined_host_barrier) noexcept
    : info_(joined_host_barrier ? kJoinedHostBarrier : 0), bell_(bell) {}

void Waker::bind(const Path& path) noexcept {
  path_ = &path;
  request_ = path.inbox.data() + request_offset(bell_);
  answered_ = kNoRequest;
  if (path.window.coherent()) {
    path.window.store(info_offset(bell_), info_);
  }
}

void Waker::notify_with_fence() noexcept {
  const fabric::Window& window = path_->window;
  if (window.ordered()) {
    return path_->connection->ring(bell_);  // The far end knows itself whether it sleeps.
  }
  window.full_fence();  // pairs with the barrier in Sleeper::arm
  const std::uint64_t ticket = request();
  if (ticket <= kFenceWaived || ticket == answered_) {
    return;
  }
  answered_ = ticket;
  // Across a link the ends share neither CPUs nor a kernel, so the word stays zero.
  if (window.coherent()) {
    window.store(info_offset(bell_), info_ | cpu_mark());
  }
  path_->connection->ring(bell_);
}

void Sleeper::bind(const Path& path) noexcept {
  path_ = &path;
  waived_ = false;
  until_waiver_ = kArrivalsBeforeWaiver;
}

void Sleeper::arm() noexcept {
  until_waiver_ = kArrivalsBeforeWaiver;
  if (path_->window.ordered()) {
    return path_->connection->arm(bell_);
  }
  path_->window.store(request_offset(bell_), ++ticket_);
  if (std::exchange(waived_, false)) {
    os::host_barrier();  // pairs with the compiler_fence() in Waker::notify
  } else {
    path_->window.barrier();  // pairs with the full_fence() in Waker::notify_with_fence
  }
}

bool Sleeper::shares_core() const noexcept {
  return static_cast<std::uint32_t>(waker_info()) == cpu_mark();
}

std::uint64_t Sleeper::waker_info() const noexcept {
  return fabric::word_at(path_->inbox.data() + info_offset(bell_)).load(std::memory_order_relaxed);
}

void Sleeper::waive_fence() noexcept {
  if ((waker_info() & kJoinedHostBarrier) != 0) {
    waived_ = true;
    path_->window.store(request_offset(bell_), kFenceWaived);
  }
}

}  // namespace porpoise::ring
