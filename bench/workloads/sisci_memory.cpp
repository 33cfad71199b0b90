// The C API's twins of the workloads in mapped.cpp and dma.cpp.
#include "bench/mapped_link.hpp"
#include "bench/ping_pong.hpp"
#include "bench/throughput.hpp"
#include "bench/workloads/sisci_segments.hpp"
#include "bench/workloads/workloads.hpp"

namespace porpoise::bench {
namespace {

class SisciOutbox {
 public:
  SisciOutbox(const sci::RemoteMemory& memory, std::size_t size)
      : data_(memory.data), sequence_(memory.sequence), has_body_(size > Payload::kHeadSize) {}

  [[nodiscard]] std::byte* data() const { return data_; }

  void publish(std::size_t offset, std::uint64_t word) const {
    if (has_body_) {
      SCIFlush(sequence_, sci::kNoFlags);  // The body must land before the word.
    }
    *reinterpret_cast<volatile std::uint64_t*>(data_ + offset) = word;
    SCIFlush(sequence_, sci::kNoFlags);
  }

 private:
  std::byte* data_;
  sci_sequence_t sequence_;
  bool has_body_;
};

Result<Figures> run_sisci_ping_pong(Side& side) {
  const auto segments = TRY(sci::Segments::open(side));
  const auto remote = TRY(sci::RemoteMemory::map(segments));
  const SisciOutbox outbox(remote, side.parameters().size);
  return ping_pong(side, MappedLink(side, segments.local_memory, outbox));
}

Result<Figures> run_sisci_memcpy(Direction direction, Side& side) {
  const auto segments = TRY(sci::Segments::open(side));
  const Bytes local = segments.local_memory;
  const auto ends = TransferEnds::of(side, direction, local);
  if (!side.leads()) {
    return measure_transfers(side, ends, {});
  }
  const auto remote = TRY(sci::RemoteMemory::map(segments));
  const unsigned flags = direction == Direction::push ? sci::kNoFlags : SCI_FLAG_BLOCK_READ;
  return measure_transfers(side, ends, [&](std::uint64_t times) -> Result<> {
    for (; times > 0; --times) {
      TRY(SCI_CALL(SCIMemCpy, remote.sequence, local.data(), remote.handle.get(), 0, local.size(),
                   flags));
    }
    SCIStoreBarrier(remote.sequence, sci::kNoFlags);
    return {};
  });
}

Result<Figures> run_sisci_dma(Direction direction, Side& side) {
  const auto segments = TRY(sci::Segments::open(side));
  const auto ends = TransferEnds::of(side, direction, segments.local_memory);
  if (!side.leads()) {
    return measure_transfers(side, ends, {});
  }
  const unsigned adapter = number(side.parameters().adapter);
  sci_dma_queue_t queue = nullptr;
  TRY(SCI_CALL(SCICreateDMAQueue, segments.descriptor.get(), &queue, adapter, 1, sci::kNoFlags));
  const unsigned flags = direction == Direction::push ? sci::kNoFlags : SCI_FLAG_DMA_READ;
  return measure_transfers(side, ends, [&](std::uint64_t times) -> Result<> {
    for (; times > 0; --times) {
      TRY(SCI_CALL(SCIStartDmaTransfer, queue, segments.local, segments.remote, 0,
                   segments.local_memory.size(), 0, nullptr, nullptr, flags));
      TRY(SCI_CALL(SCIWaitForDMAQueue, queue, SCI_INFINITE_TIMEOUT, sci::kNoFlags));
    }
    return {};
  });
}

}  // namespace

Workload sisci_ping_pong() { return {.run = run_sisci_ping_pong, .uses_c_api = true}; }

Workload sisci_memcpy(Direction direction) {
  return {.run = std::bind_front(run_sisci_memcpy, direction), .uses_c_api = true};
}

Workload sisci_dma(Direction direction) {
  return {.run = std::bind_front(run_sisci_dma, direction),
          .follower_sleeps = true,
          .uses_c_api = true};
}

}  // namespace porpoise::bench
