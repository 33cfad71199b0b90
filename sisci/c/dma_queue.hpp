// What stands behind the handle of a DMA queue: SISCI's states, on a DmaQueue.
#pragma once

#include <porpoise/dma.hpp>

#include "sisci/c/segment.hpp"

namespace porpoise::c {

/// The two ends of a transfer, and its direction.
struct Route {
  OwnSegment* local = nullptr;
  Bytes memory{};  ///< If there is no local segment.
  FarSegment* remote = nullptr;
  bool reads = false;

  [[nodiscard]] Result<> check(const DmaRange& range) const;
};

class Queue final : public ObjectOf<Kind::dma_queue, sci_dma_queue_t>,
                    public std::enable_shared_from_this<Queue> {
 public:
  /// The most ranges that start() takes at once.
  static constexpr std::size_t kMostRanges = DIS_DMA_MAX_VECLEN;

  /// A range that waits for SCIPostDMAQueue().
  struct Gathered {
    sci_local_segment_t local = nullptr;
    sci_remote_segment_t remote = nullptr;
    DmaRange range{};
    bool reads = false;
  };

  static Result<std::shared_ptr<Queue>> create(const Node& node, AdapterNo adapter,
                                               unsigned max_entries);
  Queue(DmaQueue queue, AdapterNo adapter, unsigned max_entries)
      : queue_(std::move(queue)), adapter_(adapter), max_entries_(max_entries) {}

  Result<> wind_down() override;
  void close() override { queue_.abort(); }

  /// Waits for room if need be.
  Result<> start(const Route& route, DmaQueue::Ranges ranges, const DmaCallback& callback);
  /// What start() takes for the program's callback.
  DmaCallback adapt(sci_cb_dma_t callback, void* arg);

  /// A transfer that failed gives TRANSFER_FAILED, and an abort succeeds.
  Result<> wait(Timeout timeout);
  sci_dma_queue_state_t state();
  [[nodiscard]] bool is_copying() const { return queue_.state() == DmaState::busy; }
  void abort();
  Result<> reset();

  Result<> gather(const Gathered& range, const Route& route);
  std::vector<Gathered> take_gathered();

 private:
  Result<> submit(const Route& route, DmaQueue::Ranges ranges, const DmaCallback& callback);
  Result<> start_after(Error obstacle, const Route& route, DmaQueue::Ranges ranges,
                       const DmaCallback& callback);
  void run_callback(sci_cb_dma_t callback, void* arg, const Result<>& outcome);
  void await_callbacks();

  DmaQueue queue_;
  const AdapterNo adapter_;
  const unsigned max_entries_;
  // A DmaQueue turns idle once it has reported a failure, where SISCI's keeps its state.
  std::atomic<sci_dma_queue_state_t> state_while_idle_ = SCI_DMAQUEUE_IDLE;
  std::atomic<bool> failure_was_seen_ = false;
  std::atomic<unsigned> callbacks_due_ = 0;

  std::mutex gathering_mutex_;
  std::vector<Gathered> gathered_;
  std::atomic<bool> is_gathering_ = false;
};

}  // namespace porpoise::c
