#include "sisci/c/dma_channel.hpp"

#include <cstring>

#include "sisci/c/dma_queue.hpp"

namespace porpoise::c {
namespace {

template <class T>
void check_handles(const Call& call, sci_dma_channel_t channel, typename T::Handle other) {
  call.run_whole([&]() -> Result<> {
    TRY(find<DmaChannel>(channel));
    TRY(find<T>(other));
    return {};
  });
}

}  // namespace
}  // namespace porpoise::c

using namespace porpoise;
using namespace porpoise::c;

void SCIRequestDMAChannel(sci_desc_t sd, sci_dma_channel_t* channel, unsigned adapter,
                          sci_dma_type_t type, unsigned id, unsigned flags, sci_error_t* error) {
  int kind = 0;
  std::memcpy(&kind, &type, sizeof kind);  // C lets an enum hold any int.
  Call(flags, SCI_FLAG_DMA_CHANNEL_SHARED, error).run_whole([&]() -> Result<> {
    const auto descriptor = TRY(find<Descriptor>(sd));
    TRY(require_pointers(channel));
    TRY(descriptor->node->adapter(adapter));
    if (kind < SCI_DMA_TYPE_DONTCARE || kind > SCI_DMA_TYPE_TRANSPARENT) {
      return fail(Errc::invalid_argument, "{} is no SCI_DMA_TYPE", kind);
    }
    if (id >= kDmaChannels && id != SCI_DMA_CHANNEL_ID_DONTCARE) {
      return fail(Errc::out_of_range, "there is no DMA channel {}; there are {}", id, kDmaChannels);
    }
    *channel = TRY(add(std::make_shared<DmaChannel>(), descriptor->token));
    return {};
  });
}

void SCIReturnDMAChannel(sci_dma_channel_t channel, sci_error_t* error) {
  Call(0, 0, error).run_whole([&] { return release<DmaChannel>(channel); });
}

void SCIAssignDMAChannel(sci_dma_channel_t channel, sci_dma_queue_t queue, unsigned flags,
                         sci_error_t* error) {
  check_handles<Queue>(Call(flags, 0, error), channel, queue);
}

void SCIPrepareLocalSegmentForDMA(sci_dma_channel_t channel, sci_local_segment_t segment,
                                  unsigned flags, sci_error_t* error) {
  check_handles<OwnSegment>(Call(flags, 0, error), channel, segment);
}

void SCIUnprepareLocalSegmentForDMA(sci_dma_channel_t channel, sci_local_segment_t segment,
                                    unsigned flags, sci_error_t* error) {
  check_handles<OwnSegment>(Call(flags, 0, error), channel, segment);
}

void SCIPrepareRemoteSegmentForDMA(sci_dma_channel_t channel, sci_remote_segment_t segment,
                                   unsigned flags, sci_error_t* error) {
  check_handles<FarSegment>(Call(flags, 0, error), channel, segment);
}

void SCIUnprepareRemoteSegmentForDMA(sci_dma_channel_t channel, sci_remote_segment_t segment,
                                     unsigned flags, sci_error_t* error) {
  check_handles<FarSegment>(Call(flags, 0, error), channel, segment);
}
