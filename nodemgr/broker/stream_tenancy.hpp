// The broker's side of a connection's lease: it watches over the rings, and moves it back to TCP.
#pragma once

#include "nodemgr/broker/tenancy.hpp"
#include "supersockets/stream/handover.hpp"

namespace porpoise::sockets {

class StreamTenancy final : public Tenancy {
 public:
  /// The most that one takes of the budget.
  static constexpr std::uint64_t kLargestCost = kInboxBytes + control_bytes(false);

  StreamTenancy(Parts parts, int socket) : Tenancy(std::move(parts)), socket_(socket) {}

  void leave(Reason reason, bool at_once) override;
  void on_program_gone() override;
  Left on_far_end_leaving(const Leave& news) override;
  void tick(os::Deadline now) override;
  void count() override;

 private:
  Result<> prepare(const os::Memory& inbox) override;
  void on_notice(const fabric::Notice& notice) override;
  void leave(Reason reason) { leave(reason, false); }
  void on_socket_event();
  [[nodiscard]] bool was_bypassed() const;
  [[nodiscard]] std::optional<Reason> reason_to_leave(os::Deadline now);

  void advance();
  void tell_far_end(bool is_slow);
  [[nodiscard]] bool is_hopeless(bool link_is_alive) const;
  [[nodiscard]] bool has_settled() const;
  void abort();
  void finish();

  End end_{};
  int socket_;
  os::Fd socket_events_;

  std::uint64_t counted_sent_ = 0;
  std::uint64_t counted_received_ = 0;
  Stillness reading_;
  Stillness credit_;

  std::optional<os::Deadline> leaving_since_;
  std::optional<os::Deadline> replayed_at_;
  std::optional<std::uint64_t> consumed_;
  Other program_ = Other::alive;
  bool must_freeze_ = false;
  bool far_broker_is_lost_ = false;
  std::optional<bool> told_frozen_;  // What the last notice said.
  bool is_asking_ = false;
  bool has_told_program_ = false;
  bool is_finished_ = false;

  std::shared_ptr<StreamTenancy*> alive_ = std::make_shared<StreamTenancy*>(this);
  os::EventLoop::Watch socket_watch_;
};

}  // namespace porpoise::sockets
