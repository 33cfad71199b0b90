#include "accel/worker/device.hpp"

#include "sisci/os/failure.hpp"

namespace porpoise::accel {
namespace {

constexpr std::size_t kMostLanesOfAUser = 128;
// It keeps its packages loaded for this long after its last lane.
constexpr std::chrono::minutes kLongestIdleRunner{1};

bool is_ahead_of_device(const Lane& lane) {
  return lane.stage() > Lane::Stage::idle && lane.stage() <= Lane::Stage::waiting;
}

}  // namespace

void Device::set_lent(bool is_lent) {
  is_lent_ = is_lent;
  review_soon();
}

void Device::set_borrower(std::optional<uid_t> borrower) {
  borrower_ = borrower;
  review_soon();
}

Result<> Device::check_open_to(uid_t user) const {
  if (!is_lent_) {
    return fail(Errc::not_found, "the device has been withdrawn");
  }
  if (borrower_.value_or(user) != user) {
    return fail(Errc::refused, "user {} has borrowed the device", *borrower_);
  }
  return {};
}

Runner* Device::runner_of(uid_t user) const {
  const auto found = std::ranges::find_if(runners_, [&](const UsersRunner& each) {
    return each.user == user && !each.process->is_ending();
  });
  return found != runners_.end() ? found->process.get() : nullptr;
}

Bid Device::bid(uid_t user, const std::string& checksum) const {
  const std::optional<FairQueue::Hold> hold = queue_.hold(os::Clock::now());
  const Runner* const runner = runner_of(user);
  Bid bid{.device = description_.index,
          .warmth = runner != nullptr && runner->loaded.contains(checksum) ? Warmth::loaded
                    : commons_.stock.has_code(checksum)                    ? Warmth::fetched
                                                                           : Warmth::absent,
          .borrower = borrower_};
  // A device that is held for this user is as good as idle.
  if (!hold || hold->user != user) {
    bid.load = waiting() + (is_busy_ || hold ? 1 : 0);
  }
  return bid;
}

Result<> Device::make_room_for(uid_t user) {
  std::size_t count = 0;
  Lane* idle = nullptr;
  for (auto& [ticket, lane] : lanes_) {
    if (lane.user() == user && lane.stage() != Lane::Stage::ended) {
      ++count;
      idle = lane.stage() == Lane::Stage::idle ? &lane : idle;
    }
  }
  if (count >= kMostLanesOfAUser && idle == nullptr) {
    return fail(Errc::limit_reached,
                "user {} has {} requests at the device, which is the most; try again later", user,
                kMostLanesOfAUser);
  }
  if (count >= kMostLanesOfAUser) {
    idle->turn_away(Error::fixed(Errc::closed, "the lane was idle"));
  }
  return {};
}

Result<> Device::open_lane(std::unique_ptr<Line>& line, const OpenLane& request) {
  const User user = line->user();
  TRY(check_open_to(user.uid));
  TRY(make_room_for(user.uid));
  if (runner_of(user.uid) == nullptr) {
    auto process = TRY(
        Runner::start(commons_.loop, commons_.site, user, description_, [this] { review_soon(); }));
    runners_.push_back({user.uid, std::move(process)});
  }
  const FairQueue::Ticket ticket{++last_ticket_};
  Lane::Owner& self = *this;
  lanes_.try_emplace(ticket, commons_, self, *runner_of(user.uid), std::move(line), ticket)
      .first->second.open(request);
  review_soon();
  return {};
}

void Device::review_soon() {
  if (!review_timer_) {
    review_timer_ = commons_.loop.after({}, [this] { review(); });
  }
}

void Device::review() {
  for (auto& [ticket, lane] : lanes_) {
    if (const Result<> open = check_open_to(lane.user()); !open) {
      lane.turn_away(open.error());
    }
    lane.review();
  }
  std::erase_if(lanes_, [](const auto& each) { return each.second.stage() == Lane::Stage::ended; });
  review_timer_.reset();
  retire_runners();
  start_next();
  on_change_();
}

void Device::retire_runners() {
  std::erase_if(runners_, [](const UsersRunner& each) { return each.process->status(); });
  for (const UsersRunner& runner : runners_) {
    const auto uses_it = [&](const auto& each) {
      return &each.second.runner() == runner.process.get();
    };
    const bool is_wanted = check_open_to(runner.user) &&
                           os::Clock::now() < runner.process->used_at + kLongestIdleRunner;
    if (!is_wanted && std::ranges::none_of(lanes_, uses_it)) {
      runner.process->kill();
    }
  }
}

void Device::start_next() {
  if (is_busy_) {
    return;
  }
  const os::Deadline now = os::Clock::now();
  if (const std::optional<FairQueue::Ticket> next = queue_.take_next(now)) {
    is_busy_ = true;
    hold_timer_.reset();
    lanes_.at(*next).start();
  } else if (const auto hold = queue_.hold(now); hold && waiting() != 0) {
    hold_timer_ = commons_.loop.after(hold->until - now, [this] { review_soon(); });
  }
}

void Device::release(uid_t user, FairQueue::Span used) {
  is_busy_ = false;
  queue_.charge(used, os::Clock::now());
  busy_nanoseconds_ += static_cast<std::uint64_t>(used.count());
  commons_.log.charge(user, static_cast<std::uint64_t>(used.count()));
}

void Device::tick(bool may_close_lanes) {
  for (auto& [ticket, lane] : lanes_) {
    lane.tick(may_close_lanes);
  }
  review_soon();
}

local::DeviceStatus Device::status() const {
  local::DeviceStatus status = description_;
  status.borrower = borrower_;
  status.is_busy = is_busy_;
  status.waiting = waiting();
  status.busy_nanoseconds = busy_nanoseconds_;
  for (const auto& [outcome, count] : outcomes_) {
    status.outcomes.push_back({outcome, count});
  }
  return status;
}

std::uint32_t Device::waiting() const {
  return static_cast<std::uint32_t>(std::ranges::count_if(
      lanes_, [](const auto& each) { return is_ahead_of_device(each.second); }));
}

void Device::list_jobs(std::vector<Job>& jobs) const {
  for (const auto& [ticket, lane] : lanes_) {
    if (std::optional<Job> job = lane.job()) {
      jobs.push_back(std::move(*job));
    }
  }
}

}  // namespace porpoise::accel
