// Workloads of plain loads and stores through mappings.
#include "bench/ping_pong.hpp"
#include "bench/segment_pair.hpp"
#include "bench/throughput.hpp"
#include "bench/word_watcher.hpp"
#include "bench/workloads/workloads.hpp"

namespace porpoise::bench {
namespace {

constexpr std::size_t kHead = Payload::kHeadSize;

// The head of a message is stored last, so it doubles as the flag that the message is complete.
class MappedLink {
 public:
  MappedLink(Side& side, Mapping inbox, Mapping outbox)
      : inbox_(std::move(inbox)),
        outbox_(std::move(outbox)),
        message_(side.parameters().size),
        watcher_(side) {}

  Result<> send(const Payload& payload, std::uint64_t serial) {
    if (const Bytes message = message_.bytes(); message.size() > kHead) {
      payload.write(message, serial);
      copy_bytes(outbox_.data() + kHead, &message[kHead], message.size() - kHead);
    }
    outbox_.publish(0, payload.head(serial));
    return {};
  }

  Result<> receive(const Payload& payload, std::uint64_t serial) {
    const std::uint64_t head = TRY(watcher_.next([this] { return inbox_.load(0); }));
    const Bytes message = message_.bytes();
    if (message.size() == kHead) {
      return payload.check(std::as_bytes(std::span(&head, 1)), serial);
    }
    copy_bytes(message.data(), inbox_.data(), message.size());
    return payload.check(message, serial);
  }

 private:
  Mapping inbox_;
  Mapping outbox_;
  Buffer message_;
  WordWatcher watcher_;
};

Result<Figures> run_segment_ping_pong(Side& side) {
  auto segments = TRY(SegmentPair::open(side));
  auto outbox = TRY(segments.remote.map({.prefault = true}));
  return ping_pong(side, MappedLink(side, std::move(segments.local_memory), std::move(outbox)));
}

Result<Figures> run_multicast_ping_pong(Side& side) {
  constexpr std::size_t kPage = 4096;
  const Parameters& parameters = side.parameters();
  const std::size_t half = (parameters.size + kPage - 1) / kPage * kPage;
  // The port is unique to this run, so its number also keeps groups of other runs apart.
  const auto group = TRY(RemoteSegment::join_group(side.session(), GroupId{number(parameters.port)},
                                                   2 * half, {.adapter = parameters.adapter}));
  auto inbox = TRY(group.map({.offset = side.leads() ? 0 : half, .size = half, .prefault = true}));
  auto outbox = TRY(group.map({.offset = side.leads() ? half : 0, .size = half, .prefault = true}));
  return ping_pong(side, MappedLink(side, std::move(inbox), std::move(outbox)));
}

Result<Figures> run_copy(Side& side) {
  const auto segments = TRY(SegmentPair::open(side));
  const Bytes local = segments.local_memory.bytes();
  if (!side.leads()) {
    return measure_transfers(side, {.destination = local}, {});
  }
  const auto remote = TRY(segments.remote.map({.prefault = true}));
  return measure_transfers(side, {.source = local}, [&](std::uint64_t times) -> Result<> {
    for (; times > 0; --times) {
      copy_bytes(remote.data(), local.data(), local.size());
      remote.flush();
    }
    remote.store_barrier();
    return {};
  });
}

}  // namespace

Workload mapped_ping_pong() { return {.run = run_segment_ping_pong}; }
Workload multicast_ping_pong() { return {.run = run_multicast_ping_pong}; }
Workload mapped_copy() { return {.run = run_copy}; }

}  // namespace porpoise::bench
