#include "bench/catalog.hpp"

#include <porpoise/interrupt.hpp>

#include "bench/workloads/workloads.hpp"

namespace porpoise::bench {
namespace {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;
constexpr std::size_t kMaxSegment = 4096 * kMiB;
constexpr std::size_t kMaxMessage = 256 * kMiB;

template <class Factory, class... Arguments>
auto from(Factory factory, Arguments... arguments) {
  return [=](const Parameters&) -> Result<Workload> { return factory(arguments...); };
}

std::vector<Test> make_catalog() {
  const std::vector<std::size_t> small = {8, 64, 512, 4 * kKiB, 64 * kKiB};
  const std::vector<std::size_t> wide = {8, 64, 4 * kKiB, 64 * kKiB, kMiB};
  const std::vector<std::size_t> bulk = {4 * kKiB, 64 * kKiB, kMiB, 16 * kMiB};
  // clang-format off
  return {
    {"latency", "segment", "ping-pong through mapped segments",
     from(mapped_ping_pong), small, {8}, kMaxSegment},
    {"latency", "multicast", "ping-pong through a multicast group",
     from(multicast_ping_pong), {8}, {8}, kMaxSegment},
    {"bandwidth", "copy", "CPU copies to a mapped remote segment",
     from(mapped_copy), bulk, {kMiB}, kMaxSegment},
    {"interrupt", "spinning", "to a waiter that spins, in a real-time session",
     from(interrupt_ping_pong, Waiting::spinning)},
    {"interrupt", "sleeping", "to a waiter that never spins",
     from(interrupt_ping_pong, Waiting::sleeping)},
    {"interrupt", "data", "with a message, to a waiter that spins briefly",
     from(data_interrupt_ping_pong), {8, 64, kKiB}, {64}, DataInterrupt::kMaxSize},
    {kDmaKind, "push", "to a remote segment, one transfer at a time",
     from(dma_transfer, Direction::push), bulk, {kMiB}, kMaxSegment},
    {kDmaKind, "pull", "from a remote segment, one transfer at a time",
     from(dma_transfer, Direction::pull), bulk, {kMiB}, kMaxSegment},
    {"channel", "latency", "ping-pong with send() and receive()",
     from(channel_ping_pong), small, {8}, kMaxMessage},
    {"channel", "throughput", "message rate and bandwidth, in one direction",
     from(channel_throughput), wide, {8, kMiB}, kMaxMessage},
    {kStreamKind, "paced", "a message each period, timed from when it is due to its echo",
     [](const Parameters& given) { return paced_stream(given.real_time); }, {64}, {64}, kMaxMessage},
    {kConnectKind, "map", "connect to one of many segments, and map it",
     from(connect_and_map), {4 * kKiB}, {4 * kKiB}, kMaxSegment},
    {kSisciKind, "ping-pong", "C API: plain stores and SCIFlush through mapped segments",
     from(sisci_ping_pong), small, {8}, kMaxSegment},
    {kSisciKind, "memcpy", "C API: SCIMemCpy to a remote segment",
     from(sisci_memcpy, Direction::push), bulk, {kMiB}, kMaxSegment},
    {kSisciKind, "memcpy-pull", "C API: SCIMemCpy from a remote segment",
     from(sisci_memcpy, Direction::pull), bulk, {kMiB}, kMaxSegment},
    {kSisciKind, "dma-push", "C API: DMA to a remote segment",
     from(sisci_dma, Direction::push), bulk, {kMiB}, kMaxSegment},
    {kSisciKind, "dma-pull", "C API: DMA from a remote segment",
     from(sisci_dma, Direction::pull), bulk, {kMiB}, kMaxSegment},
    {kSisciKind, "spinning", "C API: an interrupt to a waiter that spins",
     from(sisci_interrupt, Waiting::spinning)},
    {kSisciKind, "sleeping", "C API: an interrupt to a waiter that never spins",
     from(sisci_interrupt, Waiting::sleeping)},
    {kSisciKind, "data", "C API: a data interrupt to a waiter that spins briefly",
     from(sisci_data_interrupt), {8, 64, kKiB}, {64}, DataInterrupt::kMaxSize},
    {kLimitsKind, "cache-line", "without Porpoise: ping-pong on two cache lines",
     from(bare_cache_line_ping_pong)},
    {kLimitsKind, "eventfd", "without Porpoise: waking a blocking read",
     from(bare_eventfd_ping_pong)},
    {kLimitsKind, "socket", "without Porpoise: ping-pong on a Unix socket",
     from(bare_socket_ping_pong)},
    {kLimitsKind, "memcpy", "without Porpoise: copies within one process",
     from(bare_memcpy), bulk, {kMiB}, kMaxSegment},
  };
  // clang-format on
}

}  // namespace

bool Test::uses_dma() const { return kind == kDmaKind || name.starts_with(kDmaKind); }

const std::vector<Test>& catalog() {
  static const std::vector<Test> kTests = make_catalog();
  return kTests;
}

}  // namespace porpoise::bench
