#include <gtest/gtest.h>

#include "tests/eth/wire.hpp"

namespace porpoise::test {
namespace {

using namespace std::chrono_literals;
using eth::Drop;

constexpr std::uint64_t kKey = 0xC0FFEE;
constexpr std::size_t kPayloadPerFrame = 192;

class EthStream : public testing::Test {
 protected:
  EthStream() {
    for (std::size_t index = 0; index < source.size(); ++index) {
      source[index] = static_cast<std::byte>(index % 251 + 1);
    }
  }

  void put_frames(std::size_t count) {
    importer.put(0, ConstBytes(source).first(count * kPayloadPerFrame), &landed);
  }

  /// Returns how many frames that was.
  std::size_t pass(eth::Stream& from, eth::Stream& to, std::uint16_t credit = 64) const {
    const std::vector<Datagram> frames = transmissions(from, now, credit);
    for (const Datagram& frame : frames) {
      EXPECT_TRUE(deliver(to, frame, now));
    }
    return frames.size();
  }

  void settle() {
    while (pass(importer, owner) + pass(owner, importer) != 0) {
    }
  }

  Drop fate_of(const eth::PieceHeader& piece, eth::Header header = {.key = kKey}) {
    Datagram body(sizeof piece + 8, std::byte{9});
    std::memcpy(body.data(), &piece, sizeof piece);
    header.kind = eth::FrameKind::data;
    const auto outcome = deliver(owner, sealed(header, body), now);
    EXPECT_EQ(memory, Datagram(memory.size()));
    return outcome ? Drop::unsent : outcome.error();
  }

  eth::Time now{1h};
  bool landed = false;
  Datagram source = Datagram(200 * kPayloadPerFrame);
  Datagram memory = Datagram(source.size());
  eth::Stream importer{{.key = kKey}};
  eth::Stream owner{{.key = kKey, .memory = memory, .access = Access::read_write, .follows = true}};
};

TEST_F(EthStream, APutLandsAndAGetReadsItBack) {
  put_frames(200);
  settle();
  EXPECT_TRUE(landed);
  Datagram copy(source.size());
  bool has_come = false;
  importer.get(0, copy, &has_come);
  settle();
  EXPECT_TRUE(has_come);
  EXPECT_EQ(copy, source);
}

TEST_F(EthStream, AConversationNeedsNoAckFrames) {
  Datagram inbox(8);
  eth::Stream one({.memory = inbox, .access = Access::read_write});
  eth::Stream other({.memory = inbox, .access = Access::read_write});
  for (int turn = 0; turn < 100; ++turn, now += 10us) {
    eth::Stream& speaker = turn % 2 == 0 ? one : other;
    eth::Stream& listener = turn % 2 == 0 ? other : one;
    speaker.put(0, ConstBytes(source).first(8));
    ASSERT_EQ(pass(speaker, listener), 1);
    ASSERT_EQ(pass(listener, speaker), 0);
  }
}

TEST_F(EthStream, AnIdleLineHasNoTimer) {
  put_frames(3);
  settle();
  EXPECT_EQ(importer.due(), eth::kNever);
  EXPECT_EQ(owner.due(), eth::kNever);
}

TEST_F(EthStream, OnlyTheLostFrameIsSentAgain) {
  put_frames(10);
  const std::vector<Datagram> frames = transmissions(importer, now);
  ASSERT_EQ(frames.size(), 10);
  for (std::size_t index = 0; index < frames.size(); ++index) {
    EXPECT_TRUE(index == 2 || deliver(owner, frames[index], now));
  }
  EXPECT_EQ(memory[3 * kPayloadPerFrame], std::byte{}) << "a later frame has landed first";
  settle();
  EXPECT_TRUE(landed);
  EXPECT_EQ(importer.outbound().resent(), 1);
}

TEST_F(EthStream, ALostLastFrameIsFoundByAProbe) {
  put_frames(1);
  transmissions(importer, now);
  now = importer.due();
  settle();
  EXPECT_TRUE(landed);
}

TEST_F(EthStream, ASilentPeerGetsOnlyProbesAndFewOfThem) {
  put_frames(200);
  EXPECT_EQ(transmissions(importer, now).size(), eth::kFirstCredit);
  std::size_t probes = 0;
  for (const eth::Time end = now + 10s; now < end; now = importer.due()) {
    for (const Datagram& frame : transmissions(importer, now)) {
      EXPECT_EQ(frame.size(), sizeof(eth::Header));
      ++probes;
    }
  }
  EXPECT_GT(probes, 50);
  EXPECT_LT(probes, 120);
}

TEST_F(EthStream, TheSenderKeepsWithinItsCredit) {
  put_frames(200);
  pass(importer, owner);
  while (!landed) {
    ASSERT_EQ(pass(owner, importer, 3), 1);
    ASSERT_LE(pass(importer, owner), 3);
  }
}

TEST_F(EthStream, TheWindowGrowsUntilALossAndThenShrinks) {
  put_frames(200);
  EXPECT_EQ(pass(importer, owner), 16);
  pass(owner, importer);
  const std::vector<Datagram> frames = transmissions(importer, now);
  ASSERT_EQ(frames.size(), 32);
  for (const Datagram& frame : std::span(frames).subspan(1)) {
    EXPECT_TRUE(deliver(owner, frame, now));
  }
  pass(owner, importer);
  EXPECT_EQ(pass(importer, owner), 22);
}

TEST_F(EthStream, FramesThatNeverPassChokeIt) {
  put_frames(1);
  for (int round = 0; round < 1000 && !importer.outbound().is_choked(); ++round) {
    for (const Datagram& frame : transmissions(importer, now)) {
      EXPECT_TRUE(frame.size() > 100 || deliver(owner, frame, now));
    }
    now = pass(owner, importer) == 0 ? importer.due() : now;
  }
  EXPECT_TRUE(importer.is_choked());
  now = importer.due();
  pass(importer, owner);
  EXPECT_TRUE(owner.is_choked());
  settle();
  EXPECT_FALSE(importer.is_choked());
  owner.outbound().prod();
  settle();
  EXPECT_FALSE(owner.is_choked());
}

TEST_F(EthStream, AWordPostedAgainAndAgainTakesOnePlace) {
  for (std::uint64_t count = 1; count <= 1000; ++count) {
    importer.put(8, bytes_of(count));
    importer.ring(1);
  }
  EXPECT_EQ(importer.queued().size(), 1);
  EXPECT_EQ(deliver(owner, transmissions(importer, now).at(0), now), 1);
  EXPECT_EQ(eth::read_as<std::uint64_t>(ConstBytes(memory).subspan(8)), 1000);
}

TEST_F(EthStream, AFrameOfAnEarlierEpochNeverLands) {
  put_frames(1);
  const Datagram old = transmissions(importer, now).at(0);
  importer.restart();
  importer.put(1000, ConstBytes(source).first(1), &landed);
  settle();
  EXPECT_EQ(deliver(owner, old, now).error(), Drop::stale);
  EXPECT_EQ(memory[0], std::byte{});
}

TEST_F(EthStream, ARepeatedFrameLandsOnce) {
  put_frames(1);
  const Datagram frame = transmissions(importer, now).at(0);
  EXPECT_TRUE(deliver(owner, frame, now));
  memory[0] = {};
  EXPECT_EQ(deliver(owner, frame, now).error(), Drop::duplicate);
  EXPECT_EQ(memory[0], std::byte{});
}

TEST_F(EthStream, WhatWasNotGrantedIsDropped) {
  constexpr auto kPut = eth::PieceKind::put;
  const auto last = static_cast<std::uint32_t>(memory.size() - 7);
  EXPECT_EQ(fate_of({.kind = kPut, .size = 8}, {.key = kKey + 1}), Drop::wrong_key);
  EXPECT_EQ(fate_of({.offset_low = last, .kind = kPut, .size = 8}), Drop::forbidden);
  EXPECT_EQ(fate_of({.offset_high = 0xFFFF, .kind = kPut, .size = 8}), Drop::forbidden);
  EXPECT_EQ(fate_of({.kind = eth::PieceKind::get, .size = UINT32_MAX}), Drop::forbidden);
  EXPECT_EQ(fate_of({.kind = kPut, .size = 9}), Drop::malformed);
  EXPECT_EQ(fate_of({.kind = kPut, .size = 8}, {.key = kKey, .sequence = 16}), Drop::forbidden);
  EXPECT_EQ(fate_of({.kind = kPut, .size = 8}, {.key = kKey, .ack = 1}), Drop::forbidden);
  owner = eth::Stream({.key = kKey, .memory = memory, .access = Access::read});
  EXPECT_EQ(fate_of({.kind = kPut, .size = 8}), Drop::forbidden);
}

}  // namespace
}  // namespace porpoise::test
