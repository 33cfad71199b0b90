// Doorbells, at a cost in descriptors that follows threads and peer processes, not connections.
//
// A bell is an eventfd that nobody reads. A ring adds zero to it, which no peer can make block.
// Each sleeping thread watches it edge-triggered from an epoll set of its own, its bed, so one
// sleeper never takes a ring away from another.
#pragma once

#include <memory>
#include <optional>

#include "supersockets/preload/private_fd.hpp"
#include "supersockets/wire.hpp"

namespace porpoise::sockets {

/// Bit n stands for bell n.
using BellMask = std::uint32_t;

/// Rings another process's bell. All connections to that bell share one.
struct Pull {
  PrivateFd fd;
  std::uint64_t name = 0;
  std::uint32_t request = 0;  ///< If not zero, an ioctl that takes an address in the far inbox.

  void ring(const void* far_inbox) const;
};

struct Bed {
  PrivateFd epoll;
  BellMask watched = 0;
  bool was_rung = false;
};

class Bells {
 public:
  /// The bell for the calling thread's connections, if one can be had.
  std::optional<std::uint8_t> own_bell();
  [[nodiscard]] int descriptor(std::uint8_t bell) const noexcept { return bells_[bell].get(); }

  /// Makes the threads that sleep on these bells look again.
  void ring(BellMask mask = ~BellMask{0});

  /// Null if there is no descriptor to spare.
  std::shared_ptr<Pull> pull_for(const Message& lease, int fd);

  /// A bed with no old ring in it, or null. The caller then looks for what it waits for.
  Bed* take_bed();
  /// A bell that is new to the bed counts as rung.
  bool watch(Bed& bed, BellMask mask);
  void give_back(Bed& bed);

  /// Closes all descriptors once the sleepers have left, and makes none until reopen().
  void close();
  void reopen();
  void forget_in_child();

  Lock lock;

 private:
  bool create(std::uint8_t bell);

  std::array<PrivateFd, kBells> bells_;
  std::vector<std::unique_ptr<Bed>> beds_;
  std::vector<Bed*> free_beds_;
  std::vector<std::weak_ptr<Pull>> pulls_;
  unsigned threads_ = 0;
  unsigned closers_ = 0;
};

extern constinit Forever<Bells> bells;

}  // namespace porpoise::sockets
