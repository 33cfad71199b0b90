// Seeded choices. Two ends that roll the same dice agree on a plan without a word.
#pragma once

#include <bit>
#include <random>
#include <thread>

namespace porpoise::chaos {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  std::uint64_t word() { return random_(); }
  std::size_t below(std::size_t limit) { return word() % limit; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }

  /// From 1 to `largest`, with each order of magnitude as likely as another.
  std::size_t size(std::size_t largest) {
    return 1 + below(largest >> below(std::bit_width(largest)));
  }

  /// Now and then, pauses for long enough that the other end goes to sleep.
  void dawdle() {
    if (one_in(16)) {
      std::this_thread::sleep_for(std::chrono::microseconds(size(8000)));
    }
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace porpoise::chaos
