// Decides whose request a device runs next, so that users get equal time. It has no clock.
//
// Each user has an account of device time, and the one who has had least goes next. Two things
// would spoil that. A program that waits for each answer has no request here just when its turn
// comes; so the device is held for it, briefly. And a user may be served by other devices too; so a
// request says how much its program has had there.
#pragma once

#include <deque>
#include <map>

#include "sisci/os/doorbell.hpp"

namespace porpoise::accel {

class FairQueue {
 public:
  enum class Ticket : std::uint64_t {};
  using Span = std::chrono::nanoseconds;
  using Time = os::Deadline;

  struct Hold {
    uid_t user;
    Time until;
  };

  void add(uid_t user, Ticket ticket, Span served_elsewhere, Time now);
  void remove(uid_t user, Ticket ticket);

  /// For a device that is free. Nothing if none waits, or if it is being held.
  std::optional<Ticket> take_next(Time now);
  /// For the request that was taken last.
  void charge(Span used, Time now);

  [[nodiscard]] std::optional<Hold> hold(Time now) const;

 private:
  struct Entry {
    Ticket ticket;
    Span debt;
  };

  struct Account {
    Span spent{};
    std::deque<Entry> waiting{};
    Time expected_by{};       ///< Since its last request ended. Zero once it is back.
    unsigned times_late = 0;  ///< In a row.

    [[nodiscard]] Span start() const { return spent + waiting.front().debt; }
  };

  std::map<uid_t, Account> accounts_;
  Span clock_{};  // The highest account that a request has started from.
  uid_t last_user_ = 0;
  std::optional<Hold> hold_;
};

}  // namespace porpoise::accel
