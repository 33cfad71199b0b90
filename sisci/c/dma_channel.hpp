// DMA channels. A queue needs none, so a channel is only a handle.
#pragma once

#include "sisci/c/handle_table.hpp"

namespace porpoise::c {

constexpr unsigned kDmaChannels = 8;

struct DmaChannel final : ObjectOf<Kind::dma_channel, sci_dma_channel_t> {};

}  // namespace porpoise::c
