#include "accel/worker/fair_queue.hpp"

#include <algorithm>

namespace porpoise::accel {
namespace {

using namespace std::chrono_literals;

// What an absent user can save up, and what one request can owe.
constexpr FairQueue::Span kMostCredit = 250ms;
constexpr FairQueue::Span kMostDebt = 1s;
// A hold wastes at most a fifth of the device, and stops for a user who keeps coming late.
constexpr int kRunsPerHold = 4;
constexpr FairQueue::Span kLongestHold = 20ms;
constexpr unsigned kMostTimesLate = 3;
constexpr auto kTimeToForget = 1min;

}  // namespace

void FairQueue::add(uid_t user, Ticket ticket, Span served_elsewhere, Time now) {
  Account& account = accounts_[user];
  if (const Time expected_by = std::exchange(account.expected_by, {}); expected_by != Time()) {
    account.times_late = now <= expected_by ? 0 : std::min(account.times_late + 1, kMostTimesLate);
  }
  // What a user has forgone here is set against what it has had elsewhere meanwhile.
  const Span forgone =
      account.waiting.empty() ? std::max(clock_ - kMostCredit - account.spent, Span()) : Span();
  account.spent += forgone;
  account.waiting.push_back({ticket, std::clamp(served_elsewhere - forgone, Span(), kMostDebt)});
  if (hold_ && hold_->user == user) {
    hold_.reset();
  }
}

void FairQueue::remove(uid_t user, Ticket ticket) {
  std::erase_if(accounts_[user].waiting, [&](const Entry& each) { return each.ticket == ticket; });
}

std::optional<FairQueue::Ticket> FairQueue::take_next(Time now) {
  auto first = accounts_.end();
  for (auto each = accounts_.begin(); each != accounts_.end(); ++each) {
    if (!each->second.waiting.empty() &&
        (first == accounts_.end() || each->second.start() < first->second.start())) {
      first = each;
    }
  }
  if (first == accounts_.end() ||
      (hold(now) && accounts_[hold_->user].spent < first->second.start())) {
    return std::nullopt;
  }
  Account& account = first->second;
  const Ticket ticket = account.waiting.front().ticket;
  account.spent = account.start();
  account.waiting.pop_front();
  clock_ = std::max(clock_, account.spent);
  last_user_ = first->first;
  hold_.reset();
  return ticket;
}

void FairQueue::charge(Span used, Time now) {
  Account& account = accounts_[last_user_];
  account.spent += used;
  if (account.waiting.empty()) {
    account.expected_by = now + std::min(used / kRunsPerHold, kLongestHold);
    if (account.times_late < kMostTimesLate) {
      hold_ = {last_user_, account.expected_by};
    }
  }
  std::erase_if(accounts_, [&](const auto& each) {
    return each.second.waiting.empty() && each.second.expected_by + kTimeToForget < now &&
           each.second.spent <= clock_;
  });
}

std::optional<FairQueue::Hold> FairQueue::hold(Time now) const {
  return hold_ && now < hold_->until ? hold_ : std::nullopt;
}

}  // namespace porpoise::accel
