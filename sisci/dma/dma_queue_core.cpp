#include "sisci/dma/dma_queue_core.hpp"

namespace porpoise::detail {
namespace {

constexpr std::size_t kMaxDepth = std::size_t{1} << 20;

// Long enough to dwarf the claim, short enough to share out evenly and to abort promptly.
constexpr std::size_t kChunkBytes = std::size_t{128} << 10;
// An engine's claim includes a system call and an interrupt.
constexpr std::size_t kEngineChunkBytes = std::size_t{1} << 20;
// Each chunk ends in a round trip, during which nothing else is under way.
constexpr std::size_t kFramedChunkBytes = std::size_t{8} << 20;

// The lock is held for well under a microsecond, so sleeping on it never pays.
constexpr int kLockSpins = 200;

std::size_t chunk_bytes_for(const RemoteMemory& remote) {
  return remote.needs_owner()  ? kFramedChunkBytes
         : remote.has_engine() ? kEngineChunkBytes
                               : kChunkBytes;
}

Result<> copy_part(const DmaQueueCore::Transfer& transfer, const DmaRange& range, std::size_t at,
                   std::size_t size) noexcept {
  const Bytes local = transfer.local.subspan(range.local_offset + at, size);
  const copier::Route route = copier::route_for(range.size);
  return transfer.remote->copy_by_engine(transfer.direction, range.remote_offset + at, local,
                                         route);
}

Result<std::size_t> total_of(const DmaQueueCore::Transfer& transfer, DmaQueue::Ranges ranges) {
  if (ranges.empty()) {
    return fail(Errc::invalid_argument, "a DMA vector needs at least one range");
  }
  const Access wanted =
      transfer.direction == DmaQueueCore::Direction::push ? Access::read_write : Access::read;
  std::size_t total = 0;
  for (const DmaRange& range : ranges) {
    TRY(check_range(range.local_offset, range.size, transfer.local.size(), "the local memory"));
    TRY(transfer.remote->check(range.remote_offset, range.size, wanted));
    total += range.size;
  }
  return total;
}

}  // namespace

Result<std::shared_ptr<DmaQueueCore>> DmaQueueCore::create(const SessionCore& session,
                                                           const DmaOptions& options) {
  if (options.depth == 0 || options.depth > kMaxDepth) {
    return fail(Errc::invalid_argument, "a DMA queue's depth must be from 1 to {}, not {}",
                kMaxDepth, options.depth);
  }
  return std::make_shared<DmaQueueCore>(session, options);
}

DmaQueueCore::DmaQueueCore(const SessionCore& session, const DmaOptions& options)
    : settings_(session.settings()),
      callbacks_(session.callbacks()),
      inline_limit_(options.inline_limit),
      jobs_(options.depth),
      callbacks_due_(std::make_shared<std::atomic<std::size_t>>(0)) {}

DmaQueueCore::Lock DmaQueueCore::lock() {
  Lock guard(mutex_, std::defer_lock);
  relock(guard);
  return guard;
}

void DmaQueueCore::relock(Lock& lock) {
  for (int spins = 0; !lock.try_lock(); spins += settings_.spin.spin_only ? 0 : 1) {
    if (spins == kLockSpins) {
      lock.lock();
      return;
    }
    spin_pause();
  }
}

Result<> DmaQueueCore::submit(const Transfer& transfer, DmaQueue::Ranges ranges,
                              DmaCallback callback) {
  const std::size_t total = TRY(total_of(transfer, ranges));
  Lock guard = lock();
  TRY(admit(transfer, ranges, callback != nullptr));
  const bool run_inline = queued_ == 0 && total <= inline_limit_ && !transfer.remote->needs_owner();
  if (!run_inline) {
    TRY(start_worker());
  }
  for (const DmaRange& range : ranges) {
    jobs_[(oldest_ + queued_++) % jobs_.size()] = {transfer, range};
  }
  jobs_[(oldest_ + queued_ - 1) % jobs_.size()].callback = std::move(callback);
  set_state(DmaState::busy);
  if (run_inline) {
    copy_all();
    return {};
  }
  caller_cpu_ = ::sched_getcpu();
  ++changes_;
  guard.unlock();  // First, or a worker on this core would wake only to find it held.
  changed_.notify_all();
  return {};
}

void DmaQueueCore::copy_all() {
  while (queued_ != 0) {
    const Job& job = jobs_[oldest_];
    // On the CPU, which is done with so little before an engine has started.
    const Result<> copied = job.transfer.remote->copy(
        job.transfer.direction, job.range.remote_offset,
        job.transfer.local.subspan(job.range.local_offset, job.range.size),
        copier::route_for(job.range.size));
    if (!copied) {
      failure_ = copied.error();
    }
    settle();
  }
}

Result<> DmaQueueCore::admit(const Transfer& transfer, DmaQueue::Ranges ranges, bool has_callback) {
  if (failure_) {
    return fail_fixed(
        Errc::invalid_state,
        "an earlier transfer failed or was aborted; wait() or reset() the queue first");
  }
  if (ranges.size() > jobs_.size()) {
    return fail(Errc::limit_reached,
                "a vector of {} ranges exceeds the DMA queue's depth of {}; create a deeper queue",
                ranges.size(), jobs_.size());
  }
  if (ranges.size() > jobs_.size() - queued_) {
    return fail_fixed(Errc::limit_reached,
                      "the DMA queue is full; wait() for it, or create one of greater depth");
  }
  TRY(transfer.remote->check_reachable());
  return has_callback ? callbacks_->start() : Result<>();
}

Result<> DmaQueueCore::start_worker() {
  if (!worker_) {
    worker_.emplace(TRY(os::Thread::start("porpoise-dma", settings_.cpus, [this] { work(); })));
  }
  return {};
}

void DmaQueueCore::work() {
  Lock guard = lock();
  while (!closing_) {
    worker_cpu_ = ::sched_getcpu();
    if (!copy_chunk(guard)) {
      await_change(guard, os::Deadline::max(), caller_cpu_);
    }
  }
}

bool DmaQueueCore::copy_chunk(Lock& lock) {
  if (queued_ == 0 || failure_) {
    return false;
  }
  // It stays in place until settle() finds no chunk being copied.
  const Job& job = jobs_[oldest_];
  const std::size_t at = claimed_;
  const std::size_t chunk = chunk_bytes_for(*job.transfer.remote);
  const std::size_t size = std::min(chunk, job.range.size - at);
  if (copying_ != 0 && (size == 0 || job.transfer.remote->needs_owner())) {
    return false;
  }
  claimed_ += size;
  ++copying_;
  lock.unlock();
  const Result<> copied = copy_part(job.transfer, job.range, at, size);
  relock(lock);
  --copying_;
  if (!copied && !failure_) {
    failure_ = copied.error();
  }
  if (copying_ == 0 && (failure_ || claimed_ == job.range.size)) {
    settle();
    announce();
  }
  return true;
}

void DmaQueueCore::settle() {
  if (!failure_) {
    retire_oldest({});
    if (queued_ == 0) {
      set_state(DmaState::done);
    }
    return;
  }
  while (queued_ != 0) {
    retire_oldest(Failure(*failure_));
  }
  last_loss_ = failure_;
  ++losses_;
  set_state(aborting_ ? DmaState::aborted : DmaState::failed);
}

void DmaQueueCore::retire_oldest(const Result<>& outcome) {
  Job job = std::exchange(jobs_[oldest_], {});
  oldest_ = (oldest_ + 1) % jobs_.size();
  --queued_;
  claimed_ = 0;
  if (job.callback) {
    ++*callbacks_due_;
    callbacks_->post([callback = std::move(job.callback), outcome, due = callbacks_due_]() mutable {
      std::exchange(callback, nullptr)(outcome);
      --*due;
    });
  }
}

void DmaQueueCore::set_state(DmaState state) {
  // pairs with the acquire in state(), after which the caller may use the memory
  state_.store(state, std::memory_order_release);
  finished_.set(state != DmaState::busy && state != DmaState::idle);
}

Result<> DmaQueueCore::wait(const Timeout& timeout) {
  Lock guard = lock();
  const os::Deadline deadline = queued_ != 0 ? timeout.deadline() : os::Deadline{};
  const std::uint64_t losses_before = losses_;
  while (queued_ != 0) {
    if (deadline != os::Deadline::max() && os::Clock::now() >= deadline) {
      return fail_fixed(Errc::timed_out, "timed out waiting for DMA, which goes on");
    }
    // A chunk that waits for its owner could outlast the deadline.
    const bool may_help =
        deadline == os::Deadline::max() || !jobs_[oldest_].transfer.remote->needs_owner();
    if (!may_help || !copy_chunk(guard)) {
      await_change(guard, deadline, worker_cpu_);
    }
  }
  finished_.set(false);
  if (auto failure = std::exchange(failure_, std::nullopt)) {
    set_state(DmaState::idle);
    return Failure(std::move(*failure));
  }
  if (losses_ != losses_before && last_loss_) {
    return Failure(*last_loss_);  // Another thread has cleared it, but it was our work too.
  }
  return {};
}

void DmaQueueCore::abort(Lock& lock) {
  if (queued_ != 0 && !failure_) {
    failure_ = Error::fixed(Errc::cancelled, "the DMA queue was aborted");
    aborting_ = true;
    if (copying_ == 0) {
      settle();
      announce();
    }
  }
  while (failure_ && queued_ != 0) {
    await_change(lock, os::Deadline::max(), worker_cpu_);
  }
  aborting_ = false;
}

void DmaQueueCore::abort() {
  Lock guard = lock();
  abort(guard);
}

void DmaQueueCore::reset() {
  Lock guard = lock();
  abort(guard);
  failure_.reset();
  if (queued_ == 0) {
    set_state(DmaState::idle);
  }
}

Result<int> DmaQueueCore::descriptor() {
  const Lock guard = lock();
  return finished_.descriptor();
}

void DmaQueueCore::close() {
  {
    Lock guard = lock();
    abort(guard);
    // Callbacks that are still to run may try to queue more.
    failure_ = Error::fixed(Errc::cancelled, "the DMA queue is being destroyed");
    closing_ = true;
    announce();
  }
  worker_.reset();
  if (*callbacks_due_ != 0) {
    callbacks_->drain();
  }
}

void DmaQueueCore::await_change(Lock& lock, os::Deadline deadline, int partner_cpu) {
  const std::uint64_t seen = changes_;
  const auto changed = [&] { return changes_.load(std::memory_order_relaxed) != seen; };
  if (settings_.spin.spin_only || partner_cpu != ::sched_getcpu()) {
    lock.unlock();
    const os::Deadline last = settings_.spin.spin_only
                                  ? deadline
                                  : std::min(deadline, os::Clock::now() + settings_.spin.max_spin);
    while (!changed() && os::Clock::now() < last) {
      spin_pause();
    }
    relock(lock);
  }
  if (settings_.spin.spin_only) {
    return;
  }
  if (deadline == os::Deadline::max()) {
    changed_.wait(lock, changed);
  } else {
    changed_.wait_until(lock, deadline, changed);
  }
}

void DmaQueueCore::announce() {
  ++changes_;
  changed_.notify_all();
}

}  // namespace porpoise::detail
