// What stands behind Channel: a Duplex, its waiting, and its changes of path.
#pragma once

#include <porpoise/channel.hpp>

#include "sisci/channel/pathfinder.hpp"
#include "sisci/ring/waiter.hpp"
#include "sisci/session/entry.hpp"

namespace porpoise::detail {

constexpr fabric::Bell bell_for(Ready what) noexcept {
  return what == Ready::readable ? fabric::Bell::data : fabric::Bell::room;
}

/// One for each direction.
Result<fabric::Doorbells> make_channel_bells();

/// Checks the options that both ends have.
Result<> check_channel_limits(std::size_t max_message, std::chrono::nanoseconds outage_limit);

class ChannelCore : public std::enable_shared_from_this<ChannelCore> {
 public:
  /// The caller dials even epochs and the callee odd ones, so that two at once never tie.
  enum class Role : std::uint8_t { caller, callee };

  static Result<std::shared_ptr<ChannelCore>> create(std::shared_ptr<SessionCore> session,
                                                     const OpenPath& open, Role role,
                                                     os::Clock::duration outage_limit);
  ChannelCore(std::shared_ptr<SessionCore> session, const OpenPath& open, Role role,
              os::Clock::duration outage_limit);
  ChannelCore(const ChannelCore&) = delete;
  ChannelCore& operator=(const ChannelCore&) = delete;
  ~ChannelCore();

  [[nodiscard]] Duplex& duplex() noexcept { return duplex_; }
  [[nodiscard]] std::size_t max_message() const noexcept { return max_message_; }
  [[nodiscard]] std::optional<User> caller() const noexcept { return caller_; }

  /// Repeats `attempt`, a step in `direction`, while it says `wait` and time is left.
  template <class Attempt>
  [[gnu::always_inline]] Step await(fabric::Bell direction, const Timeout& timeout,
                                    Attempt attempt) noexcept {
    Step step = attempt();
    if (step == Step::wait) {
      Bed bed{*this, direction};
      side(direction).waiter.until([&] { return (step = attempt()) != Step::wait; }, bed, timeout);
    }
    return step;
  }

  [[nodiscard]] int advised_spins() const noexcept { return receiving_.waiter.advised_spins(); }

  /// For a caller that will poll the doorbell itself. False if the direction is ready.
  bool arm_for_poll(fabric::Bell direction) noexcept;
  [[nodiscard]] const os::Doorbell& bell(fabric::Bell direction) const noexcept {
    return side(direction).bell;
  }

  /// A direction can be in one wait set. Returns whether it was in one before.
  bool set_watched(fabric::Bell direction, bool watched) noexcept {
    return side(direction).watched.exchange(watched);
  }

  void fail_over_within(Range range);
  Result<> resume(AdapterNo adapter);
  Result<> close();
  [[nodiscard]] bool closed() const noexcept { return closed_.load(std::memory_order_acquire); }

 private:
  struct alignas(64) Side {
    ring::Waiter waiter;
    os::Doorbell bell;
    std::atomic<bool> watched = false;
  };

  class Bed {
   public:
    Bed(ChannelCore& channel, fabric::Bell direction) noexcept
        : channel_(channel), direction_(direction) {}
    Bed(const Bed&) = delete;
    Bed& operator=(const Bed&) = delete;
    ~Bed() {
      if (armed_) [[unlikely]] {
        channel_.alert_wait_set(direction_);
      }
    }

    [[nodiscard]] bool spinning_is_futile() const noexcept {
      return channel_.duplex_.shares_core(direction_);
    }
    void arm() noexcept {
      armed_ = true;
      channel_.duplex_.arm(direction_);
    }
    void sleep(os::Deadline deadline) const noexcept { channel_.bell(direction_).sleep(deadline); }

   private:
    ChannelCore& channel_;
    fabric::Bell direction_;
    bool armed_ = false;
  };

  [[nodiscard]] Side& side(fabric::Bell direction) noexcept {
    return direction == fabric::Bell::data ? receiving_ : sending_;
  }
  [[nodiscard]] const Side& side(fabric::Bell direction) const noexcept {
    return direction == fabric::Bell::data ? receiving_ : sending_;
  }

  /// Call after using the doorbell: a ring that a wait set was counting on may have been taken.
  void alert_wait_set(fabric::Bell direction) noexcept;

  [[nodiscard]] local::Key key_of(Role role) const noexcept;
  void stop_answering();
  Result<fabric::Doorbells> vet(const Greeting& proposal);
  /// Under the session's lock.
  PathRequest propose(AdapterNo adapter);
  /// For a path that a program at either end has asked for.
  Result<> take_chosen_path(OpenPath open);

  Duplex duplex_;
  const std::size_t max_message_;
  Side receiving_;
  Side sending_;
  const Role role_;
  const std::uint64_t secret_;
  const std::optional<User> caller_;
  std::atomic<bool> closed_ = false;
  std::uint64_t highest_epoch_ = 0;  // Proposed by either end. Under the session's lock.
  Reception reception_;
  Entry entry_;
  std::optional<Pathfinder> pathfinder_;  // Under the session's lock.
};

}  // namespace porpoise::detail
