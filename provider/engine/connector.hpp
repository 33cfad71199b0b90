// Making an endpoint's channels, on threads of its own: one channel to each peer, whichever of the
// two dials, and even while the program makes no call.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <porpoise/wait_set.hpp>

#include "provider/engine/wire.hpp"
#include "sisci/os/doorbell.hpp"
#include "sisci/os/thread.hpp"

namespace porpoise::provider {

/// Safe to use from any thread.
class Connector {
 public:
  /// There is one for each peer, ever. An endpoint that dials itself also gets the far end.
  struct News {
    Address peer;
    Result<Channel> channel;
    bool is_own_far_end = false;
  };

  /// `patience` is how long a link or a node manager may be away.
  static Result<std::unique_ptr<Connector>> create(const Session& session,
                                                   os::Clock::duration patience);
  Connector(const Session& session, os::Clock::duration patience, Listener listener,
            WaitSet callers, os::Doorbell bell);
  Connector(const Connector&) = delete;
  Connector& operator=(const Connector&) = delete;
  ~Connector();

  [[nodiscard]] const Address& address() const noexcept { return address_; }

  /// Does nothing for a peer that it has met before.
  void dial(const Address& peer);

  /// Closes a channel, which across a dead link takes time.
  void dispose(Channel channel);

  [[nodiscard]] bool has_news() const noexcept { return has_news_.load(std::memory_order_relaxed); }
  /// Readable while it has.
  [[nodiscard]] int descriptor() const noexcept { return bell_.descriptor(); }
  std::deque<News> take_news();

 private:
  enum class Stage : std::uint8_t { dialling, settled };

  /// A peer to dial, or a channel to close.
  struct Job {
    Address peer{};
    std::optional<Channel> leftover{};
    std::optional<Errc> failing_with{};
    os::Deadline failing_since{};
    os::Clock::duration pause{};
    bool has_met_silence = false;
  };

  using Lock = std::unique_lock<std::mutex>;

  Result<> start_thread(void (Connector::*body)());

  void answer_calls();
  void answer(Channel channel, ConstBytes hello);
  Verdict::Word judge(const Hello& hello);

  Result<> add_job(Job job);
  void work();
  void work_on(Job job, Lock& lock);
  Result<Channel> call(Job& job);
  Result<Verdict> await_verdict(Channel& channel);
  [[nodiscard]] bool is_worth_retrying(Job& job, Errc code) const;
  void settle(News news);

  const Session& session_;
  const os::Clock::duration patience_;
  Listener listener_;
  WaitSet callers_;
  const os::Doorbell bell_;
  const Address address_;
  std::atomic<bool> has_news_ = false;
  std::atomic<bool> closing_ = false;

  std::mutex mutex_;
  std::condition_variable job_added_;
  std::map<Address, Stage> peers_;
  std::deque<News> news_;
  std::multimap<os::Deadline, Job> jobs_;
  std::size_t idle_workers_ = 0;
  std::list<os::Thread> threads_;
};

}  // namespace porpoise::provider
