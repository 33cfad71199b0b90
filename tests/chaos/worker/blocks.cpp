// Blocks that go into a new segment by stores or by DMA. Its owner checks each that is said to have
// arrived, and that nothing else has changed.
#include <fmt/core.h>

#include "tests/chaos/worker/exchange.hpp"
#include "tests/rig/pattern.hpp"

namespace porpoise::chaos {
namespace {

constexpr std::size_t kLargestSegment = test::kMiB;
constexpr std::size_t kMostBlocks = 64;

struct Block {
  Block(Dice& plan, std::size_t segment_size)
      : size(plan.size(segment_size)),
        offset(plan.below(segment_size - size + 1)),
        seed(plan.word()) {}

  std::size_t size;
  std::size_t offset;
  std::uint64_t seed;
};

RemoteSegment connect_to_segment(Exchange& exchange) {
  const auto id = static_cast<SegmentId>(exchange.hear());
  return exchange.set_up(RemoteSegment::connect(exchange.session, exchange.channel.peer(), id,
                                                {.adapter = exchange.any_adapter()}));
}

void deliver_blocks(Exchange& exchange, const RemoteSegment& segment,
                    const std::function<void(const Block&, ConstBytes)>& deliver) {
  if (segment.size() != exchange.plan.size(kLargestSegment)) {
    wrong(fmt::format("size of a segment: {} bytes", segment.size()));
  }
  for (std::size_t left = exchange.plan.size(kMostBlocks); left > 0; --left) {
    const Block block(exchange.plan, segment.size());
    deliver(block, test::pattern(block.size, block.seed));
    exchange.tell(block.seed);
    exchange.hear();
    exchange.whim.dawdle();
  }
  exchange.finish_as_guest();
}

Result<> outcome_of(SequenceStatus status) {
  if (status == SequenceStatus::ok) {
    return {};
  }
  return tl::unexpected(Error::fixed(
      status == SequenceStatus::disconnected ? Errc::peer_lost : Errc::link_down, "a sequence"));
}

std::vector<DmaRange> in_pieces(const Block& block, Dice& dice) {
  std::vector<DmaRange> ranges;
  for (std::size_t done = 0; done < block.size; done += ranges.back().size) {
    const std::size_t left = block.size - done;
    ranges.push_back({done, block.offset + done, dice.one_in(4) ? left : dice.size(left)});
  }
  return ranges;
}

/// A queue that has failed takes nothing more until wait() has said so.
Result<> completed(DmaQueue& queue, const Result<>& queued) {
  const Result<> ended = queue.wait();
  return ended ? queued : ended;
}

}  // namespace

void store_blocks(Exchange& exchange) {
  const RemoteSegment segment = connect_to_segment(exchange);
  const auto put = [&](const Block& block, ConstBytes bytes) {
    exchange.persist([&] { return segment.put(block.offset, bytes); });
  };
  if (!exchange.session.adapters().at(static_cast<std::size_t>(segment.adapter())).can_map) {
    return deliver_blocks(exchange, segment, put);
  }
  const Mapping mapping = exchange.persist([&] { return segment.map(); });
  Sequence sequence = exchange.persist([&] { return Sequence::create(segment); });
  deliver_blocks(exchange, segment, [&](const Block& block, ConstBytes bytes) {
    if (exchange.whim.one_in(4)) {
      return put(block, bytes);
    }
    exchange.persist([&] {
      sequence.start();
      copy_bytes(mapping.data() + block.offset, bytes.data(), bytes.size());
      return outcome_of(sequence.check());
    });
  });
}

void copy_blocks(Exchange& exchange) {
  const RemoteSegment segment = connect_to_segment(exchange);
  DmaQueue queue = must(DmaQueue::create(exchange.session));
  deliver_blocks(exchange, segment, [&](const Block& block, ConstBytes bytes) {
    const std::vector<DmaRange> ranges = in_pieces(block, exchange.whim);
    exchange.persist([&] { return completed(queue, queue.push(bytes, segment, ranges)); });
    if (exchange.whim.one_in(2)) {
      test::Buffer back(block.size);
      exchange.persist([&] { return completed(queue, queue.pull(back, segment, ranges)); });
      insist_on_pattern(back, block.seed, 0, "a DMA pull");
    }
  });
}

void check_blocks(Exchange& exchange) {
  test::Buffer expected(exchange.plan.size(kLargestSegment));
  LocalSegment segment =
      exchange.set_up(LocalSegment::create(exchange.session, kAnyId, expected.size()));
  exchange.set_up(segment.export_on());
  const Mapping mapping = must(segment.map());
  exchange.tell(static_cast<std::uint64_t>(segment.id()));
  for (std::size_t left = exchange.plan.size(kMostBlocks); left > 0; --left) {
    const Block block(exchange.plan, expected.size());
    test::fill(Bytes(expected).subspan(block.offset, block.size), block.seed);
    insist_on_pattern(mapping.bytes().subspan(block.offset, block.size), exchange.hear(), 0,
                      "a segment");
    if (const auto verdict = test::same_bytes(mapping.bytes(), expected); !verdict) {
      wrong(fmt::format("bytes in a segment, beside the block: {}", verdict.message()));
    }
    exchange.tell(0);
  }
  exchange.finish_as_host();
}

}  // namespace porpoise::chaos
