// Every workload. Latencies are one way unless it says otherwise.
#pragma once

#include "bench/throughput.hpp"

namespace porpoise::bench {

/// Each side stores a message in the other's segment, and reads the answer out of its own.
Workload mapped_ping_pong();
/// The same through a multicast group.
Workload multicast_ping_pong();
/// CPU copies to a mapped remote segment, which its owner does not read meanwhile.
Workload mapped_copy();

/// One transfer between segments at a time, each waited for.
Workload dma_transfer(Direction direction);

Workload interrupt_ping_pong(Waiting waiting);
Workload data_interrupt_ping_pong();

/// These three use send() and receive(), so every byte is copied into the ring and out of it.
Workload channel_ping_pong();
Workload channel_throughput();
/// One message for each period, timed from when it was due until its echo is back.
Workload paced_stream(bool real_time);

/// The time to connect to one of many segments and map it.
Workload connect_and_map();

/// Twins of the workloads above, with the SISCI C API on the measured path.
Workload sisci_ping_pong();
Workload sisci_memcpy(Direction direction);
Workload sisci_dma(Direction direction);
Workload sisci_interrupt(Waiting waiting);
Workload sisci_data_interrupt();

/// The machine's limits: the same timing with no Porpoise on the measured path. The sides share
/// what these calls create, so they must be forked from the caller; they rely on launch() to end
/// a side whose peer died.
Result<Workload> bare_cache_line_ping_pong();
Result<Workload> bare_eventfd_ping_pong();
Result<Workload> bare_socket_ping_pong();
Workload bare_memcpy();

}  // namespace porpoise::bench
