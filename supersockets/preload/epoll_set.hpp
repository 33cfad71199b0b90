// One of the program's epoll sets. The kernel keeps serving all of it but the leased sockets.
#pragma once

#include <sys/epoll.h>

#include <span>

#include "supersockets/preload/bells.hpp"

namespace porpoise::sockets {

class Socket;

/// Names a set for as long as it is open. Each call takes the set's lock, and does nothing to a
/// set that has been closed.
class SetRef {
 public:
  SetRef() = default;
  /// Empty if the descriptor is no set that we know.
  static SetRef of(int fd) noexcept;

  [[nodiscard]] bool is_open() const noexcept;
  friend bool operator==(const SetRef&, const SetRef&) = default;

  /// epoll_ctl() on the kernel's set. Returns 0 or -errno.
  long control(int operation, int fd, epoll_event event) const;

  /// Has the set's waiters look at `socket` again, from now on. False if the set is exposed.
  bool add_member(Socket& socket, std::uint8_t bell) const;
  void remove_member(const Socket& socket) const;

  /// Marks the set as watched in a way that the rings cannot serve, and returns its members.
  [[nodiscard]] std::vector<Socket*> expose() const;
  [[nodiscard]] bool is_exposed() const noexcept;

  /// Whether it came by fork.
  [[nodiscard]] bool is_inherited() const noexcept;
  /// True once for such a set.
  [[nodiscard]] bool is_newly_inherited() const noexcept;

  // ---- For waiters.

  /// Changes with each wait, unless two race.
  [[nodiscard]] std::uint64_t waits() const noexcept;
  void note_wait() const noexcept;

  /// Changes before and after each control().
  [[nodiscard]] std::uint64_t controls() const noexcept;

  struct Members {
    std::vector<Socket*> sockets;
    std::uint64_t version = 0;
  };
  [[nodiscard]] bool has_members() const noexcept;
  void refresh(Members& members) const;

  /// Counts up, so that no member, nor the kernel, is always served first.
  [[nodiscard]] std::size_t turn() const noexcept;
  void advance_turn(std::size_t steps) const noexcept;

  /// Changes will ring `mask` until end_sleep(). False if there has been one since `members`.
  [[nodiscard]] bool begin_sleep(const Members& members, BellMask mask) const;
  void end_sleep() const;

  /// A thread that is about to wait in the kernel alone gets a ticket, unless there are members.
  [[nodiscard]] std::optional<std::uint32_t> enter_kernel() const;
  void leave_kernel(std::uint32_t ticket) const;

  /// Takes out the event with which we call such threads back. Returns how many are left.
  [[nodiscard]] std::size_t without_recall(std::span<epoll_event> events) const;

 private:
  friend class EpollSet;
  SetRef(class EpollSet* set, std::uint32_t generation) : set_(set), generation_(generation) {}

  template <class Act>
  auto locked(Act act) const;

  class EpollSet* set_ = nullptr;
  std::uint32_t generation_ = 0;
};

class EpollSet : public Object {
 public:
  static constexpr bool is_kind(Kind kind) noexcept { return kind == Kind::epoll_set; }

  EpollSet() noexcept : Object(Kind::epoll_set) {}

  // ---- Under its lock.

  void add_descriptor(int fd);
  void remove_descriptor(int fd);
  void forget_in_child();

 private:
  friend SetRef;

  void recall_kernel_waiters(std::uint8_t bell);
  void end_recall();

  std::vector<int> descriptors_;
  std::vector<Socket*> members_;
  std::atomic<std::size_t> member_count_ = 0;
  std::atomic<std::uint64_t> version_ = 1;
  std::atomic<std::size_t> turn_ = 0;
  std::atomic<std::uint64_t> waits_ = 0;
  std::atomic<std::uint64_t> controls_ = 0;
  std::atomic<bool> exposed_ = false;
  std::atomic<bool> inherited_ = false;
  std::atomic<bool> is_new_to_us_ = false;
  unsigned sleepers_ = 0;
  BellMask sleepers_bells_ = 0;
  unsigned kernel_waiters_ = 0;
  std::uint32_t kernel_ticket_ = 0;
  int recall_fd_ = -1;
  Time recalled_{};
};

extern constinit Forever<Pool<EpollSet>> epoll_sets;

}  // namespace porpoise::sockets
