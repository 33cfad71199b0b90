// Random operations on a channel, checked against a queue of messages.
#include <deque>
#include <random>

#include "tests/contract/contract.hpp"

namespace porpoise::test {
namespace {

constexpr std::size_t kMax = 512;

// Both ends are here, so the order of operations is the seed's alone.
class Model {
 public:
  Model(Channel& sender, Channel& receiver, std::uint64_t seed)
      : sender_(sender), receiver_(receiver), random_(seed) {}

  // `sending` of 100 steps send, so that a run can favour a full ring or an empty one.
  void step(std::size_t sending) {
    if (below(400) == 0) {
      ok((below(2) == 0 ? sender_ : receiver_)
             .resume(below(2) == 0 ? AdapterNo{} : kSecondAdapter));
    } else if (below(100) < sending) {
      send();
    } else if (queue_.empty()) {
      EXPECT_FALSE(ok(receiver_.try_receive({})).has_value());
    } else {
      take();
    }
    check_positions();
  }

  void finish() {
    ok(sender_.shutdown());
    while (!queue_.empty()) {
      receive_message();
    }
    EXPECT_FAILS(receive(receiver_), Errc::closed);
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::size_t any_size() { return below(below(3) == 0 ? kMax + 1 : 70); }

  // All payload is one pattern, so that an offset says what the bytes must be.
  void send() {
    const std::size_t size = any_size();
    const bool went = below(2) == 0 ? ok(sender_.try_send(pattern(size, 1, sent_))) == Push::done
                                    : build_in_place(size);
    if (went) {
      queue_.push_back(size);
      sent_ += size;
    }
  }

  bool build_in_place(std::size_t size) {
    const auto room = sender_.reserve(size + below(kMax - size + 1), kNoWait);
    if (!room) {
      EXPECT_FAILS(room, Errc::timed_out);
      return false;
    }
    fill(*room, 1, sent_);
    if (below(5) == 0) {
      return false;
    }
    ok(sender_.commit(size));
    return true;
  }

  void take() {
    const std::size_t way = below(3);
    if (way == 0) {
      peek_and_consume();
    } else if (way == 1 && queue_.front() > 0) {
      read_within_message();
    } else {
      receive_message();
    }
  }

  void receive_message() {
    const Buffer message = ok(receive(receiver_));
    EXPECT_TRUE(same_bytes(message, pattern(queue_.front(), 1, received_)));
    advance(queue_.front());
  }

  void peek_and_consume() {
    EXPECT_TRUE(same_bytes(ok(receiver_.peek(kPatience)), pattern(queue_.front(), 1, received_)));
    const std::size_t size = below(queue_.front() + 1);
    ok(receiver_.consume(size));
    advance(size);
  }

  // Whether a longer read would swallow empty messages is not specified.
  void read_within_message() {
    Buffer buffer(1 + below(queue_.front()));
    EXPECT_EQ(ok(receiver_.read(buffer, kPatience)), buffer.size());
    EXPECT_TRUE(has_pattern(buffer, 1, received_));
    advance(buffer.size());
  }

  void advance(std::size_t size) {
    received_ += size;
    if ((queue_.front() -= size) == 0) {
      queue_.pop_front();
    }
  }

  void check_positions() {
    const ChannelPosition position = sender_.position();
    EXPECT_EQ(position.sent, sent_);
    EXPECT_EQ(receiver_.position().received, received_);
    EXPECT_LE(position.acknowledged, received_);
    Buffer kept(sent_ - received_ + 1);
    kept.resize(ok(sender_.recall(received_, kept)));
    EXPECT_TRUE(same_bytes(kept, pattern(sent_ - received_, 1, received_)));
  }

  Channel& sender_;
  Channel& receiver_;
  std::mt19937_64 random_;
  std::deque<std::size_t> queue_;  // What is left of each message on its way.
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

CONTRACT_SUITE(RandomOperations, {.fabrics = 2});

TEST_P(RandomOperations, LeaveAChannelEqualToAQueueOfMessages) {
  NEEDS_TWO_FABRICS();
  auto listener = ok(Listener::create(near, kPort));
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    auto sender = ok(Channel::connect(near, kNear, kPort, {.max_message = kMax}));
    auto receiver = ok(listener.accept(kPatience));
    Model model(sender, receiver, seed);
    for (std::size_t step = 0; step < 3000; ++step) {
      SCOPED_TRACE("seed " + text(seed) + ", step " + text(step));
      model.step(step / 300 % 2 == 0 ? 70 : 25);
      ASSERT_FALSE(HasFailure());
    }
    model.finish();
    EXPECT_GT(receiver.position().received, 10 * 4 * kMax) << "the ring hardly wrapped";
  }
}

}  // namespace
}  // namespace porpoise::test
