// The epoll sets that a socket is in. While it has a lease, we serve them instead of the kernel.
#pragma once

#include "supersockets/preload/epoll_set.hpp"

namespace porpoise::sockets {

struct Readiness {
  std::uint32_t events = 0;
  std::uint64_t arrivals = 0;  ///< Changes when bytes arrive.
  std::uint64_t refusals = 0;  ///< Changes when a write is cut short.
};

struct Registration {
  SetRef set;
  int fd = -1;
  epoll_event event{};
  bool in_kernel = true;
  bool spent = false;  ///< One-shot, and reported. The kernel cannot be given that state.
  std::optional<Readiness> reported{};
  std::uint64_t waits_before = 0;  ///< Of its set, when it was made.

  [[nodiscard]] bool is_edge_triggered() const noexcept { return (event.events & EPOLLET) != 0; }

  /// Whether it is in the kernel only until a wait has fetched any edge that the kernel holds.
  [[nodiscard]] bool awaits_wait() const noexcept {
    return in_kernel && (event.events & (EPOLLET | EPOLLONESHOT)) == EPOLLET;
  }
  /// `known` is what has been reported already.
  void take_from_kernel(std::optional<Readiness> known = {});

  /// The events to report now, which then count as reported.
  std::uint32_t take(const Readiness& now) noexcept;
};

/// Under the socket's lock.
class Registrations {
 public:
  [[nodiscard]] bool empty() const noexcept { return all_.empty(); }
  [[nodiscard]] std::span<Registration> all() noexcept { return all_; }
  [[nodiscard]] bool any_has(int fd) const noexcept;
  [[nodiscard]] bool any_is_in(const SetRef& set) const noexcept;
  [[nodiscard]] bool any_is_exposed() const noexcept;
  [[nodiscard]] bool any_is_in_kernel() const noexcept;

  /// epoll_ctl(), whose effect stays with us if `ours`. Returns 0 or -errno.
  long control(const SetRef& set, int operation, int fd, const epoll_event& event, bool ours);

  /// Has the sets' waiters look at `socket` again. False if one of the sets is exposed.
  bool alert(Socket& socket, std::uint8_t bell) const;

  /// Takes them out of the kernel. A one-shot one may have fired unseen, so it stays there until
  /// it is next armed; and one whose edge may or may not have been reported, until the next wait.
  void take_over(int socket);
  [[nodiscard]] bool any_awaits_wait() const noexcept;
  void hand_back();

  /// A child leaves its parent's sets alone unless it uses them. The parent may have changed them.
  void set_aside_in_child();
  [[nodiscard]] bool any_is_inherited_in(const SetRef& set) const noexcept;
  /// `reinstates` if another process may have taken them out of the kernel.
  void adopt(const SetRef& set, bool reinstates);

  /// `from_kernel` too, if someone else holds the socket and would keep them alive.
  void clear(bool from_kernel);

 private:
  std::vector<Registration> all_;
  std::vector<Registration> inherited_;
};

}  // namespace porpoise::sockets
