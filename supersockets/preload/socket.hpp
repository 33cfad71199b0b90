// One of the program's sockets, under all its descriptors: what TCP and UDP have in common.
#pragma once

#include <climits>

#include "supersockets/preload/await.hpp"
#include "supersockets/preload/mail.hpp"
#include "supersockets/preload/registrations.hpp"
#include "supersockets/preload/share.hpp"

namespace porpoise::sockets {

/// What a thread is doing in the kernel alone, where no bell reaches it.
enum class Errand : std::uint8_t { read, write, poll };

/// Whether the broker owes an `ended`, and has been asked for it.
enum class Stage : std::uint8_t { quiet, offered, released };

/// How long a call waits for a broker when it can go on without.
constexpr Duration kPatience = std::chrono::milliseconds(200);

// poll() and epoll agree on these.
constexpr std::uint32_t kInput = POLLIN | POLLRDNORM;
constexpr std::uint32_t kOutput = POLLOUT | POLLWRNORM;
constexpr std::uint32_t kTrouble = POLLERR | POLLHUP | POLLNVAL;

/// How the program has asked its calls to wait. Known only while the socket is engaged or attended.
struct Blocking {
  bool nonblocking = false;
  Duration receive_limit = kNoLimit;
  Duration send_limit = kNoLimit;
};

/// All that a socket starts afresh with when it is recycled.
struct SocketState {
  Share share;
  std::uint64_t refusals = 0;  ///< Writes that were cut short.
  Blocking blocking;
  Registrations registrations;

  std::vector<int> descriptors;
  SocketId id{};
  unsigned users = 0;  ///< Of Use.
  std::array<unsigned, 3> errands{};
  unsigned yielders =
      0;  ///< Threads that wait for the kernel to have it, and need it to stay there.
  Reason pinned = Reason::none;
  std::uint8_t bell = 0;
};

/// Never the same twice in a process.
SocketId new_socket_id() noexcept;

/// Under its lock, except where it says otherwise. A call that waits lets go of the lock for that
/// time, and needs a Use.
class Socket : public Object {
 public:
  static constexpr bool is_kind(Kind kind) noexcept {
    return kind == Kind::stream || kind == Kind::datagram;
  }

  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  // ---- Hints that need no lock.

  /// The kernel has it for good, so calls can go straight there.
  [[nodiscard]] bool is_plain() const noexcept { return plain_.load(std::memory_order_relaxed); }
  /// Calls must not wait in the kernel alone.
  [[nodiscard]] bool is_attended() const noexcept {
    return attended_.load(std::memory_order_relaxed);
  }

  // ---- Its life.

  void open(int fd);
  void add_descriptor(int fd);
  /// Before the kernel closes it. May wait.
  void remove_descriptor(int fd);
  /// After the kernel has, unseen by us.
  void note_lost_descriptor(int fd);
  /// For a pinned socket that need not be listed.
  void make_plain() noexcept { plain_ = !is_engaged(); }
  [[nodiscard]] bool is_open() const noexcept { return state_.id != SocketId{}; }
  [[nodiscard]] SocketId id() const noexcept { return state_.id; }
  [[nodiscard]] int descriptor() const noexcept {
    return state_.descriptors.empty() ? keeper_.get() : state_.descriptors.front();
  }
  virtual void note_dialled() = 0;

  void begin_errand(Errand errand) noexcept { ++errands(errand); }
  void end_errand(Errand errand, std::size_t moved);
  void note_refusal();

  [[nodiscard]] const Blocking& blocking() const noexcept { return state_.blocking; }
  void refresh_blocking();

  /// May wait.
  long control_epoll(const SetRef& set, int operation, int fd, const epoll_event& event);
  /// For a child that turns out to use a set of its parent's. May wait.
  void adopt_registrations_in(const SetRef& set);
  [[nodiscard]] Registrations& registrations() noexcept { return state_.registrations; }

  [[nodiscard]] bool needs_share() const noexcept;
  void prepare_fork(Share share);
  void forget_in_child();
  virtual void note_exit() { state_.share.unclaim(); }

  // ---- Between the kernel and the rings.

  /// Takes whatever step is due. Comes first in each call on the socket, and may wait.
  virtual void tend() = 0;
  /// The part of tend() that concerns other processes, for calls that move nothing.
  virtual void note_use() = 0;
  /// The part that concerns rings that it has. It does not wait.
  virtual void tend_lease() = 0;

  [[nodiscard]] virtual bool is_engaged() const noexcept = 0;
  /// Whether the kernel alone cannot say if it is ready.
  [[nodiscard]] virtual bool is_served() const noexcept = 0;

  /// Starts to hand it back to the kernel.
  virtual void release(Reason reason) = 0;
  /// The same, and waits until the kernel has all that is unread. It may be promoted again.
  virtual void demote(Reason reason) = 0;
  /// The same for good, in every process.
  void pin(Reason reason);
  /// For the child of a vfork, which has our memory but descriptors of its own.
  virtual void pin_for_borrower(Reason reason, int fd) = 0;

  [[nodiscard]] virtual bool answers_to(SocketId id) const noexcept = 0;
  virtual void on_mail(const Mail& mail) = 0;
  virtual void on_broker_lost() = 0;

  // ---- What a call would find.

  /// Which of poll's `wanted` events hold. With `edges`, it arms for more of what is ready too.
  virtual Readiness readiness(std::uint32_t wanted, Vigil& vigil, bool edges) = 0;
  /// What FIONREAD says, unless the kernel knows. May wait.
  virtual std::optional<std::size_t> unread() = 0;

 protected:
  explicit Socket(Kind its_kind) noexcept : Object(its_kind) {}
  ~Socket() = default;

  [[nodiscard]] virtual bool has_lease() const noexcept = 0;
  virtual void note_in_kernel(Errand /*errand*/, std::size_t /*moved*/) noexcept {}
  /// While it is engaged, and its last descriptor is still open. May wait.
  virtual void leave_before_close() = 0;
  virtual void note_fork() {}
  virtual void forget_leases_in_child() = 0;
  /// Starts afresh, and goes back to its pool.
  virtual void recycle() = 0;

  unsigned& errands(Errand errand) noexcept {
    return state_.errands[static_cast<std::size_t>(errand)];
  }
  [[nodiscard]] bool is_watched() const noexcept;
  /// Whether a thread may be waiting for it to be readable where no bell reaches.
  [[nodiscard]] bool is_awaited_in_kernel() noexcept;
  void mark_pinned(Reason reason) noexcept;
  /// What keeps any kind of socket from the rings.
  [[nodiscard]] Reason common_obstacle() const;
  /// Has the sleep of an arming `vigil` end when the kernel has more than `ready`.
  void watch_in_kernel(std::uint32_t wanted, std::uint32_t ready, Vigil& vigil) const;

  template <class Done>
  bool wait_until(Done done, Duration patience, Duration longest_nap) {
    const Time start = Clock::now();
    for (tend_lease(); !done(); tend_lease()) {
      const Duration waited = Clock::now() - start;
      if (waited >= patience) {
        return false;
      }
      // Another thread may take the mail, and the far end sends none.
      const Unlocked meanwhile(&lock);
      await_mail(std::clamp<Duration>(waited / 4, std::chrono::microseconds(100), longest_nap));
    }
    return true;
  }

  std::atomic<bool> plain_ = false;
  std::atomic<bool> attended_ = false;
  SocketState state_;

 private:
  template <class>
  friend class Use;

  void close();

  PrivateFd keeper_;  // Keeps it open for calls that outlast its last descriptor.
};

/// Holds a socket's lock, and keeps it from being recycled even while that is let go.
template <class Held>
class Use {
 public:
  /// Empty if the descriptor is no such socket that we know.
  explicit Use(int fd) noexcept : socket_(table.find_and_lock<Held>(fd)) {
    if (socket_ != nullptr) {
      ++common().state_.users;
    }
  }
  /// Empty if it is not open.
  explicit Use(Held& socket) noexcept : socket_(&socket) {
    socket.lock.lock();
    if (socket.is_open()) {
      ++common().state_.users;
    } else {
      socket.lock.unlock();
      socket_ = nullptr;
    }
  }
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;

  ~Use() {
    if (socket_ == nullptr) {
      return;
    }
    if (common().state_.users == 1 && common().state_.descriptors.empty()) [[unlikely]] {
      common().close();
    } else {
      --common().state_.users;
    }
    socket_->lock.unlock();
  }

  explicit operator bool() const noexcept { return socket_ != nullptr; }
  Held* operator->() const noexcept { return socket_; }
  Held& operator*() const noexcept { return *socket_; }

 private:
  [[nodiscard]] Socket& common() const noexcept { return *socket_; }

  Held* socket_;
};

using SocketUse = Use<Socket>;

// What a socket's own calls return besides a count or -errno.
constexpr long kAskKernel = LONG_MIN;
constexpr long kStartAgain = LONG_MIN + 1;

/// Whether calls on the descriptor are any business of that kind of socket.
template <class Held = Socket>
bool is_tracked(int fd) noexcept {
  const Held* socket = table.find<Held>(fd);
  return socket != nullptr && !socket->is_plain() && !self.inside;
}

/// Counts a call that goes to the kernel alone, from inside one section until its own end.
class KernelErrand {
 public:
  KernelErrand() = default;
  KernelErrand(Socket& socket, Errand errand) noexcept
      : socket_(&socket), id_(socket.id()), errand_(errand) {
    socket.begin_errand(errand);
  }
  KernelErrand(KernelErrand&& other) noexcept { *this = std::move(other); }
  KernelErrand& operator=(KernelErrand&& other) noexcept {
    std::swap(socket_, other.socket_);
    id_ = other.id_;
    errand_ = other.errand_;
    return *this;
  }
  ~KernelErrand() noexcept(false) {
    if (socket_ != nullptr) {
      finish();
    }
  }

  std::size_t moved = 0;

 private:
  void finish();

  Socket* socket_ = nullptr;
  SocketId id_{};
  Errand errand_{};
};

}  // namespace porpoise::sockets
