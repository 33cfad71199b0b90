// The ring protocol on a link that delays, reorders and loses stores.
#include <gtest/gtest.h>

#include <deque>
#include <list>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "sisci/ring/checksum.hpp"
#include "sisci/ring/receiver.hpp"
#include "sisci/ring/sender.hpp"
#include "tests/sim/simulated_link.hpp"

namespace porpoise::test {
namespace {

using ring::Arrival;
using Buffer = std::vector<std::byte>;
using Kind = SimulatedLink::Kind;

Buffer random_bytes(std::size_t size, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Buffer bytes(size);
  std::generate(bytes.begin(), bytes.end(), [&] { return static_cast<std::byte>(random()); });
  return bytes;
}

Buffer copy_of(ConstBytes bytes) { return {bytes.begin(), bytes.end()}; }

/// A sender on the left and a receiver on the right.
struct Ring {
  explicit Ring(Kind kind, std::uint64_t seed = 1)
      : sender(add_link(kind, seed).left().path, kSmall, false),
        receiver(link().right().path, kSmall, false) {}

  SimulatedLink& add_link(Kind kind, std::uint64_t seed) {
    return links.emplace_back(kind, kSmall, seed);
  }
  SimulatedLink& link() { return links.back(); }

  void forge(std::size_t offset, std::uint64_t word, bool to_receiver = true) {
    const auto& path = (to_receiver ? link().right() : link().left()).path;
    fabric::word_at(path->inbox.data() + offset).store(word);
  }

  std::list<SimulatedLink> links;
  ring::Sender sender;
  ring::Receiver receiver;
};

/// Random steps by the sender, the receiver and the link, against a queue of what is owed.
class RandomRun {
 public:
  explicit RandomRun(std::uint64_t seed) : random_(seed), ring_(any_kind(), seed) {}

  void step() {
    const std::uint64_t choice = random_() % 100;
    if (choice < 35) {
      send();
    } else if (choice < 65) {
      receive();
    } else if (choice < 96) {
      SimulatedLink& link = *std::prev(ring_.links.end(), ring_.links.size() > 1 && coin() ? 2 : 1);
      (coin() ? link.left() : link.right()).writes->deliver(random_() % 24);
    } else if (choice < 98) {
      flap();
    } else {
      move();
    }
  }

  /// Repairs the link, ends the stream, and expects all that is owed and then the end.
  void finish() {
    while (sender_behind_ || receiver_behind_) {
      move();
    }
    ring_.sender.finish();
    recover();
    for (std::size_t tries = 0; !owed_.empty() && tries < 10'000; ++tries) {
      receive();
    }
    EXPECT_TRUE(owed_.empty());
    EXPECT_EQ(ring_.receiver.poll(), Arrival::end);
    EXPECT_EQ(ring_.receiver.received(), ring_.sender.sent());
    EXPECT_FALSE(ring_.sender.met_nonsense());
  }

  [[nodiscard]] std::uint64_t delivered() const { return ring_.receiver.received(); }

 private:
  bool coin() { return random_() % 2 == 0; }
  Kind any_kind() { return random_() % 4 == 0 ? Kind::coherent : Kind::posted; }
  std::size_t any_size() { return random_() % (coin() ? 64 : kSmall.max_record() + 1); }

  void send() {
    if (reservation_.data() != nullptr) {
      // Filled and committed a step later, perhaps on another path.
      const Buffer message = random_bytes(random_() % (reservation_.size() + 1), random_());
      std::copy(message.begin(), message.end(), std::exchange(reservation_, {}).begin());
      ring_.sender.commit(message.size());
      owed_.push_back(message);
    } else if (const std::size_t size = any_size(); coin()) {
      std::byte* const room = ring_.sender.try_reserve(size);
      reservation_ = {room, room != nullptr ? size : 0};
    } else if (const Buffer message = random_bytes(size, random_());
               (coin() && ring_.sender.try_send_short(message)) || ring_.sender.try_send(message)) {
      owed_.push_back(message);
    }
  }

  void receive() {
    Buffer buffer(ring::kInlineBytes);
    if (std::size_t size = 0; coin() && ring_.receiver.try_take_short(buffer, size, 0, [] {})) {
      ASSERT_FALSE(owed_.empty());
      ASSERT_EQ(copy_of(Bytes(buffer).first(size)), owed_.front());
      owed_.pop_front();
      return;
    }
    const Arrival arrival = ring_.receiver.poll();
    ASSERT_NE(arrival, Arrival::nonsense);
    if (arrival != Arrival::record) {
      return;
    }
    ASSERT_FALSE(owed_.empty());
    Buffer& next = owed_.front();
    ASSERT_EQ(copy_of(ring_.receiver.record()), next);
    const std::size_t size = coin() ? next.size() : random_() % (next.size() + 1);
    ring_.receiver.consume(size);
    next.erase(next.begin(), next.begin() + static_cast<std::ptrdiff_t>(size));
    if (next.empty()) {
      owed_.pop_front();
    }
  }

  void flap() {
    if (std::exchange(down_, !down_)) {
      recover();
    } else {
      ring_.link().set_up(false);
    }
  }

  void recover() {
    ring_.link().set_up(true);
    ring_.sender.resend();
    ring_.receiver.resend();
    ring_.link().settle();
  }

  /// The two ends move one at a time, and the old path goes on delivering.
  void move() {
    if (!sender_behind_ && !receiver_behind_) {
      ring_.add_link(any_kind(), random_());
      sender_behind_ = receiver_behind_ = true;
      down_ = false;
    }
    if (sender_behind_ && (!receiver_behind_ || coin())) {
      ring_.sender.move_to(ring_.link().left().path);
      sender_behind_ = false;
    } else {
      ring_.receiver.move_to(ring_.link().right().path);
      receiver_behind_ = false;
    }
  }

  std::mt19937_64 random_;
  Ring ring_;
  std::deque<Buffer> owed_;
  Bytes reservation_;
  bool down_ = false;
  bool sender_behind_ = false;
  bool receiver_behind_ = false;
};

TEST(Ring, DeliversEverythingOnceAndInOrderThroughFlapsAndChangesOfPath) {
  std::uint64_t delivered = 0;
  for (std::uint64_t seed = 1; seed <= 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomRun run(seed);
    for (int step = 0; step < 1500 && !HasFailure(); ++step) {
      run.step();
    }
    run.finish();
    delivered += run.delivered();
  }
  EXPECT_GT(delivered, 150 * 3 * kSmall.data_bytes()) << "the rings hardly wrapped";
}

TEST(Ring, NeverDeliversARecordWithAStoreMissing) {
  for (const std::size_t size : {std::size_t{40}, std::size_t{200}}) {
    const std::size_t payload = size <= ring::kInlineBytes
                                    ? kSmall.cell_offset(0) + offsetof(ring::Cell, payload)
                                    : kSmall.data_offset(0);
    for (std::size_t lost = payload; lost < payload + size; lost += 8) {
      Ring ring(Kind::posted, lost);
      ring.link().left().writes->drop_if(
          [lost](std::size_t at, std::size_t length) { return at <= lost && lost < at + length; });
      const Buffer message = random_bytes(size, lost);
      ASSERT_TRUE(ring.sender.try_send(message));
      ASSERT_TRUE(ring.sender.try_send(random_bytes(8, 0)));
      ring.link().settle();
      EXPECT_EQ(ring.receiver.poll(), Arrival::nothing) << "lost the store at " << lost;

      ring.link().left().writes->drop_if({});
      ring.sender.resend();
      ring.link().settle();
      ASSERT_EQ(ring.receiver.poll(), Arrival::record);
      EXPECT_EQ(copy_of(ring.receiver.record()), message);
    }
  }
}

TEST(Ring, HasRoomForTheLargestRecordWheneverTheReceiverHasCaughtUp) {
  Ring ring(Kind::coherent);
  std::mt19937_64 random(7);
  for (int round = 0; round < 20'000; ++round) {
    ASSERT_TRUE(ring.sender.has_room_for(kSmall.max_record())) << "round " << round;
    ASSERT_TRUE(ring.sender.try_send(Buffer(random() % (kSmall.max_record() + 1))));
    ASSERT_EQ(ring.receiver.poll(), Arrival::record);
    ring.receiver.consume(ring.receiver.record().size());
  }
}

TEST(Ring, ReadsNothingAcrossTheLinkWhileItRuns) {
  Ring ring(Kind::posted);
  // A read would push the wire along; without one, nothing lands until the test lets it.
  while (ring.sender.try_send(random_bytes(100, 1))) {
  }
  EXPECT_EQ(ring.receiver.poll(), Arrival::nothing);
  ring.link().settle();
  while (ring.receiver.poll() == Arrival::record) {
    ring.receiver.consume(100);
  }
  EXPECT_FALSE(ring.sender.has_room_for(100));
  ring.link().settle();
  EXPECT_TRUE(ring.sender.has_room_for(100));
}

TEST(Ring, SignalsLostInAnOutageArriveAfterIt) {
  Ring ring(Kind::posted);
  ring.link().set_up(false);
  ring.sender.signal();
  ring.sender.signal();
  ring.link().set_up(true);
  EXPECT_EQ(ring.receiver.take_signals(), 0U);
  ring.sender.resend();
  ring.link().settle();
  EXPECT_EQ(ring.receiver.take_signals(), 2U);
  EXPECT_EQ(ring.receiver.take_signals(), 0U);
}

TEST(Ring, RejectsSizesAndPositionsThatReachOutside) {
  using ring::Form;
  using ring::Tag;
  const std::pair<Tag, std::uint64_t> forgeries[] = {
      {Tag::of(0, Form::in_cell, ring::kInlineBytes + 1), 0},
      {Tag::of(0, Form::in_data, kSmall.max_record() + 1), 0},
      {Tag::of(0, Form::in_data, 200), kSmall.data_bytes() - 64},
      {Tag::of(0, Form::end, 1U << 29), 0}};
  for (const auto& [tag, position] : forgeries) {
    Ring ring(Kind::coherent);
    ring.forge(kSmall.cell_offset(0) + offsetof(ring::Cell, place.position), position);
    ring.forge(kSmall.cell_offset(0), tag.bits);
    Buffer buffer(1024);
    std::size_t size = 0;
    EXPECT_FALSE(ring.receiver.try_take_short(buffer, size, 0, [] {}));
    EXPECT_EQ(ring.receiver.poll(), Arrival::nonsense);
  }
}

TEST(Ring, RejectsCreditForRecordsThatWereNeverSent) {
  Ring ring(Kind::coherent);
  ASSERT_TRUE(ring.sender.try_send(Buffer(8)));
  ring.forge(offsetof(ring::Header, consumed), 2, false);
  ring.sender.refresh();
  EXPECT_TRUE(ring.sender.met_nonsense());
  EXPECT_EQ(ring.sender.acknowledged(), 0U);
}

TEST(Ring, StaysInsideItsInboxWhateverThePeerWrites) {
  std::size_t records = 0;
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    Ring ring(Kind::coherent);
    const Bytes inbox = ring.link().right().path->inbox.bytes();
    const Buffer noise = random_bytes(inbox.size(), seed);
    std::copy(noise.begin(), noise.end(), inbox.begin());
    std::mt19937_64 random(seed);
    for (std::uint64_t sequence = 0; sequence < kSmall.cells(); ++sequence) {
      const auto form = static_cast<ring::Form>(1 + random() % 2);
      ring.forge(kSmall.cell_offset(sequence), ring::Tag::of(sequence, form, random() % 64).bits);
    }
    for (; ring.receiver.poll() == Arrival::record; ++records) {
      const ConstBytes record = ring.receiver.record();
      ASSERT_GE(record.data(), inbox.data());
      ASSERT_LE(record.data() + record.size(), inbox.data() + inbox.size());
      ring.receiver.consume(record.size());
    }
  }
  EXPECT_GT(records, 500U);
}

TEST(Ring, GivesTheFirstPiecesOfALongRecordBeforeItIsReadyAndNeverAnEarlierOnes) {
  constexpr ring::Geometry kLarge(std::size_t{128} << 10);
  SimulatedLink link(Kind::coherent, kLarge, 1);
  ring::Sender sender(link.left().path, kLarge, false);
  ring::Receiver receiver(link.right().path, kLarge, false);
  const auto tag = fabric::word_at(link.right().path->inbox.data() + kLarge.cell_offset(0));
  const Buffer message = random_bytes(100'000, 1);
  Buffer buffer(message.size());
  EXPECT_EQ(receiver.copy_ahead(buffer, 0), 0U);

  ASSERT_TRUE(sender.try_send(message));
  const std::uint64_t ready = tag.exchange(0);
  EXPECT_EQ(receiver.copy_ahead(Bytes(buffer).first(message.size() - 1), 0), 0U);
  const std::size_t copied = receiver.copy_ahead(buffer, 0);
  ASSERT_TRUE(copied > message.size() / 2 && copied < message.size()) << copied;
  EXPECT_EQ(copy_of(Bytes(buffer).first(copied)), copy_of(ConstBytes(message).first(copied)));

  tag.store(ready);
  for (std::size_t cell = 0; cell < kLarge.cells(); ++cell) {
    ASSERT_TRUE(cell == 0 || sender.try_send({}));
    ASSERT_EQ(receiver.poll(), Arrival::record);
    receiver.consume(receiver.record().size());
  }
  EXPECT_EQ(receiver.copy_ahead(buffer, 0), 0U);
}

// Both ends must agree, whichever CPUs they have.
TEST(Ring, ChecksumsArePlainXxh3WhateverTheCpu) {
  for (const std::size_t size : {0U, 48U, 240U, 241U, 1025U, 65537U}) {
    const Buffer payload = random_bytes(size, size);
    const std::array<std::uint64_t, 4> parts{1, 2, 3, XXH3_64bits(payload.data(), size)};
    EXPECT_EQ(ring::checksum(1, {2}, 3, payload), XXH3_64bits(parts.data(), sizeof parts));
  }
}

TEST(Ring, ZeroedMemoryAnnouncesNoRecordWhenTheSequenceNumberWraps) {
  constexpr std::uint64_t kWrapped = std::uint64_t{1} << 32;
  EXPECT_FALSE(ring::Tag{0}.announces(kWrapped));
  EXPECT_TRUE(ring::Tag::of(kWrapped, ring::Form::in_cell, 0).announces(kWrapped));
  EXPECT_FALSE(
      ring::Tag::of(kWrapped - kSmall.cells(), ring::Form::in_cell, 0).announces(kWrapped));
}

}  // namespace
}  // namespace porpoise::test
