// One of the program's stream sockets, under all its descriptors.
#pragma once

#include "supersockets/preload/await.hpp"
#include "supersockets/preload/lease.hpp"
#include "supersockets/preload/offer_pace.hpp"
#include "supersockets/preload/registrations.hpp"
#include "supersockets/preload/share.hpp"

namespace porpoise::sockets {

/// What a thread is doing in the kernel alone, where no bell reaches it.
enum class Errand : std::uint8_t { read, write, poll };

/// How the program has asked its calls to wait. Known only while the socket is engaged.
struct Blocking {
  bool nonblocking = false;
  Duration receive_limit = kNoLimit;
  Duration send_limit = kNoLimit;
};

/// All that a socket starts afresh with when it is recycled.
struct SocketState {
  enum class Role : std::uint8_t { unconnected, dialled, accepted };
  enum class Stage : std::uint8_t { quiet, offered, released };

  std::shared_ptr<Lease> lease;
  Share share;
  OfferPace pace;
  std::uint64_t tcp_sent = 0;
  std::uint64_t tcp_received = 0;
  std::uint64_t refusals = 0;  ///< Writes that were cut short.
  Blocking blocking;
  Registrations registrations;

  std::vector<int> descriptors;
  SocketId id{};
  std::uint64_t cookie = 0;
  unsigned users = 0;  ///< Of SocketUse.
  std::array<unsigned, 3> errands{};
  unsigned yielders = 0;  ///< Threads that wait for it to be on TCP, and need it to stay there.
  Role role = Role::unconnected;
  Stage stage = Stage::quiet;
  Reason pinned = Reason::none;
  std::optional<Reason> listed;  ///< What the broker shows, if it knows the socket.
  std::uint8_t bell = 0;
  bool is_evicting = false;
};

/// Under its lock, except where it says otherwise. A call that waits lets go of the lock for that
/// time, and needs a SocketUse.
class Socket : public Object {
 public:
  static constexpr Kind kKind = Kind::socket;
  using Role = SocketState::Role;
  using Stage = SocketState::Stage;

  Socket() noexcept : Object(kKind) {}

  // ---- Hints that need no lock.

  /// It is on TCP for good, so calls can go straight to the kernel.
  [[nodiscard]] bool is_plain() const noexcept { return plain_.load(std::memory_order_relaxed); }
  /// Calls must not wait in the kernel alone.
  [[nodiscard]] bool is_attended() const noexcept {
    return attended_.load(std::memory_order_relaxed);
  }

  // ---- Its life: socket.cpp.

  void open(int fd);
  void note_connected(Role role);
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

  void begin_errand(Errand errand) noexcept { ++errands(errand); }
  void end_errand(Errand errand, std::size_t moved);
  void note_on_tcp(Errand errand, std::size_t moved) noexcept;
  void note_on_ring(std::size_t moved) noexcept { state_.pace.note_call(moved); }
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
  void note_exit() noexcept { state_.share.unclaim(); }

  // ---- Between TCP and the rings: promotion.cpp.

  /// Takes whatever step is due. Comes first in each call on the socket, and may wait.
  void tend() {
    const bool is_due = state_.lease ? !state_.lease->is_steady() : state_.pace.is_due();
    if (is_due || state_.share) [[unlikely]] {
      tend_slowly();
    }
  }
  /// The part of tend() that concerns other processes, for calls that move nothing.
  void note_use();
  void tend_lease();
  /// For a call so large that it is traffic enough. Returns whether a lease may come soon.
  bool expect_bulk();
  /// Waits for the outgoing ring, if SSOCKS_PROMOTE=eager asks for that.
  void await_eager_start();
  [[nodiscard]] bool waits_eagerly() const noexcept { return state_.pace.waits_eagerly(); }

  [[nodiscard]] bool is_engaged() const noexcept { return state_.stage != Stage::quiet; }
  [[nodiscard]] const std::shared_ptr<Lease>& lease() const noexcept { return state_.lease; }

  /// Starts to move it to TCP.
  void release(Reason reason);
  /// The same, and waits until all of its bytes are there. It may be promoted again.
  void demote(Reason reason);
  /// The same for good, in every process.
  void pin(Reason reason);
  /// For the child of a vfork, which has our memory but descriptors of its own.
  void pin_for_borrower(Reason reason, int fd);
  /// Gives a move that is under way a moment to finish.
  void await_handover();
  /// The same, only if bytes that were readable a moment ago are on their way back to TCP.
  void await_unread_bytes();

  void on_lease(const Mail& mail);
  void on_ended(Reason reason);
  void on_broker_lost();

  // ---- What a call would find: readiness.cpp.

  [[nodiscard]] Way incoming() const noexcept {
    return state_.lease ? state_.lease->incoming(state_.tcp_received) : Way::tcp;
  }
  [[nodiscard]] Way outgoing() const noexcept {
    return state_.lease ? state_.lease->outgoing() : Way::tcp;
  }
  /// Which of poll's `wanted` events hold. With `edges`, it arms for more of what is ready too.
  Readiness readiness(std::uint32_t wanted, Vigil& vigil, bool edges = false);
  /// What FIONREAD says.
  [[nodiscard]] std::size_t unread();
  /// The bytes in the ring. A garbled ring resets the connection.
  std::size_t unread_in_ring();

 private:
  friend class SocketUse;

  unsigned& errands(Errand errand) noexcept {
    return state_.errands[static_cast<std::size_t>(errand)];
  }
  [[nodiscard]] bool is_watched() const noexcept;
  void close();

  void tend_slowly();
  void claim();
  void evict();
  void offer();
  [[nodiscard]] Reason obstacle() const;
  void list(Reason reason);
  void engage(Stage stage);
  void open_incoming();
  void start_outgoing();
  [[nodiscard]] bool could_replay_at_once() const;
  template <class Done>
  bool wait_until(Done done, Duration patience, Duration longest_nap);
  bool wait_until_quiet(Duration patience);

  void look_at_rings(std::uint32_t wanted, Vigil& vigil, bool edges, Readiness& found);
  void look_at_tcp(std::uint32_t wanted, Vigil& vigil, bool edges, Readiness& found) const;

  std::atomic<bool> plain_ = false;
  std::atomic<bool> attended_ = false;
  SocketState state_;
  PrivateFd keeper_;  // Keeps it open for calls that outlast its last descriptor.
};

extern constinit Forever<Pool<Socket>> sockets;

/// Holds a socket's lock, and keeps it from being recycled even while that is let go.
class SocketUse {
 public:
  /// Empty if the descriptor is no socket that we know.
  explicit SocketUse(int fd) noexcept : socket_(table.find_and_lock<Socket>(fd)) {
    if (socket_ != nullptr) {
      ++socket_->state_.users;
    }
  }
  /// Empty if it is not open.
  explicit SocketUse(Socket& socket) noexcept : socket_(&socket) {
    socket.lock.lock();
    if (socket.is_open()) {
      ++socket.state_.users;
    } else {
      socket.lock.unlock();
      socket_ = nullptr;
    }
  }
  SocketUse(const SocketUse&) = delete;
  SocketUse& operator=(const SocketUse&) = delete;

  ~SocketUse() {
    if (socket_ == nullptr) {
      return;
    }
    if (socket_->state_.users == 1 && socket_->state_.descriptors.empty()) [[unlikely]] {
      socket_->close();
    } else {
      --socket_->state_.users;
    }
    socket_->lock.unlock();
  }

  explicit operator bool() const noexcept { return socket_ != nullptr; }
  Socket* operator->() const noexcept { return socket_; }
  Socket& operator*() const noexcept { return *socket_; }

 private:
  Socket* socket_;
};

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
