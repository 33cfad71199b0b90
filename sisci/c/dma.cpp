// The functions on DMA queues.
#include "sisci/c/dma_queue.hpp"

namespace porpoise::c {
namespace {

constexpr unsigned kEngineFlags =
    SCI_FLAG_DMA_ADAPTER | SCI_FLAG_DMA_GLOBAL | SCI_FLAG_DMA_SYSDMA | SCI_FLAG_DMA_USER_MEM;
constexpr unsigned kStartFlags = kEngineFlags | SCI_FLAG_DMA_READ | SCI_FLAG_DMA_WAIT |
                                 SCI_FLAG_USE_CALLBACK | SCI_FLAG_BROADCAST;

/// How the program wants to hear of a transfer's end.
struct Ending {
  sci_cb_dma_t callback;
  void* arg;
  unsigned flags;
};

/// Starts the last part of a transfer.
[[gnu::always_inline]] inline Result<> finish(Queue& queue, const Route& route,
                                              DmaQueue::Ranges ranges, const Ending& ending) {
  TRY(queue.start(route, ranges,
                  wants_callback(ending.flags, ending.callback)
                      ? queue.adapt(ending.callback, ending.arg)
                      : DmaCallback()));
  return has(ending.flags, SCI_FLAG_DMA_WAIT) ? queue.wait(kForever) : Result<>();
}

template <class Use>
[[gnu::always_inline]] inline Result<> with_route(sci_local_segment_t local,
                                                  sci_remote_segment_t remote, bool reads,
                                                  Use use) {
  return with<OwnSegment>(local, [&](OwnSegment& own) {
    return with<FarSegment>(remote, [&](FarSegment& far) {
      return use(Route{.local = &own, .remote = &far, .reads = reads});
    });
  });
}

DmaRange range_of(const dis_dma_vec_t& entry) {
  return {
      .local_offset = entry.local_offset, .remote_offset = entry.remote_offset, .size = entry.size};
}

Result<> start_vector(Queue& queue, const Route& route, std::span<const dis_dma_vec_t> entries,
                      const Ending& ending) {
  // All of it, so that a bad range fails the call before any part has started.
  for (const dis_dma_vec_t& entry : entries) {
    TRY(route.check(range_of(entry)));
  }
  std::array<DmaRange, Queue::kMostRanges> ranges;
  while (true) {
    const auto part = entries.first(std::min(entries.size(), ranges.size()));
    std::transform(part.begin(), part.end(), ranges.begin(), range_of);
    entries = entries.subspan(part.size());
    if (entries.empty()) {
      // An empty vector is one empty range.
      return finish(queue, route, {ranges.data(), std::max<std::size_t>(part.size(), 1)}, ending);
    }
    TRY(queue.start(route, ranges, {}));
  }
}

Result<> post_gathered(Queue& queue, const Ending& ending) {
  const std::vector<Queue::Gathered> all = queue.take_gathered();
  if (all.empty()) {
    return fail(Errc::invalid_state, "call SCIEnqueueDMATransfer() first");
  }
  for (const Queue::Gathered& each : all) {
    TRY(with_route(each.local, each.remote, each.reads, [&](const Route& route) {
      return finish(queue, route, {&each.range, 1}, &each == &all.back() ? ending : Ending{});
    }));
  }
  if (has(ending.flags, SCI_FLAG_DMA_RESET)) {
    TRY(queue.wait(kForever));
    return queue.reset();
  }
  return {};
}

}  // namespace
}  // namespace porpoise::c

using namespace porpoise;
using namespace porpoise::c;

void SCICreateDMAQueue(sci_desc_t sd, sci_dma_queue_t* queue, unsigned adapter,
                       unsigned max_entries, unsigned flags, sci_error_t* error) {
  Call(flags, kEngineFlags, error).run_whole([&]() -> Result<> {
    const auto descriptor = TRY(find<Descriptor>(sd));
    TRY(require_pointers(queue));
    const AdapterNo through = TRY(descriptor->node->adapter(adapter));
    *queue =
        TRY(add(TRY(Queue::create(*descriptor->node, through, max_entries)), descriptor->token));
    return {};
  });
}

void SCIRemoveDMAQueue(sci_dma_queue_t queue, unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run_whole([&] { return release<Queue>(queue); });
}

void SCIStartDmaTransfer(sci_dma_queue_t queue, sci_local_segment_t local,
                         sci_remote_segment_t remote, size_t local_offset, size_t size,
                         size_t remote_offset, sci_cb_dma_t callback, void* callback_arg,
                         unsigned flags, sci_error_t* error) {
  const DmaRange range{.local_offset = local_offset, .remote_offset = remote_offset, .size = size};
  Call(flags, kStartFlags, error).run([&] {
    return with<Queue>(queue, [&](Queue& own) {
      return with_route(local, remote, has(flags, SCI_FLAG_DMA_READ), [&](const Route& route) {
        return finish(own, route, {&range, 1}, {callback, callback_arg, flags});
      });
    });
  });
}

void SCIStartDmaTransferVec(sci_dma_queue_t queue, sci_local_segment_t local,
                            sci_remote_segment_t remote, size_t length, dis_dma_vec_t* vector,
                            sci_cb_dma_t callback, void* callback_arg, unsigned flags,
                            sci_error_t* error) {
  Call(flags, kStartFlags, error).run([&]() -> Result<> {
    TRY(length != 0 ? require_pointers(vector) : Result<>());
    return with<Queue>(queue, [&](Queue& own) {
      return with_route(local, remote, has(flags, SCI_FLAG_DMA_READ), [&](const Route& route) {
        return start_vector(own, route, {vector, length}, {callback, callback_arg, flags});
      });
    });
  });
}

void SCIStartDmaTransferMem(sci_dma_queue_t queue, void* memory, sci_remote_segment_t remote,
                            size_t size, size_t remote_offset, sci_cb_dma_t callback,
                            void* callback_arg, unsigned flags, sci_error_t* error) {
  const DmaRange range{.remote_offset = remote_offset, .size = size};
  Call(flags, kStartFlags, error).run([&]() -> Result<> {
    TRY(require_pointers(memory));
    return with<Queue>(queue, [&](Queue& own) {
      return with<FarSegment>(remote, [&](FarSegment& far) {
        const Route route{.memory = {static_cast<std::byte*>(memory), size},
                          .remote = &far,
                          .reads = has(flags, SCI_FLAG_DMA_READ)};
        return finish(own, route, {&range, 1}, {callback, callback_arg, flags});
      });
    });
  });
}

sci_dma_queue_state_t SCIWaitForDMAQueue(sci_dma_queue_t queue, unsigned timeout, unsigned flags,
                                         sci_error_t* error) {
  sci_dma_queue_state_t state = SCI_DMAQUEUE_ERROR;
  Call(flags, 0, error).run([&] {
    return with<Queue>(queue, [&](Queue& own) -> Result<> {
      Result<> outcome = own.wait(timeout_of(timeout));
      state = outcome || outcome.error().code() == Errc::timed_out ? own.state() : state;
      if (state == SCI_DMAQUEUE_GATHER) [[unlikely]] {
        return fail_fixed(Errc::invalid_state, "call SCIPostDMAQueue() first");
      }
      if (state == SCI_DMAQUEUE_ERROR && outcome) [[unlikely]] {
        return refuse(SCI_ERR_TRANSFER_FAILED, "the queue's last transfer failed");
      }
      return outcome;
    });
  });
  return state;
}

sci_dma_queue_state_t SCIDMAQueueState(sci_dma_queue_t queue) {
  return read_or<Queue>(queue, SCI_DMAQUEUE_ERROR, [](Queue& own) { return own.state(); });
}

void SCIAbortDMAQueue(sci_dma_queue_t queue, unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run_whole([&]() -> Result<> {
    TRY(find<Queue>(queue))->abort();
    return {};
  });
}

sci_dma_queue_state_t SCIEnqueueDMATransfer(sci_dma_queue_t queue, sci_local_segment_t local,
                                            sci_remote_segment_t remote, size_t local_offset,
                                            size_t remote_offset, size_t size, unsigned flags,
                                            sci_error_t* error) {
  constexpr unsigned kSteps = SCI_FLAG_DMA_POST | SCI_FLAG_DMA_WAIT | SCI_FLAG_DMA_RESET;
  const Queue::Gathered range{
      local, remote, {local_offset, remote_offset, size}, has(flags, SCI_FLAG_DMA_READ)};
  Call(flags, SCI_FLAG_DMA_READ | kSteps, error).run([&] {
    return with<Queue>(queue, [&](Queue& own) -> Result<> {
      TRY(with_route(local, remote, range.reads,
                     [&](const Route& route) { return own.gather(range, route); }));
      return has(flags, kSteps) ? post_gathered(own, {nullptr, nullptr, flags}) : Result<>();
    });
  });
  return SCIDMAQueueState(queue);
}

void SCIPostDMAQueue(sci_dma_queue_t queue, sci_cb_dma_t callback, void* callback_arg,
                     unsigned flags, sci_error_t* error) {
  Call(flags, SCI_FLAG_USE_CALLBACK | SCI_FLAG_DMA_WAIT | SCI_FLAG_DMA_RESET, error).run([&] {
    return with<Queue>(queue, [&](Queue& own) {
      return post_gathered(own, {callback, callback_arg, flags});
    });
  });
}

void SCIResetDMAQueue(sci_dma_queue_t queue, unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run_whole([&]() -> Result<> { return TRY(find<Queue>(queue))->reset(); });
}
