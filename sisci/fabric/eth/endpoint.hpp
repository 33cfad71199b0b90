// Decides which thread turns a session's engine.
//
// A thread that polls takes a lease, during which no frame wakes anybody. It keeps pushing a timer
// ahead of it. When that runs out, or the thread goes to sleep, the service thread takes over.
#pragma once

#include <condition_variable>

#include "sisci/fabric/eth/engine.hpp"
#include "sisci/os/thread.hpp"

namespace porpoise::fabric::eth {

class Endpoint {
 public:
  using Lock = std::unique_lock<std::mutex>;

  static Result<std::shared_ptr<Endpoint>> start(Engine::Parts parts, const Context& context);
  Endpoint(Engine::Parts parts, const Context& context, os::Fd epoll, os::Fd timer);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint();

  /// Pollers make way for it.
  [[nodiscard]] Lock lock() noexcept;

  /// For a thread that has found nothing new on `line`. It does not wait for the lock.
  void poll(Line& line) noexcept;

  // ---- Under the lock.

  [[nodiscard]] Engine& engine() noexcept { return engine_; }

  void send_now(Line& line);
  /// The same, but a quick run of calls is gathered into full frames.
  void send_soon(Line& line);
  /// Takes in all that has come.
  void catch_up();
  /// This thread is about to sleep.
  void hand_over();
  /// Makes those in await() look again.
  void wake_waiters() noexcept;

  /// Turns the engine or sleeps until `is_done`. False if the deadline comes first.
  template <class IsDone>
  bool await(Lock& lock, os::Deadline deadline, IsDone is_done) {
    Time busy_at = os::Clock::now();
    for (Time now = busy_at; !is_done(); now = os::Clock::now()) {
      if (now >= deadline) {
        return false;
      }
      if (spin_.spin_only || now < busy_at + spin_.max_spin) {
        busy_at = turn_as_poller(now) ? os::Clock::now() : busy_at;
        make_way(lock);
      } else {
        hand_over();
        if (!is_done()) {
          sleep(lock, deadline);
          busy_at = os::Clock::now();
        }
      }
    }
    return true;
  }

 private:
  Result<> start_service(const cpu_set_t& cpus);
  void serve();
  void take_over(Lock& lock);
  bool turn(Engine::Caller caller, Time now);
  bool turn_as_poller(Time now);
  bool gathers(Line& line, Time now);
  /// Returns whether that took a system call.
  bool keep_lease(Time now, Span length);
  void end_lease();
  bool watch_sockets(int operation, std::uint32_t events) const noexcept;
  void follow_engine() noexcept;
  void set_timer(Time due) noexcept;
  void make_way(Lock& lock) noexcept;
  void sleep(Lock& lock, os::Deadline deadline);

  const os::SpinPolicy spin_;
  const os::Fd epoll_;
  const os::Fd timer_;
  std::mutex mutex_;
  std::atomic<unsigned> wanted_ = 0;  // By this many threads.
  std::condition_variable_any turned_;
  unsigned sleepers_ = 0;

  bool is_leased_ = false;
  bool has_sockets_ = true;  // In the epoll set.
  bool is_stopping_ = false;
  unsigned polls_ = 0;       // Since the last lease.
  std::uint64_t round_ = 0;  // Of a poller over its lines.
  Time leased_at_{};
  Time timer_due_ = kNever;
  unsigned quick_sends_ = 0;
  Time last_send_{};
  Time gathering_since_ = kNever;

  Engine engine_;
  std::optional<os::Thread> thread_;
};

}  // namespace porpoise::fabric::eth
