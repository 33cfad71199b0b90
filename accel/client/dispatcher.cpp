#include "accel/client/dispatcher.hpp"

#include "accel/client/insider.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::accel::detail {
namespace {

// One runs, while another's data is under way.
constexpr unsigned kSeatsPerDevice = 2;
constexpr std::chrono::milliseconds kRetryPause{10};
constexpr std::chrono::seconds kServiceMemory{1};

}  // namespace

local::PoolPlan Dispatcher::plan() {
  const std::lock_guard lock(mutex_);
  return catalog_.plan();
}

Offers Dispatcher::gather_offers(const Probe& probe) {
  const local::PoolPlan& plan = catalog_.plan();
  for (auto each = lenders_.begin(); each != lenders_.end();) {
    if (plan.lent_by(each->first) != 0) {
      ++each;
    } else {
      each->second.leave();
      each = lenders_.erase(each);
    }
  }
  for (const local::Lender& lender : plan.lenders) {
    lenders_.try_emplace(lender.node, caller_, lender.node).first->second.ask(probe);
  }
  Offers offers;
  for (auto& [node, lender] : lenders_) {
    if (Result<Offer>& offer = offers.emplace(node, lender.answer(probe)).first->second) {
      // The worker may not have heard of our latest requests yet.
      for (Bid& bid : offer->bids) {
        bid.load = std::max(bid.load, seats_[{node, bid.device}].taken);
      }
    }
  }
  return offers;
}

std::optional<DeviceId> Dispatcher::free_device_for(Queue::iterator own) {
  for (const Candidate& candidate : *own) {
    const auto wants_it = [&](const std::vector<Candidate>& earlier) {
      return std::ranges::count(earlier, candidate.device, &Candidate::device) != 0;
    };
    if (seats_[candidate.device].taken < kSeatsPerDevice &&
        std::none_of(queue_.begin(), own, wants_it)) {
      return candidate.device;
    }
  }
  return std::nullopt;
}

Result<Dispatcher::Seat> Dispatcher::take_seat(Errand& errand) {
  std::unique_lock lock(mutex_);
  const auto own = queue_.emplace(queue_.end());
  Result<Seat> seat = await_seat(lock, errand, own);
  queue_.erase(own);
  changed_.notify_all();
  return seat;
}

Result<Dispatcher::Seat> Dispatcher::await_seat(std::unique_lock<std::mutex>& lock, Errand& errand,
                                                Queue::iterator own) {
  const Request& request = errand.request();
  for (Seat seat;;) {
    TRY(errand.check());
    seat.accelerator =
        TRY(catalog_.look_up(Insider::accelerator(request), Insider::version(request)));
    Choice choice = choose(gather_offers(seat.accelerator.probe), errand, user_, owner_);
    if (choice.kernel) {
      seat.binding = TRY(bind(*choice.kernel, request, owner_));
    }
    *own = std::move(choice.candidates);
    if (!own->empty()) {
      errand.note_queueing();
    } else if (!choice.may_pass || !errand.bears_with()) {
      return Failure(*choice.obstacle);
    }
    const os::Deadline stale_at = os::Clock::now() + (own->empty() ? kRetryPause : kOfferLife);
    while (os::Clock::now() < stale_at && errand.check()) {
      if (occupy(seat, own)) {
        return seat;
      }
      changed_.wait_until(lock, std::min(stale_at, errand.next_check()));
    }
  }
}

bool Dispatcher::occupy(Seat& seat, Queue::iterator own) {
  const std::optional<DeviceId> device = free_device_for(own);
  if (!device) {
    return false;
  }
  seat.device = *device;
  if (seats_taken_++ == 0 && os::Clock::now() > last_served_ + kServiceMemory) {
    for (auto& [device, seats] : seats_) {
      seats.served_elsewhere = {};
    }
  }
  Seats& seats = seats_[seat.device];
  ++seats.taken;
  seat.served_elsewhere = std::exchange(seats.served_elsewhere, {});
  if (!seats.idle_lanes.empty()) {
    seat.lane = std::move(seats.idle_lanes.back());
    seats.idle_lanes.pop_back();
  }
  return true;
}

void Dispatcher::give_back(Seat seat, std::chrono::nanoseconds device_time) {
  const std::lock_guard lock(mutex_);
  --seats_taken_;
  last_served_ = os::Clock::now();
  for (auto& [device, seats] : seats_) {
    seats.served_elsewhere += device != seat.device ? device_time : std::chrono::nanoseconds();
  }
  Seats& seats = seats_[seat.device];
  --seats.taken;
  if (seat.lane) {
    seats.idle_lanes.push_back(std::move(seat.lane));
  }
  changed_.notify_all();
}

}  // namespace porpoise::accel::detail
