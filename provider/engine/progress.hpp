// Driving a domain's endpoints from the program's calls, and sleeping when they have nothing to do.
#pragma once

#include <functional>

#include "provider/engine/engine.hpp"

namespace porpoise::provider {

class Progress {
 public:
  /// Guards the whole domain. It costs nothing where the program has promised to do that itself.
  class Lock {
   public:
    explicit Lock(Progress& progress) : progress_(progress) { lock(); }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { unlock(); }

    /// Runs `act` without the lock.
    template <class Act>
    void let_go_for(Act act) noexcept {
      unlock();
      act();
      lock();
    }

   private:
    void lock() {
      if (progress_.is_shared_) {
        progress_.mutex_.lock();
      }
    }
    void unlock() {
      if (progress_.is_shared_) {
        progress_.mutex_.unlock();
      }
    }

    Progress& progress_;
  };

  Progress(WaitSet doorbells, bool is_shared) noexcept
      : is_shared_(is_shared), doorbells_(std::move(doorbells)) {}

  // ---- Under the lock.

  void add(Engine& engine) { engines_.push_back(&engine); }
  void remove(Engine& engine) noexcept { std::erase(engines_, &engine); }
  [[nodiscard]] std::span<Engine* const> engines() const noexcept { return engines_; }
  [[nodiscard]] WaitSet& doorbells() noexcept { return doorbells_; }
  [[nodiscard]] Alarm& alarm() noexcept { return alarm_; }

  /// One pass. After many in vain it offers the CPU to others, since Open MPI never does.
  void poll(Lock& lock);
  /// Call when the program has got something, and so is not just spinning.
  void note_success() noexcept { vain_polls_ = 0; }

  /// Polls for a while and then sleeps, until `done`. False if `deadline` comes first.
  Result<bool> wait(Lock& lock, const std::function<bool()>& done, os::Deadline deadline);

  /// True if nothing is left to do, and descriptor() or `bell` will turn readable when there is.
  bool arm(const os::Doorbell& bell, const std::function<bool()>& done);
  [[nodiscard]] int descriptor() const { return doorbells_.descriptor(); }

 private:
  static constexpr unsigned kFewestPolls = 4;
  static constexpr unsigned kMostPolls = 1024;

  void give_way(Lock& lock);
  bool spin(Lock& lock, const std::function<bool()>& done, os::Deadline deadline);

  const bool is_shared_;
  unsigned vain_polls_ = 0;
  unsigned polls_before_yield_ = kMostPolls;
  std::vector<Engine*> engines_;
  Alarm alarm_;
  std::mutex mutex_;
  WaitSet doorbells_;
  std::vector<os::Doorbell> spare_bells_;
};

}  // namespace porpoise::provider
