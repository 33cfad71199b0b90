// The broker's side of a lease: it watches over the rings, and moves the connection back to TCP.
#pragma once

#include "supersockets/broker/context.hpp"
#include "supersockets/stream/handover.hpp"

namespace porpoise::sockets {

class Tenancy {
 public:
  struct Partner {
    local::Far far;
    OfferId offer;
    Terms terms;
  };

  struct Handlers {
    std::function<void(Message, std::vector<os::SharedFd>)> tell_program;
    /// All bytes are on TCP. Comes once; the tenancy may be destroyed only afterwards.
    std::function<void(Reason, std::uint64_t consumed)> on_finished;
  };

  /// The most that one takes of the budget.
  static constexpr std::uint64_t kLargestCost = kInboxBytes + control_bytes(false);

  static Result<std::unique_ptr<Tenancy>> open(Context& context, const local::ConnectionEnd& end,
                                               const Bell& bell);
  Tenancy(Context& context, std::shared_ptr<fabric::Connection> connection);
  Tenancy(const Tenancy&) = delete;
  Tenancy& operator=(const Tenancy&) = delete;
  ~Tenancy();

  Result<> begin(int socket, std::uint32_t window, Partner partner,
                 std::shared_ptr<Listing> listing, Handlers handlers);

  /// `at_once` if this end's program needs it, and will not read the ring any more.
  void leave(Reason reason, bool at_once = false);
  void on_program_gone();
  Left on_far_end_leaving(const Leave& news);
  void tick(os::Deadline now);
  void check_link();
  /// Brings the counters up to date.
  void count();
  [[nodiscard]] std::uint64_t cost() const { return cost_; }

 private:
  /// A number, and since when it has had that value.
  struct Stillness {
    std::uint64_t value = 0;
    os::Deadline since = os::Clock::now();

    os::Clock::duration after(std::uint64_t now_value, os::Deadline now);
  };

  Result<> map(const os::Memory& inbox);
  void on_notice();
  [[nodiscard]] bool has_lower_link() const;
  void lend();
  void on_socket_event();
  [[nodiscard]] bool was_bypassed() const;
  [[nodiscard]] std::optional<Reason> reason_to_leave(os::Deadline now);
  [[nodiscard]] bool link_is_intact() const;

  void advance();
  void tell_far_end(bool is_slow);
  [[nodiscard]] bool is_hopeless(bool link_is_alive) const;
  [[nodiscard]] bool has_settled() const;
  void abort();
  void finish();

  Context& context_;
  std::shared_ptr<fabric::Connection> connection_;
  fabric::LinkState link_;
  std::vector<os::SharedFd> memory_;  // Until the program has it.
  std::array<os::Region, 3> regions_;
  End end_{};
  std::uint64_t cost_ = 0;

  int socket_ = -1;
  os::Fd socket_events_;
  std::uint32_t window_ = 0;
  Partner partner_{};
  std::shared_ptr<Listing> listing_;
  Handlers handlers_;

  std::uint64_t counted_sent_ = 0;
  std::uint64_t counted_received_ = 0;
  Stillness traffic_;
  Stillness reading_;
  Stillness credit_;
  Stillness lower_links_;

  bool is_lent_ = false;
  std::optional<os::Deadline> leaving_since_;
  std::optional<os::Deadline> replayed_at_;
  std::optional<std::uint64_t> consumed_;
  bool must_freeze_ = false;
  bool far_broker_is_lost_ = false;
  std::optional<bool> told_frozen_;  // What the last notice said.
  bool is_asking_ = false;
  bool has_told_program_ = false;
  bool is_finished_ = false;

  std::shared_ptr<Tenancy*> alive_ = std::make_shared<Tenancy*>(this);
  os::EventLoop::Watch socket_watch_;
  os::EventLoop::Watch connection_watch_;
};

}  // namespace porpoise::sockets
