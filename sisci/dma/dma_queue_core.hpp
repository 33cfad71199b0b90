// What stands behind DmaQueue: a list of copies, and the threads that work through it.
#pragma once

#include <condition_variable>
#include <porpoise/dma.hpp>

#include "sisci/segment/remote_memory.hpp"
#include "sisci/session/session_core.hpp"

namespace porpoise::detail {

/// The oldest range is cut into chunks, which the worker and any waiting threads claim and copy
/// side by side. The next range starts only when all of those are done.
class DmaQueueCore {
 public:
  using Direction = fabric::Direction;

  struct Transfer {
    Direction direction{};
    Bytes local{};
    std::shared_ptr<const void> keeps_local{};  ///< Null for the caller's plain memory.
    std::shared_ptr<const RemoteMemory> remote{};
  };

  static Result<std::shared_ptr<DmaQueueCore>> create(const SessionCore& session,
                                                      const DmaOptions& options);
  DmaQueueCore(const SessionCore& session, const DmaOptions& options);

  Result<> submit(const Transfer& transfer, DmaQueue::Ranges ranges, DmaCallback callback);
  [[nodiscard]] DmaState state() const noexcept { return state_.load(std::memory_order_acquire); }
  Result<> wait(const Timeout& timeout);
  void abort();
  void reset();
  Result<int> descriptor();
  void close();

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Job {
    Transfer transfer{};
    DmaRange range{};
    DmaCallback callback{};  // Only on a transfer's last range.
  };

  Lock lock();
  void relock(Lock& lock);
  Result<> admit(const Transfer& transfer, DmaQueue::Ranges ranges, bool has_callback);
  Result<> start_worker();
  void work();

  /// Empties the queue with the lock held, so that the worker need not hear of it.
  void copy_all();
  /// Copies one chunk with the lock released. False if there was none to claim.
  bool copy_chunk(Lock& lock);
  /// Moves on, once no chunk is being copied.
  void settle();
  void retire_oldest(const Result<>& outcome);
  void abort(Lock& lock);
  void set_state(DmaState state);

  /// Waits for the next announce(), spinning first unless `partner_cpu` is this thread's.
  void await_change(Lock& lock, os::Deadline deadline, int partner_cpu);
  void announce();

  const SessionCore::Settings settings_;
  const std::shared_ptr<Callbacks> callbacks_;
  const std::size_t inline_limit_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<std::uint64_t> changes_ = 0;
  std::atomic<DmaState> state_ = DmaState::idle;

  std::vector<Job> jobs_;  // A ring.
  std::size_t oldest_ = 0;
  std::size_t queued_ = 0;
  std::size_t claimed_ = 0;       // Bytes of the oldest job.
  std::size_t copying_ = 0;       // Chunks that threads have in hand.
  std::optional<Error> failure_;  // Until it is reported or reset.
  std::optional<Error> last_loss_;
  std::uint64_t losses_ = 0;
  os::PollableFlag finished_;
  std::shared_ptr<std::atomic<std::size_t>> callbacks_due_;
  int caller_cpu_ = -1;
  int worker_cpu_ = -1;
  bool aborting_ = false;
  bool closing_ = false;
  std::optional<os::Thread> worker_;
};

}  // namespace porpoise::detail
