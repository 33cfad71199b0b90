// What stands behind WaitSet.
#pragma once

#include <porpoise/wait_set.hpp>
#include <unordered_map>

#include "sisci/channel/channel_core.hpp"
#include "sisci/ring/waiter.hpp"

namespace porpoise::detail {

/// Members that were active lately are hot: their rings are read directly, with no system call on
/// either side. The rest are cold: armed, and left to epoll until their doorbell rings.
class WaitSetCore {
 public:
  using Key = WaitSet::Key;

  static Result<std::shared_ptr<WaitSetCore>> create(os::SpinPolicy spin);
  WaitSetCore(os::SpinPolicy spin, os::Fd epoll, os::Doorbell wake);
  WaitSetCore(const WaitSetCore&) = delete;
  WaitSetCore& operator=(const WaitSetCore&) = delete;
  ~WaitSetCore();

  Result<> add(Key key, const std::shared_ptr<ChannelCore>& channel, fabric::Bell direction);
  Result<> add(Key key, int descriptor);
  Result<> remove(Key key);
  Result<std::size_t> wait(std::span<Key> ready, const Timeout& timeout);
  void wake() noexcept;
  bool arm_for_poll();
  [[nodiscard]] int descriptor() const noexcept { return epoll_.get(); }

  // ---- As a ring::Bed.

  bool spinning_is_futile() noexcept;
  void arm();
  void sleep(os::Deadline deadline);

 private:
  struct Member {
    Key key = 0;
    int descriptor = -1;
    std::shared_ptr<ChannelCore> channel{};  // Null for a plain descriptor.
    fabric::Bell direction{};
    bool hot = false;
    std::uint64_t last_ready = 0;  // In calls of wait().
  };

  Result<> insert(Member member);
  void erase(Member& member);
  Member* find(Key key);
  void heat(Member& member);
  static bool is_ready(const Member& member) noexcept;
  /// Arms the member and says whether it may go cold.
  static bool cool(const Member& member) noexcept;
  void harvest(int timeout_ms);
  std::size_t collect(std::span<Key> ready);
  [[nodiscard]] bool has_cold() const noexcept { return hot_.size() < members_.size(); }

  os::Fd epoll_;
  os::Doorbell wake_bell_;
  std::atomic<bool> woken_ = false;
  ring::Waiter waiter_;
  bool stay_hot_;  // Real time: no channel is ever left to epoll.
  std::unordered_map<Key, Member> members_;
  std::vector<Member*> hot_;
  std::size_t turn_ = 0;
  std::uint64_t calls_ = 0;
  std::uint64_t passes_ = 0;
};

}  // namespace porpoise::detail
