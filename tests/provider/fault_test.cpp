// Peers that die, stop or talk nonsense, and links and managers that fail.
#include <random>

#include "tests/provider/station.hpp"

namespace porpoise::test {
namespace {

using provider::Header;
using provider::Kind;

struct FiFaults : Provider {
  FiFaults() : Provider({.fabrics = 2}) {}
  Station near{kNear};
};

void greet(const Remote<Station>& far, Station& near) {
  near.receive({}, 1);
  const auto greeting = far.start([](Station& own) {
    own.send({}, 1);
    own.next();
  });
  must_work(-near.next().err);
  greeting.get();
}

TEST_F(FiFaults, AKilledPeerFailsAllThatDependsOnItAndNothingElse) {
  const Remote<Station> far = start_station(near);
  greet(far, near);
  far.call([](Station& own) {
    static const Buffer kOffered(kMiB);
    own.send(pattern(8, 1), 2);
    own.send(kOffered, 3);
    own.send(kOffered, 4);
  });
  Buffer buffer(kMiB);
  near.receive(buffer, 3, id(1));
  near.receive({}, 9, id(2), 0, 0);
  near.receive({}, 9, id(99));
  near.send(buffer, 1, id(3));
  must_work(fi_read(near.ep.get(), buffer.data(), 8, nullptr, 0, 0, 1, id(4)));
  must_work(fi_write(near.ep.get(), buffer.data(), kMiB, nullptr, 0, 0, 1, id(5)));
  near.send({}, 1, id(6));
  far.peer().kill();
  std::set<std::uintptr_t> failed;
  const auto await_failures = [&](int count) {
    while (count-- != 0) {
      const Done done = near.next();
      EXPECT_EQ(done.err, FI_ECONNRESET);
      EXPECT_TRUE(mentions(done.reason, {"porpoise://8:", "died"}));
      failed.insert(done.id());
    }
  };
  await_failures(6);
  near.send({}, 1, id(7));
  near.receive({}, 9, id(8), 0, 0);
  near.receive(buffer, 4, id(9));
  must_work(near.receive_with(FI_PEEK, 9, id(10), {}, 0));
  await_failures(4);
  EXPECT_EQ(failed, (std::set<std::uintptr_t>{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}));
  EXPECT_EQ(fi_tinject(near.ep.get(), nullptr, 0, 0, 1), -FI_EAGAIN);
  EXPECT_EQ(fi_tinject(near.ep.get(), nullptr, 0, 0, 1), -FI_ECONNRESET);

  near.receive(buffer, 2, nullptr, 0, 0);
  EXPECT_EQ(near.next().len, 8U) << "what it had sent is still delivered";
  near.send({}, 9, nullptr, near.learn(near.name()));
  EXPECT_EQ(near.next().id() + near.next().id(), 99U);
}

TEST_F(FiFaults, APeerThatDiedBeforeItWasUsedEndsASleep) {
  start_station(near).peer().kill();
  near.receive({}, 1, id(1), 0, 0);
  Done entry{};
  EXPECT_EQ(fi_cq_sread(near.cq.get(), &entry, 1, nullptr, -1), -FI_EAVAIL);
  EXPECT_EQ(near.next().err, FI_ECONNREFUSED);
}

TEST_F(FiFaults, WhatAPeerSentBeforeClosingArrives) {
  Remote<Station> far = start_station(near);
  far.call([](Station& own) {
    const Buffer message = pattern(100, 1);
    own.send(message, 1);
    own.next();
  });
  far.reset();
  Buffer buffer(100);
  near.receive(buffer, 1, nullptr, 0, 0);
  near.receive(buffer, 1, nullptr, 0, 0);
  EXPECT_EQ(near.next().err, 0);
  EXPECT_TRUE(has_pattern(buffer, 1));
  EXPECT_EQ(near.next().err, FI_ESHUTDOWN);
}

TEST_F(FiFaults, AStoppedPeerIsWaitedForAndHoldsNobodyElseUp) {
  const Remote<Station> far = start_station(near);
  {
    const Stopped stopped(far.peer().pid());
    near.send({}, 1, id(1));
    Station third(kFar);
    near.send({}, 1, id(2), near.learn(third.name()));
    EXPECT_EQ(near.next().id(), 2U);
  }
  const Done sent = near.next();
  EXPECT_EQ(std::tuple(sent.id(), sent.err), std::tuple(1UL, 0));
}

TEST_F(FiFaults, AnAddressOfAnEarlierEndpointOnThePortIsRefused) {
  const Station far(kFar);
  Address stale = far.name();
  ++stale.token;
  near.send({}, 1, nullptr, near.learn(stale));
  EXPECT_TRUE(mentions(near.next().reason, {"another endpoint"}));
}

TEST_F(FiFaults, TransfersRideOutLinkFailuresAndAFirstUseWaitsForAManager) {
  Pair pair;
  cluster.kill_manager(kFar);
  const Buffer message = pattern(4 * kMiB, 1);
  for (std::uint8_t round = 0; round < 4; ++round) {
    Buffer buffer(message.size());
    pair.near.send(message, 1);
    pair.far.receive(buffer, 1);
    pair.far.poll();
    pair.near.poll();
    const auto adapter = static_cast<AdapterNo>(round % 2);
    round == 0 ? cluster.up() : void();
    cluster.link_down(kFar, adapter);
    EXPECT_EQ(pair.far_done().err + pair.near_done().err, 0);
    EXPECT_TRUE(same_bytes(buffer, message));
    cluster.link_up(kFar, adapter);
  }
}

TEST_F(FiFaults, ALinkThatStaysDownGivesErrorsOnceThePatienceIsOver) {
  const Peer process({.environment = {{"FI_PORPOISE_PATIENCE", "1"}}});
  const auto pair = process.make(
      [](const std::string& runtime_dir) {
        use_provider(runtime_dir);
        Pair both;
        both.connect();
        return both;
      },
      cluster.runtime_dir().string());
  cluster.link_down(kFar);
  cluster.link_down(kFar, kSecondAdapter);
  pair.call([](Pair& both) {
    both.near.receive({}, 1, nullptr, 0, 0);
    EXPECT_TRUE(mentions(both.near.next().reason, {"link is down"}));
  });
}

/// A channel to a station, on which the test writes the records.
struct FiForgery : FiFaults {
  Channel forge(provider::Verdict::Word expected = provider::Verdict::Word::welcome,
                std::uint16_t version = provider::kProtocolVersion) {
    const provider::Hello hello{{version, kFar, kPort, ++forgeries}, near.name()};
    Channel channel = ok(Channel::connect(session, kNear, hello.to.port));
    ok(channel.send(std::as_bytes(std::span(&hello, 1))));
    provider::Verdict verdict;
    ok(channel.receive(std::as_writable_bytes(std::span(&verdict, 1)), kPatience));
    EXPECT_EQ(verdict.word, expected);
    forged = version == provider::kProtocolVersion ? near.learn(hello.from) : forged;
    return channel;
  }

  static Buffer record(Header header, std::size_t payload = 0) {
    header.length = header.length != 0 ? header.length : sizeof header;
    Buffer bytes(sizeof header + payload);
    std::memcpy(bytes.data(), &header, sizeof header);
    return bytes;
  }

  Session session = cluster.open(kFar);
  std::uint64_t forgeries = 0;
  fi_addr_t forged = 0;
};

TEST_F(FiForgery, AnotherVersionIsTurnedAway) { forge(provider::Verdict::Word::stranger, 2); }

TEST_F(FiForgery, EachBreachOfTheProtocolCutsThatPeerOff) {
  const std::vector<std::vector<Buffer>> breaches{
      {Buffer(3)},
      {record({.kind = Kind{99}})},
      {record({.kind = Kind::message, .length = 41})},
      {record({.kind = Kind::message, .length = 17})},
      {record({.kind = Kind::offer}, 1)},
      {record({.kind = Kind::pull, .place = 5})},
      {record({.kind = Kind::receipt})},
      {record({.kind = Kind::more})},
      {record({.kind = Kind::write, .size = 1}, 2)},
      {record({.kind = Kind::write, .size = 1}), record({.kind = Kind::write})},
      {record({.kind = Kind::answer})},
      {record({.kind = Kind::credit, .name = 1})},
      std::vector(200, record({.kind = Kind::message}, 60 * kKiB)),
      std::vector(2000, record({.kind = Kind::read}))};
  for (const auto& records : breaches) {
    SCOPED_TRACE(forgeries);
    Channel channel = forge();
    near.receive({}, 1, nullptr, 0, forged);
    for (const Buffer& each : records) {
      while (near.done.empty() && channel.try_send(each) == Push::full) {
        near.poll();
      }
    }
    EXPECT_TRUE(mentions(near.next().reason, {"no sense"}));
  }
}

TEST_F(FiForgery, RandomRecordsReachNoMemoryButWhatIsOnOffer) {
  std::mt19937_64 dice(1);
  const auto small = [&] {
    return dice() % 8 == 0 ? ~0UL - dice() % 3 : dice() % 3 * (dice() % 40);
  };
  Buffer memory(3 * 64);
  const Bytes middle = std::span(memory).subspan(64, 64);
  const auto region = near.expose(middle, 0);
  const Buffer offered(20 * kKiB);
  for (int round = 0; round < 60; ++round) {
    Channel channel = forge();
    near.receive(middle, 0, nullptr, ~0UL, forged);
    near.send(offered, 0, nullptr, forged);
    must_work(fi_read(near.ep.get(), middle.data(), 64, nullptr, forged, 0, 0, nullptr));
    for (int count = 0; count < 20; ++count) {
      const Header header{.kind = static_cast<Kind>(1 + dice() % 9),
                          .flags = static_cast<std::uint8_t>(dice()),
                          .name = dice() % 4 == 0 ? small() : 0,
                          .size = small(),
                          .place = small()};
      Buffer bytes = record(header, dice() % 2 * (dice() % 80));
      fill(std::span(bytes).subspan(sizeof header), 1);
      near.poll();
      std::ignore = channel.try_send(bytes);
    }
    std::ignore = channel.close();
    near.receive({}, 12345, id(1), 0, forged);
    while (near.next().id() != 1) {
    }
  }
  EXPECT_TRUE(all_zero(std::span(memory).first(64)) && all_zero(std::span(memory).last(64)));
  EXPECT_FALSE(all_zero(middle));
}

}  // namespace
}  // namespace porpoise::test
