// One direction of a link that treats stores as a real NTB may, and worse.
#pragma once

#include <deque>
#include <functional>
#include <porpoise/types.hpp>
#include <random>
#include <vector>

namespace porpoise::test {

/// A store passes two stages. In the write-combining buffer it may be overtaken, and may stay until
/// a fence. On the wire it keeps its order, and stays until it is delivered. For one thread.
class PostedWrites {
 public:
  PostedWrites(Bytes target, std::uint64_t seed) : target_(target), random_(seed) {}

  void put(std::size_t offset, ConstBytes from);

  /// Moves what is buffered to the wire, in any order.
  void fence();

  /// Puts something other than a store on the wire, such as a doorbell.
  void post(std::function<void()> arrival);

  /// Lands the oldest `count` things on the wire.
  void deliver(std::size_t count = SIZE_MAX);

  /// Loses everything that has not landed.
  void drop_all();

  /// Loses the stores for which `doomed(offset, size)` holds when they would land.
  void drop_if(std::function<bool(std::size_t, std::size_t)> doomed) {
    doomed_ = std::move(doomed);
  }

 private:
  struct Store {
    std::size_t offset = 0;
    std::vector<std::byte> bytes{};
    std::function<void()> arrival{};
  };

  void evict_one();
  void land(const Store& store) const;

  Bytes target_;
  std::mt19937_64 random_;
  std::vector<Store> buffered_;
  std::deque<Store> wire_;
  std::function<bool(std::size_t, std::size_t)> doomed_;
};

}  // namespace porpoise::test
