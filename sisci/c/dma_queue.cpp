#include "sisci/c/dma_queue.hpp"

#include <thread>

namespace porpoise::c {
namespace {

// Other threads may take the room that this one has waited for.
constexpr int kStartAttempts = 64;
// As for other callbacks.
constexpr std::chrono::seconds kCallbackLimit{2};

thread_local bool in_dma_callback = false;

Failure transfer_failure(const Error& error) {
  return recode(error, {{Errc::closed, SCI_ERR_SEGMENT_NOT_CONNECTED},
                        {Errc::peer_lost, SCI_ERR_SEGMENT_NOT_CONNECTED},
                        {Errc::cancelled, SCI_ERR_SEGMENT_NOT_CONNECTED},
                        {Errc::link_down, SCI_ERR_TRANSFER_FAILED}});
}

Failure still_posted() {
  return fail_fixed(Errc::invalid_state, "the DMA queue is POSTED; wait for it first");
}

}  // namespace

Result<> Route::check(const DmaRange& range) const {
  TRY(check_range(range.local_offset, range.size, local != nullptr ? local->size() : memory.size(),
                  "the local segment"));
  return check_range(range.remote_offset, range.size, remote->connection->segment.size(),
                     "the remote segment");
}

Result<std::shared_ptr<Queue>> Queue::create(const Node& node, AdapterNo adapter,
                                             unsigned max_entries) {
  DmaQueue queue = TRY(DmaQueue::create(node.session, {.depth = 2 * kMostRanges}));
  return std::make_shared<Queue>(std::move(queue), adapter, max_entries);
}

Result<> Queue::wind_down() {
  std::ignore = wait(kForever);
  await_callbacks();
  return {};
}

void Queue::await_callbacks() {
  const auto deadline = Timeout::Clock::now() + kCallbackLimit;
  while (callbacks_due_ != 0 && !in_dma_callback && Timeout::Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

Result<> Queue::start(const Route& route, DmaQueue::Ranges ranges, const DmaCallback& callback) {
  if (is_gathering_.load(std::memory_order_relaxed)) [[unlikely]] {
    return fail_fixed(Errc::invalid_state, "the DMA queue holds ranges; call SCIPostDMAQueue()");
  }
  route.remote->dma_users.note(token);
  if (route.local != nullptr) {
    route.local->dma_users.note(token);
  }
  Result<> started = submit(route, ranges, callback);
  if (!started) [[unlikely]] {
    return start_after(std::move(started.error()), route, ranges, callback);
  }
  return {};
}

Result<> Queue::submit(const Route& route, DmaQueue::Ranges ranges, const DmaCallback& callback) {
  const RemoteSegment& remote = route.remote->connection->segment;
  if (route.local != nullptr && route.local->plain) {
    const LocalSegment& local = *route.local->plain;
    return route.reads ? queue_.pull(local, remote, ranges, callback)
                       : queue_.push(local, remote, ranges, callback);
  }
  const Bytes memory = route.local != nullptr ? route.local->group_memory->bytes() : route.memory;
  return route.reads ? queue_.pull(memory, remote, ranges, callback)
                     : queue_.push(memory, remote, ranges, callback);
}

Result<> Queue::start_after(Error obstacle, const Route& route, DmaQueue::Ranges ranges,
                            const DmaCallback& callback) {
  // A full queue, and one that has failed or been aborted, both take transfers after a wait.
  for (int attempt = 0; attempt < kStartAttempts && (obstacle.code() == Errc::limit_reached ||
                                                     obstacle.code() == Errc::invalid_state);
       ++attempt) {
    const bool was_seen = failure_was_seen_;
    if (Result<> earlier = wait(kForever); !earlier && !was_seen) {
      return earlier;
    }
    const Result<> started = submit(route, ranges, callback);
    if (started) {
      return {};
    }
    obstacle = started.error();
  }
  return transfer_failure(obstacle);
}

DmaCallback Queue::adapt(sci_cb_dma_t callback, void* arg) {
  ++callbacks_due_;
  // Due until its last copy is gone, whether it has run or its transfer was refused.
  const std::shared_ptr<Queue> due(this, [self = shared_from_this()](Queue* queue) mutable {
    --queue->callbacks_due_;
    self.reset();
  });
  return
      [due, callback, arg](const Result<>& outcome) { due->run_callback(callback, arg, outcome); };
}

void Queue::run_callback(sci_cb_dma_t callback, void* arg, const Result<>& outcome) {
  sci_error_t status = SCI_ERR_OK;
  if (!outcome) {
    status =
        outcome.error().code() == Errc::cancelled ? SCI_ERR_CANCELLED : SCI_ERR_TRANSFER_FAILED;
    state();  // Which notes that the program has heard of the failure.
  }
  in_dma_callback = true;  // This thread runs nothing else.
  callback(arg, handle(), status);
}

Result<> Queue::wait(Timeout timeout) {
  // Beforehand, so that a thread that polls never sees IDLE in between.
  if (const DmaState now = queue_.state(); now == DmaState::busy || now == DmaState::failed) {
    state_while_idle_.store(SCI_DMAQUEUE_ERROR, std::memory_order_relaxed);
  }
  Result<> outcome = queue_.wait(timeout);
  if (outcome || outcome.error().code() == Errc::timed_out) [[likely]] {
    return outcome;
  }
  failure_was_seen_ = false;
  if (outcome.error().code() == Errc::cancelled) {
    state_while_idle_ = SCI_DMAQUEUE_ABORTED;
    return {};
  }
  state_while_idle_ = SCI_DMAQUEUE_ERROR;
  return refuse(SCI_ERR_TRANSFER_FAILED, "{}", outcome.error().message());
}

sci_dma_queue_state_t Queue::state() {
  if (is_gathering_.load(std::memory_order_relaxed)) [[unlikely]] {
    return SCI_DMAQUEUE_GATHER;
  }
  switch (queue_.state()) {
    case DmaState::busy:
      return SCI_DMAQUEUE_POSTED;
    case DmaState::done:
      return SCI_DMAQUEUE_DONE;
    case DmaState::aborted:
      return SCI_DMAQUEUE_ABORTED;
    case DmaState::failed:
      failure_was_seen_ = true;
      return SCI_DMAQUEUE_ERROR;
    default:
      return state_while_idle_;
  }
}

void Queue::abort() {
  take_gathered();
  queue_.abort();
}

Result<> Queue::reset() {
  if (is_copying()) {
    return still_posted();
  }
  take_gathered();
  state_while_idle_ = SCI_DMAQUEUE_IDLE;
  queue_.reset();
  failure_was_seen_ = false;
  return {};
}

Result<> Queue::gather(const Gathered& range, const Route& route) {
  if (is_copying()) {
    return still_posted();
  }
  if (!route.local->is_prepared(adapter_)) {
    return refuse(SCI_ERR_SEGMENT_NOT_PREPARED, "call SCIPrepareSegment() for segment {} first",
                  route.local->id);
  }
  TRY(route.check(range.range));
  const std::lock_guard lock(gathering_mutex_);
  if (gathered_.size() >= max_entries_) {
    return refuse(SCI_ERR_MAX_ENTRIES, "the DMA queue was created for {} entries", max_entries_);
  }
  gathered_.push_back(range);
  is_gathering_ = true;
  return {};
}

std::vector<Queue::Gathered> Queue::take_gathered() {
  const std::lock_guard lock(gathering_mutex_);
  is_gathering_ = false;
  return std::exchange(gathered_, {});
}

}  // namespace porpoise::c
