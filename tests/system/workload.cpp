#include "tests/system/workload.hpp"

#include "tests/rig/procfs.hpp"

namespace porpoise::test {
namespace {

// The segment has a block for each of stores, put and DMA.
constexpr std::size_t kSegmentSize = 3 * kBlock;

}  // namespace

Offerings::Offerings(const Session& session)
    : segment(offer(session, kSegmentSize)),
      interrupt(ok(Interrupt::create(session, kInterrupt))),
      data_interrupt(ok(DataInterrupt::create(session, kInterrupt))),
      listener(ok(Listener::create(session, kPort))),
      group(ok(RemoteSegment::join_group(session, kGroup, kBlock, {.home = session.node()}))) {}

Remote<Offerings> Offerings::on(const Remote<Session>& session) {
  return session.make([](const Session& own) { return Offerings(own); });
}

Uses::Uses(const Session& session, NodeId node, Timeout wait)
    : segment(ok(RemoteSegment::connect(session, node, kSegment, {.wait = wait}))),
      mapping(ok(segment.map())),
      interrupt(ok(RemoteInterrupt::connect(session, node, kInterrupt, {.wait = wait}))),
      data_interrupt(ok(RemoteDataInterrupt::connect(session, node, kInterrupt, {.wait = wait}))),
      channel(ok(Channel::connect(session, node, kPort, {.wait = wait, .max_message = 4 * kKiB}))),
      group(ok(RemoteSegment::join_group(session, kGroup, kBlock, {.home = node}))),
      queue(ok(DmaQueue::create(session, {.inline_limit = 0}))) {}

void Uses::exercise(std::uint64_t seed) {
  fill(mapping.bytes().first(kBlock), seed);
  ok(segment.put(kBlock, pattern(kBlock, seed, kBlock)));
  const Buffer last = pattern(kBlock, seed, 2 * kBlock);
  ok(queue.push(last, segment, 2 * kBlock));
  ok(queue.wait(kPatience));
  ok(group.put(0, pattern(kBlock, seed)));
  ok(channel.send(pattern(100, seed), kPatience));
  EXPECT_EQ(ok(data_interrupt.trigger(pattern(100, seed))), Push::done);
  ok(interrupt.trigger());
}

Channel expect_exercised(Offerings& offerings, std::uint64_t seed) {
  EXPECT_EQ(ok(offerings.interrupt.wait(kPatience)), 1U);
  EXPECT_TRUE(has_pattern(ok(offerings.segment.map()).bytes(), seed));
  EXPECT_TRUE(has_pattern(contents(offerings.group), seed));
  Buffer data(100);
  ok(offerings.data_interrupt.wait(data, kPatience));
  EXPECT_TRUE(has_pattern(data, seed));
  auto channel = ok(offerings.listener.accept(kPatience));
  EXPECT_TRUE(same_bytes(ok(receive(channel)), pattern(100, seed)));
  return channel;
}

Remote<Channel> expect_exercised(const Remote<Offerings>& offerings, std::uint64_t seed) {
  return offerings.make(
      [](Offerings& own, std::uint64_t given) { return expect_exercised(own, given); }, seed);
}

void expect_no_leak(const Cluster& cluster, const std::vector<pid_t>& survivors,
                    const std::function<void()>& accident) {
  const auto all_is_back = [&] {
    const NodeStatus near = cluster.status(kNear);
    const NodeStatus far = cluster.status(kFar);
    return near.memory_bytes + far.memory_bytes + near.segments + far.segments == 0;
  };
  accident();
  ASSERT_TRUE(eventually(all_is_back));
  std::map<pid_t, std::size_t> baseline;
  for (const pid_t process : survivors) {
    baseline[process] = descriptor_count(process);
  }
  // Enough for a leak of one descriptor to outgrow any that the baseline caught on their way out.
  for (int round = 0; round < 4; ++round) {
    accident();
  }
  EXPECT_TRUE(eventually(all_is_back));
  for (const pid_t process : survivors) {
    EXPECT_TRUE(eventually([&] { return descriptor_count(process) <= baseline[process]; }))
        << status_field(process, "Name") << " went from " << baseline[process] << " descriptors to "
        << descriptor_count(process);
  }
}

}  // namespace porpoise::test
