// Two ends on a wire that loses, repeats, reorders and corrupts frames, in simulated time.
//
// Each message has a slot of the far memory to itself until it has been read there, as in a ring.
// The reader wipes the slot, so a second landing shows. After a restart the sender goes on from the
// reader's position, as a channel does.
#include <gtest/gtest.h>

#include <queue>
#include <random>

#include "tests/eth/wire.hpp"

namespace porpoise::test {
namespace {

using namespace std::chrono_literals;

struct Weather {
  std::uint64_t seed = 0;
  double faults = 0;  ///< The share of frames that meets each kind of fault.
  std::size_t frame_size = 0;
  std::uint64_t messages = 0;
  std::uint64_t restart_every = 0;  ///< Messages, on average.
};

class Simulation {
 public:
  explicit Simulation(const Weather& weather) : weather_(weather), random_(weather.seed) {
    std::generate(noise_.begin(), noise_.end(), [&] { return static_cast<std::byte>(random_()); });
    connect();
  }

  /// Returns what went wrong, if anything.
  std::string run() {
    while (problem_.empty() && (ends_[0].read < quota() || ends_[1].read < quota())) {
      for (std::size_t side = 0; side < 2; ++side) {
        write(side);
        for (Datagram& datagram : transmissions(*ends_[side].stream, now_, credit_)) {
          launch(1 - side, std::move(datagram));
        }
      }
      step();
    }
    return problem_;
  }

  std::array<std::uint64_t, eth::kDropNames.size()> drops{};
  std::uint64_t restarts = 0;
  /// Delivers the next frame that would be dropped as a duplicate as if it were new.
  bool plants_second_landing = false;

 private:
  static constexpr std::size_t kSlots = 128;
  static constexpr std::size_t kSlotBytes = 1024;

  struct End {
    Datagram memory = Datagram(kSlots * kSlotBytes);
    std::optional<eth::Stream> stream;
    std::uint64_t written = 0;
    std::uint64_t read = 0;
  };

  struct Flight {
    eth::Time arrival;
    std::size_t to = 0;
    Datagram datagram;
    bool operator<(const Flight& other) const { return arrival > other.arrival; }
  };

  [[nodiscard]] std::uint64_t quota() const { return weather_.messages / 2; }
  bool happens(double share) { return std::bernoulli_distribution(share)(random_); }

  [[nodiscard]] ConstBytes payload_of(std::uint64_t message) const {
    const std::size_t size = message % 16 == 0 ? message * 7919 % (kSlotBytes - 8) : message % 80;
    return ConstBytes(noise_).subspan(message * 31 % kSlotBytes, size);
  }

  void connect() {
    const std::uint64_t key = random_();
    for (const std::size_t side : {0U, 1U}) {
      ends_[side].stream.emplace(eth::Stream::Terms{key, weather_.frame_size, ends_[side].memory,
                                                    Access::read_write, side == 1});
    }
  }

  /// Either the program has a new line, or the line a new epoch. Old frames are still on the wire.
  void restart() {
    ++restarts;
    if (happens(0.5)) {
      connect();
    } else {
      ends_[0].stream->restart();
      ends_[0].stream->outbound().prod();
      is_changing_epoch_ = true;
      return;
    }
    resume();
  }

  void resume() {
    is_changing_epoch_ = false;
    for (const std::size_t side : {0U, 1U}) {
      ends_[side].written = ends_[1 - side].read;
      std::fill(ends_[side].memory.begin(), ends_[side].memory.end(), std::byte{});
    }
  }

  void write(std::size_t side) {
    End& end = ends_[side];
    if (is_changing_epoch_) {
      ends_[0].stream->outbound().set_watchful(true);
      return;
    }
    for (auto burst = random_() % 24;
         burst != 0 && end.written < std::min(quota(), ends_[1 - side].read + kSlots); --burst) {
      const std::size_t slot = end.written % kSlots * kSlotBytes;
      end.stream->put(slot + 8, payload_of(end.written));
      end.stream->put(slot, bytes_of(++end.written));
      end.stream->ring(1);
    }
  }

  void launch(std::size_t to, Datagram datagram) {
    if (datagram.size() > weather_.frame_size) {
      problem_ = "a frame is too large";
    }
    for (int copies = happens(weather_.faults) ? 2 : 1; copies != 0; --copies) {
      Flight flight{now_ + 20us, to, datagram};
      if (happens(weather_.faults)) {
        flight.arrival += std::chrono::microseconds(random_() % (happens(0.01) ? 50'000 : 200));
      }
      if (happens(weather_.faults)) {
        flight.datagram[random_() % datagram.size()] ^= static_cast<std::byte>(random_() % 255 + 1);
      }
      if (!happens(weather_.faults)) {
        wire_.push(std::move(flight));
      }
    }
  }

  void step() {
    const eth::Time next = std::min({wire_.empty() ? eth::kNever : wire_.top().arrival,
                                     ends_[0].stream->due(), ends_[1].stream->due()});
    now_ = next != eth::kNever ? std::max(now_, next) : now_;
    if (++steps_without_progress_ > 1'000'000) {
      problem_ = "it is stuck";
    }
    credit_ = happens(0.001) ? static_cast<std::uint16_t>(1 + random_() % 200) : credit_;
    for (; !wire_.empty() && wire_.top().arrival <= now_; wire_.pop()) {
      arrive(ends_[wire_.top().to], wire_.top().datagram);
    }
  }

  void arrive(End& end, const Datagram& datagram) {
    const eth::Parsed<eth::Bells> rung = deliver(*end.stream, datagram, now_);
    if (!rung) {
      ++drops.at(static_cast<std::size_t>(rung.error()));
      if (rung.error() == eth::Drop::duplicate && plants_second_landing) {
        eth::Operations replies;
        eth::Target(end.memory, Access::read_write)
            .land(ConstBytes(datagram).subspan(sizeof(eth::Header)), replies);
      }
    } else if (is_changing_epoch_) {
      if (ends_[1].stream->epoch() == ends_[0].stream->epoch()) {
        resume();
      }
    } else if (*rung != 0) {
      read(end);
    }
  }

  void read(End& end) {
    for (const std::uint64_t first = end.read; problem_.empty();) {
      const Bytes slot = Bytes(end.memory).subspan(end.read % kSlots * kSlotBytes, kSlotBytes);
      const auto tag = eth::read_as<std::uint64_t>(slot);
      if (tag == 0) {
        return check_gap(end, first);
      }
      const ConstBytes payload = payload_of(end.read);
      if (tag != ++end.read || !std::ranges::equal(slot.subspan(8, payload.size()), payload)) {
        problem_ = "message " + std::to_string(end.read) + " is wrong, or an old one landed again";
      }
      std::fill_n(slot.begin(), 8 + payload.size(), std::byte{});
      steps_without_progress_ = 0;
      if (weather_.restart_every != 0 && random_() % weather_.restart_every == 0) {
        return restart();
      }
    }
  }

  /// Nothing may have landed beyond the first message that has not.
  void check_gap(const End& end, std::uint64_t first) {
    for (std::size_t slot = 0; slot < kSlots; ++slot) {
      if (eth::read_as<std::uint64_t>(ConstBytes(end.memory).subspan(slot * kSlotBytes)) != 0) {
        problem_ = "a message landed out of turn after " + std::to_string(first);
      }
    }
  }

  Weather weather_;
  std::mt19937_64 random_;
  Datagram noise_ = Datagram(2 * kSlotBytes);
  std::array<End, 2> ends_;
  std::priority_queue<Flight> wire_;
  eth::Time now_{1h};
  std::uint16_t credit_ = 64;
  std::uint64_t steps_without_progress_ = 0;
  bool is_changing_epoch_ = false;
  std::string problem_;
};

std::uint64_t drops_of(const Simulation& simulation, eth::Drop cause) {
  return simulation.drops.at(static_cast<std::size_t>(cause));
}

TEST(EthSimulation, AMillionMessagesArriveOnceAndInOrderThroughEveryFault) {
  Simulation simulation(
      {.seed = 1, .faults = 0.2, .frame_size = 1472, .messages = 1'100'000, .restart_every = 2000});
  EXPECT_EQ(simulation.run(), "");
  EXPECT_GT(simulation.restarts, 300);
  for (const eth::Drop cause :
       {eth::Drop::corrupt, eth::Drop::duplicate, eth::Drop::stale, eth::Drop::wrong_key}) {
    EXPECT_GT(drops_of(simulation, cause), 100);
  }
  EXPECT_EQ(drops_of(simulation, eth::Drop::forbidden), 0);
}

TEST(EthSimulation, SoTheyDoAtAnyFrameSizeAndRateOfFaults) {
  std::mt19937_64 random(2);
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Simulation simulation({.seed = seed,
                           .faults = static_cast<double>(seed % 5) * 0.05,
                           .frame_size = eth::kSmallestFrame + random() % (seed % 2 ? 200 : 8745),
                           .messages = 5000,
                           .restart_every = seed % 3 * 200});
    EXPECT_EQ(simulation.run(), "") << "seed " << seed;
  }
}

TEST(EthSimulation, ItCatchesAFrameThatLandsTwice) {
  Simulation simulation({.seed = 3, .faults = 0.2, .frame_size = 1472, .messages = 5000});
  simulation.plants_second_landing = true;
  EXPECT_NE(simulation.run(), "");
}

}  // namespace
}  // namespace porpoise::test
