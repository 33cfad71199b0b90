// The stream ring by itself: on coherent memory, and on a link that reorders and loses stores.
#include <gtest/gtest.h>

#include <random>

#include "supersockets/stream/handover.hpp"
#include "supersockets/stream/reader.hpp"
#include "supersockets/stream/writer.hpp"

namespace porpoise::sockets {
namespace {

struct alignas(128) Block {
  std::array<std::byte, kInboxBytes> bytes{};
};

std::byte stream_byte(std::uint64_t offset) {
  return static_cast<std::byte>(offset * 0x9E37'79B9'7F4A'7C15 >> 56);
}

/// One direction. On a lossy link the writer's stores go to `posted`, and land only when delivered.
class Rig {
 public:
  static constexpr std::size_t kWindow = 5000;

  Rig(bool coherent, unsigned seed)
      : random(seed),
        writing(End::over(at(0), at(1), coherent ? at(3) : at(4), coherent)),
        reading(End::over(at(2), at(3), at(1), coherent)),
        writer(writing, kWindow),
        reader(reading, kWindow) {}

  Writer::Commit write(std::size_t size) {
    const Stretch place = writer.place(size);
    for (const Bytes piece : {place.first, place.second}) {
      std::ranges::generate(piece, [this] { return stream_byte(sent++); });
    }
    return writer.commit(size);
  }

  void write_some() {
    const std::size_t size = 1 + random() % (random() % 2 == 0 ? 60 : 3000);
    if (writer.room(size) >= size) {
      write(size);
    }
  }

  /// Whatever the reader offers must be right.
  void read_some() {
    const std::size_t size = std::min<std::size_t>(reader.unread(), 1 + random() % 4000);
    Reader::Scratch scratch;
    const Stretch bytes = reader.look(size, scratch);
    for (const Bytes piece : {bytes.first, bytes.second}) {
      for (const std::byte byte : piece) {
        ASSERT_EQ(byte, stream_byte(received++));
      }
    }
    ASSERT_NE(reader.consume(size), Reader::Consume::too_late);
  }

  /// The offsets of the words that have been stored since the last call.
  std::vector<std::size_t> take_stores() {
    std::vector<std::size_t> words;
    const auto look = [&](std::size_t offset) {
      if (std::memcmp(at(4) + offset, at(5) + offset, 8) != 0) {
        std::memcpy(at(5) + offset, at(4) + offset, 8);
        words.push_back(offset);
      }
    };
    for (std::size_t offset = 0; offset < sizeof(Head); offset += 8) {
      look(offset);
    }
    for (std::uint64_t word = std::exchange(looked_, sent) / 8; word <= sent / 8; ++word) {
      look(kRingOffset + word * 8 % kRingBytes);
    }
    std::ranges::shuffle(words, random);
    return words;
  }

  void land(std::size_t word) { std::memcpy(at(3) + word, at(4) + word, 8); }

 private:
  std::byte* at(std::size_t block) { return blocks_[block].bytes.data(); }

  std::vector<Block> blocks_{6};
  std::uint64_t looked_ = 0;

 public:
  std::mt19937 random;
  End writing;
  End reading;
  Writer writer;
  Reader reader;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

TEST(SocketStream, CarriesRandomWritesAcrossManyWraps) {
  Rig rig(true, 1);
  while (rig.received < 4 * kRingBytes && !HasFailure()) {
    rig.random() % 2 == 0 ? rig.write_some() : rig.read_some();
    ASSERT_LE(rig.sent - rig.received, Rig::kWindow);
  }
}

TEST(SocketStream, OffersOnlyWholeBytesHoweverStoresAreReordered) {
  Rig rig(false, 2);
  while (rig.received < 2 * kRingBytes && !HasFailure()) {
    rig.write_some();
    for (const std::size_t word : rig.take_stores()) {
      rig.land(word);
      if (rig.random() % 16 == 0) {
        rig.read_some();
      }
    }
    ASSERT_EQ(rig.reader.unread(), rig.sent - rig.received);
    rig.read_some();
  }
}

TEST(SocketStream, NeverOffersAGapAfterLostStores) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    Rig rig(false, seed);
    std::optional<std::uint64_t> gap;
    for (unsigned round = 0; round < 30; ++round) {
      const std::uint64_t before = rig.sent;
      rig.write_some();
      for (const std::size_t word : rig.take_stores()) {
        // A word that a later write shares, or the head, would be stored again.
        const bool is_lost =
            round >= 10 && word >= kRingOffset && word + 8 <= kRingOffset + rig.sent;
        is_lost && !gap ? void(gap = before) : rig.land(word);
      }
      rig.read_some();
    }
    ASSERT_TRUE(gap.has_value());
    EXPECT_LE(rig.reader.arrived(), *gap);
    EXPECT_TRUE(rig.reader.is_unsettled());
  }
}

TEST(SocketStream, RingsOnceForEachRequestAndOnlyForWhatIsNew) {
  Rig rig(true, 3);
  EXPECT_EQ(rig.write(10), Writer::Commit::done);
  EXPECT_EQ(rig.reader.unread(), 10U);
  rig.reader.arm();
  EXPECT_EQ(rig.write(10), Writer::Commit::must_ring);
  EXPECT_EQ(rig.write(Rig::kWindow - 20), Writer::Commit::done);
  EXPECT_EQ(rig.writer.room(1), 0U);
  rig.writer.arm();
  EXPECT_EQ(rig.reader.unread(), Rig::kWindow);
  EXPECT_EQ(rig.reader.consume(10), Reader::Consume::done);
  EXPECT_EQ(rig.reader.consume(Rig::kWindow / 4), Reader::Consume::must_ring);
  EXPECT_GE(rig.writer.room(1), rig.writer.sure_room());
}

TEST(SocketStream, TakesBackAReadAndAWriteThatComeAfterTheEnd) {
  Rig rig(true, 4);
  rig.write(10);
  EXPECT_EQ(rig.reader.unread(), 10U);
  rig.reader.consume(4);
  announce_leaving(rig.writing, Reason::idle);
  EXPECT_EQ(leaving_reason(rig.reading), Reason::idle);
  EXPECT_EQ(freeze(rig.reading), 4U);
  settle_sent(rig.writing);
  EXPECT_EQ(rig.reader.consume(1), Reader::Consume::too_late);
  EXPECT_EQ(rig.write(1), Writer::Commit::too_late);
  EXPECT_EQ(replayed_bytes(rig.writing), 6U);
}

TEST(SocketStream, BelievesNoCursorBeyondTheRing) {
  for (const std::uint64_t head : {std::uint64_t{3}, Rig::kWindow + 1, UINT64_MAX}) {
    Rig rig(true, 5);
    rig.write(10);
    EXPECT_EQ(rig.reader.unread(), 10U);
    rig.reading.near->head.sent = head;
    EXPECT_EQ(rig.reader.unread(), 10U);
    EXPECT_TRUE(rig.reader.is_garbled());
    rig.writing.near->credit.consumed = head;
    EXPECT_LE(rig.writer.room(SIZE_MAX), Rig::kWindow);
  }
}

}  // namespace
}  // namespace porpoise::sockets
