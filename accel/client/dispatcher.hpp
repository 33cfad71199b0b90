// Finds each of a program's requests a device, and a lane to it.
//
// A program has only a few requests at any one device. The rest wait here, in turn, and go to
// whichever device is free first.
#pragma once

#include <condition_variable>
#include <list>

#include "accel/client/catalog.hpp"
#include "accel/client/choice.hpp"
#include "accel/client/lane.hpp"
#include "accel/client/lender.hpp"

namespace porpoise::accel::detail {

/// Safe to use from any thread.
class Dispatcher {
 public:
  /// The right to have one request at a device. It must be given back.
  struct Seat {
    DeviceId device{};
    Catalog::Entry accelerator{};
    Binding binding{};
    std::chrono::nanoseconds served_elsewhere{};
    std::unique_ptr<Lane> lane{};  ///< Null if there is none yet.
  };

  Dispatcher(std::shared_ptr<const Caller> caller, Catalog catalog, std::uint64_t owner)
      : caller_(std::move(caller)), owner_(owner), catalog_(std::move(catalog)) {}

  Result<Seat> take_seat(Errand& errand);
  void give_back(Seat seat, std::chrono::nanoseconds device_time);

  local::PoolPlan plan();

 private:
  struct Seats {
    unsigned taken = 0;
    std::vector<std::unique_ptr<Lane>> idle_lanes{};
    std::chrono::nanoseconds served_elsewhere{};
  };

  /// The devices that each waiting request could go to, oldest first.
  using Queue = std::list<std::vector<Candidate>>;

  Result<Seat> await_seat(std::unique_lock<std::mutex>& lock, Errand& errand, Queue::iterator own);
  Offers gather_offers(const Probe& probe);
  std::optional<DeviceId> free_device_for(Queue::iterator own);
  bool occupy(Seat& seat, Queue::iterator own);

  const std::shared_ptr<const Caller> caller_;
  const std::uint64_t owner_;  // It is random.
  const uid_t user_ = ::geteuid();

  std::mutex mutex_;
  std::condition_variable changed_;
  Catalog catalog_;
  std::map<NodeId, Lender> lenders_;
  std::map<DeviceId, Seats> seats_;
  Queue queue_;
  std::size_t seats_taken_ = 0;
  os::Deadline last_served_{};
};

}  // namespace porpoise::accel::detail
