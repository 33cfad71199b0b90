// The broker's side of a flow's lease. The reader's keeps it until the ring is empty, and the
// writer's for as long as the reader may still return datagrams.
#pragma once

#include "nodemgr/broker/lookup.hpp"
#include "nodemgr/broker/tenancy.hpp"
#include "supersockets/flow/ring.hpp"

namespace porpoise::sockets {

class FlowTenancy final : public Tenancy {
 public:
  /// A UDP socket, of which we have no duplicate.
  struct Subject {
    Role role;
    Route route;
    std::uint64_t inode;
    pid_t process;
    int lookup;  ///< For find_receiver().
  };

  static std::size_t inbox_bytes(Role role, std::uint32_t window) {
    return role == Role::receiver ? flow::Shape::of(window).inbox_bytes() : flow::kPageBytes;
  }

  FlowTenancy(Parts parts, const Subject& subject) : Tenancy(std::move(parts)), subject_(subject) {}

  void leave(Reason reason, bool at_once) override;
  void on_program_gone() override;
  Left on_far_end_leaving(const Leave& news) override;
  void tick(os::Deadline now) override;
  void count() override;

  /// For a process that shares the socket, and has sealed the rings that it got by fork.
  /// Returns whether it should wait for this tenancy to finish.
  bool evict(Reason reason);

 private:
  Result<> prepare(const os::Memory& inbox) override;
  void on_notice(const fabric::Notice& notice) override;
  [[nodiscard]] bool reads() const { return subject_.role == Role::receiver; }
  [[nodiscard]] std::optional<Reason> reason_to_leave(os::Deadline now);

  void advance();
  void tell_far_end(flow::Cursor cursor);
  [[nodiscard]] bool reader_is_done(flow::Cursor cursor) const;
  void see_to_resending();
  void finish();

  Subject subject_;
  flow::Ring ring_{};

  struct {
    std::uint64_t datagrams = 0;
    std::uint64_t bytes = 0;
    std::uint64_t dropped = 0;
    std::uint64_t resent = 0;
    std::uint64_t bytes_resent = 0;
  } counted_;
  Stillness reading_;

  std::optional<Reason> reason_;
  std::optional<os::Deadline> abandoned_at_;  // When the program let go of the socket.
  std::optional<os::Deadline> far_end_gone_at_;
  std::optional<bool> told_returned_;  // What the last notice said.
  bool has_told_program_ = false;
  bool is_finished_ = false;
};

}  // namespace porpoise::sockets
