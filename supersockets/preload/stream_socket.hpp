// One of the program's TCP sockets.
#pragma once

#include "supersockets/preload/lease.hpp"
#include "supersockets/preload/offer_pace.hpp"
#include "supersockets/preload/socket.hpp"

namespace porpoise::sockets {

class StreamSocket final : public Socket {
 public:
  enum class Side : std::uint8_t { unconnected, dialled, accepted };

  static constexpr bool is_kind(Kind kind) noexcept { return kind == Kind::stream; }

  StreamSocket() noexcept : Socket(Kind::stream) {}

  // ---- Its life: stream_socket.cpp.

  void note_connected(Side side);
  void note_dialled() override { note_connected(Side::dialled); }
  void note_in_kernel(Errand errand, std::size_t moved) noexcept override;
  void note_on_ring(std::size_t moved) noexcept { stream_.pace.note_call(moved); }

  // ---- Between TCP and the rings: promotion.cpp.

  void tend() override {
    const bool is_due = stream_.lease ? !stream_.lease->is_steady() : stream_.pace.is_due();
    if (is_due || state_.share) [[unlikely]] {
      tend_slowly();
    }
  }
  void note_use() override;
  void tend_lease() override;
  /// For a call so large that it is traffic enough. Returns whether a lease may come soon.
  bool expect_bulk();
  /// Waits for the outgoing ring, if SSOCKS_PROMOTE=eager asks for that.
  void await_eager_start();
  [[nodiscard]] bool waits_eagerly() const noexcept { return stream_.pace.waits_eagerly(); }

  [[nodiscard]] bool is_engaged() const noexcept override { return stream_.stage != Stage::quiet; }
  [[nodiscard]] bool is_served() const noexcept override { return has_lease(); }
  [[nodiscard]] const std::shared_ptr<Lease>& lease() const noexcept { return stream_.lease; }

  void release(Reason reason) override;
  void demote(Reason reason) override;
  void pin_for_borrower(Reason reason, int fd) override;
  /// Gives a move that is under way a moment to finish.
  void await_handover();
  /// The same, only if bytes that were readable a moment ago are on their way back to TCP.
  void await_unread_bytes();

  [[nodiscard]] bool answers_to(SocketId name) const noexcept override { return name == id(); }
  void on_mail(const Mail& mail) override;
  void on_broker_lost() override;

  // ---- What a call would find: readiness.cpp.

  [[nodiscard]] Way incoming() const noexcept {
    return stream_.lease ? stream_.lease->incoming(stream_.tcp_received) : Way::tcp;
  }
  [[nodiscard]] Way outgoing() const noexcept {
    return stream_.lease ? stream_.lease->outgoing() : Way::tcp;
  }
  Readiness readiness(std::uint32_t wanted, Vigil& vigil, bool edges) override;
  std::optional<std::size_t> unread() override;
  /// The bytes in the ring. A garbled ring resets the connection.
  std::size_t unread_in_ring();

 private:
  struct State {
    std::shared_ptr<Lease> lease;
    OfferPace pace;
    std::uint64_t tcp_sent = 0;
    std::uint64_t tcp_received = 0;
    std::uint64_t cookie = 0;
    Side side = Side::unconnected;
    Stage stage = Stage::quiet;
    std::optional<Reason> listed;  ///< What the broker shows, if it knows the socket.
    bool is_evicting = false;
  };

  [[nodiscard]] bool has_lease() const noexcept override { return stream_.lease != nullptr; }
  void leave_before_close() override;
  void forget_leases_in_child() override;
  void recycle() override;

  void tend_slowly();
  void claim();
  void evict();
  void offer();
  [[nodiscard]] Reason obstacle() const;
  void list(Reason reason);
  void engage(Stage stage);
  void on_lease(const Mail& mail);
  void on_ended(Reason reason);
  void open_incoming();
  void start_outgoing();
  [[nodiscard]] bool could_replay_at_once() const;
  bool wait_until_quiet(Duration patience);

  void look_at_rings(std::uint32_t wanted, Vigil& vigil, bool edges, Readiness& found);
  void look_at_tcp(std::uint32_t wanted, Vigil& vigil, bool edges, Readiness& found) const;

  State stream_;
};

extern constinit Forever<Pool<StreamSocket>> stream_sockets;

}  // namespace porpoise::sockets
