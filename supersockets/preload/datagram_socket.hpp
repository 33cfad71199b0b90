// One of the program's UDP sockets. The kernel keeps serving it, and the rings of its flows are
// further ways in and out.
#pragma once

#include "supersockets/preload/buffers.hpp"
#include "supersockets/preload/flows.hpp"

namespace porpoise::sockets {

class DatagramSocket final : public Socket {
 public:
  static constexpr bool is_kind(Kind kind) noexcept { return kind == Kind::datagram; }

  DatagramSocket() noexcept : Socket(Kind::datagram) {}

  // ---- Its life, and the way back to the kernel: datagram_socket.cpp.

  void note_dialled() override;
  void note_exit() override;
  /// After the kernel has accepted it. May wait.
  void note_option(int level, int name);

  void tend() override {
    const auto is_leaving = [](const auto& inlet) { return inlet->ring.is_leaving(); };
    if (own_.needs_care || state_.share || std::ranges::any_of(own_.inlets, is_leaving))
        [[unlikely]] {
      tend_slowly();
    }
  }
  void note_use() override;
  void tend_lease() override;

  [[nodiscard]] bool is_engaged() const noexcept override;
  [[nodiscard]] bool is_served() const noexcept override { return own_.is_served; }

  void release(Reason reason) override;
  void demote(Reason reason) override;
  void pin_for_borrower(Reason reason, int fd) override;

  // ---- The way to the rings: offers.cpp.

  /// A datagram has gone through the kernel, or is about to. Returns its flow if that was sighted.
  std::shared_ptr<Flow> note_traffic(Role role, const Endpoint& peer);
  void on_knock(const Route& route);

  [[nodiscard]] bool answers_to(SocketId name) const noexcept override {
    return name == id() || own_.flows.find(name) != nullptr;
  }
  void on_mail(const Mail& mail) override;
  void on_broker_lost() override;

  // ---- receiving.cpp and sending.cpp. A call returns a count, -errno, kAskKernel or kStartAgain.

  /// For an attended socket. With `is_follow_up`, it leaves an error for the next call.
  long receive(msghdr& header, int flags, bool is_follow_up);
  Readiness readiness(std::uint32_t wanted, Vigil& vigil, bool edges) override;
  std::optional<std::size_t> unread() override;

  long send(const msghdr& header, int flags);
  /// Whether send() would only count the datagram.
  [[nodiscard]] bool leaves_sending_to_kernel() const noexcept;
  /// Empty if only the kernel knows what to make of it.
  [[nodiscard]] std::optional<Endpoint> destination_of(const msghdr& header) const noexcept;

 private:
  struct State {
    std::vector<std::shared_ptr<Inlet>> inlets;
    std::vector<std::shared_ptr<Flow>> outgoing;  ///< Those with an outlet.
    Flows flows;
    std::optional<Endpoint> connected;
    int family = AF_UNSPEC;  ///< Known from the first offer on.
    bool needs_care = true;
    bool is_served = false;
    bool is_leased = false;  ///< What we have told the Share.
    bool is_evicting = false;

    std::size_t turn = 0;
    unsigned calls = 0;
    std::optional<SocketId> peeked;  ///< An inlet, or this socket for the kernel's queue.
    KernelPace pace;
    std::uint32_t kernel_events = 0;  ///< When it was last asked.
    std::uint32_t taken_from_kernel = 0;
  };

  /// Where the next datagram is. Without an inlet, in the kernel.
  struct Source {
    Inlet* inlet = nullptr;
    flow::Reader::Next next{};
  };

  [[nodiscard]] bool has_lease() const noexcept override { return own_.is_leased; }
  void leave_before_close() override;
  void note_fork() override;
  void forget_leases_in_child() override;
  void recycle() override;

  void tend_slowly();
  void tend_inlets();
  void update_attendance();
  [[nodiscard]] bool listens_eagerly();
  void release(Flow& flow, Reason reason);
  void seal_inlets(Reason reason);
  void release_inlets(Reason reason);
  void give_back_inlets();
  void evict(Reason reason);

  void offer(Flow& flow, std::optional<Route> route);
  [[nodiscard]] Reason obstacle() const;
  void list(Flow& flow, Reason reason);
  void on_lease(const std::shared_ptr<Flow>& flow, const Mail& mail);
  void on_ended(Flow& flow, Reason reason);

  std::uint32_t ask_kernel();
  std::uint32_t kernel_events(Vigil& vigil);
  bool must_wait_for_kernel(const Inlet& inlet);
  std::optional<Source> choose(Vigil& vigil);
  std::optional<Source> choose_owed(bool kernel_has_some);
  std::optional<long> take(msghdr& header, int flags, std::size_t room, Vigil& vigil);
  std::optional<long> take_from_ring(const Source& source, msghdr& header, int flags,
                                     std::size_t room);
  long take_from_kernel(msghdr& header, int flags);
  long await_datagram(msghdr& header, int flags, std::size_t room);

  Flow* flow_to(const Endpoint& peer) noexcept;
  std::shared_ptr<Flow> prepare_sending(const Endpoint& peer);
  long send_on(const Flow& flow, const Buffers& buffers, std::size_t size);

  State own_;
};

extern constinit Forever<Pool<DatagramSocket>> datagram_sockets;

}  // namespace porpoise::sockets
