// An epoll loop with timers, for the control plane.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "sisci/os/doorbell.hpp"

namespace porpoise::os {

/// Handlers run under lock(). So state that only handlers and holders of the lock touch needs no
/// other, and a handler never runs once its Watch is gone. Any thread may call anything.
class EventLoop {
 public:
  using Handler = std::function<void()>;
  using Lock = std::unique_lock<std::recursive_mutex>;

  /// The descriptors of one lane take turns, and together get as much of the loop as any other one.
  enum class Lane : std::uint32_t {};

  /// Keeps a handler registered. It must not outlive its loop or its descriptor.
  class Watch {
   public:
    Watch() = default;
    Watch(Watch&& other) noexcept : loop_(std::exchange(other.loop_, nullptr)), id_(other.id_) {}
    Watch& operator=(Watch&& other) noexcept;
    ~Watch() { reset(); }

    void reset() noexcept;
    explicit operator bool() const noexcept { return loop_ != nullptr; }

    /// Chooses what the descriptor is watched for. A hang-up always counts.
    void want(bool readable, bool writable) const noexcept;

   private:
    friend EventLoop;
    Watch(EventLoop* loop, std::uint64_t id) noexcept : loop_(loop), id_(id) {}

    EventLoop* loop_ = nullptr;
    std::uint64_t id_ = 0;
  };

  static Result<std::shared_ptr<EventLoop>> create();
  EventLoop(Fd epoll, Doorbell wake) noexcept : epoll_(std::move(epoll)), wake_(std::move(wake)) {}

  /// Runs `handler` for as long as `fd` is readable.
  [[nodiscard]] Result<Watch> watch(int fd, Handler handler, std::optional<Lane> lane = {});

  /// Runs `handler` once, after `delay`.
  [[nodiscard]] Watch after(Clock::duration delay, Handler handler);

  /// Runs `handler` once, soon, in the order of posting.
  void post(Handler handler);

  void run();
  void stop();
  /// After it has been stopped.
  void run_again();

  [[nodiscard]] Lock lock() { return Lock(mutex_); }
  [[nodiscard]] std::recursive_mutex& mutex() noexcept { return mutex_; }

 private:
  struct Entry {
    std::shared_ptr<Handler> handler;
    int fd = -1;
    Deadline due{};
    std::optional<Lane> lane{};
  };

  struct LaneSet {
    Fd epoll;
    std::uint64_t id = 0;
    std::size_t members = 0;
  };

  Result<> join_lane(Lane lane);
  void leave_lane(Lane lane) noexcept;
  [[nodiscard]] int epoll_of(const Entry& entry) const noexcept;

  std::uint64_t schedule(Deadline due, Handler handler);
  void remove(std::uint64_t id) noexcept;
  void dispatch(std::uint64_t id);
  void run_due_timers();
  [[nodiscard]] int milliseconds_to_next_timer() const;

  Fd epoll_;
  Doorbell wake_;
  std::recursive_mutex mutex_;
  std::map<std::uint64_t, Entry> entries_;
  std::map<Lane, LaneSet> lanes_;
  std::set<std::pair<Deadline, std::uint64_t>> timers_;
  std::uint64_t last_id_ = 0;
  bool sleeping_ = false;
  bool stopped_ = false;
};

}  // namespace porpoise::os
