// What stands behind Interrupt and DataInterrupt.
#pragma once

#include <porpoise/interrupt.hpp>

#include "sisci/channel/duplex.hpp"
#include "sisci/ring/waiter.hpp"
#include "sisci/session/entry.hpp"

namespace porpoise::detail {

/// What a sender to an interrupt of this kind proposes.
Greeting interrupt_greeting(local::Kind kind);

/// Atomics do not cross a link, so each sender has a ring of its own, called a lane. All lanes
/// share one doorbell. A plain interrupt uses only its lanes' signal counts.
class InterruptCore : public std::enable_shared_from_this<InterruptCore> {
 public:
  static Result<std::shared_ptr<InterruptCore>> create(std::shared_ptr<SessionCore> session,
                                                       local::Kind kind,
                                                       std::optional<InterruptId> id,
                                                       const Permissions& permissions);
  InterruptCore(std::shared_ptr<SessionCore> session, local::Kind kind, os::Doorbell bell);
  InterruptCore(const InterruptCore&) = delete;
  InterruptCore& operator=(const InterruptCore&) = delete;
  ~InterruptCore() { close(); }

  Result<std::uint64_t> wait_for_count(const Timeout& timeout);
  Result<DataInterrupt::Received> wait_for_data(Bytes buffer, const Timeout& timeout);

  Result<> on_count(std::function<void(std::uint64_t)> callback);
  Result<> on_data(std::function<void(ConstBytes, NodeId)> callback);

  bool arm_for_poll();
  void close();

  [[nodiscard]] int descriptor() const noexcept { return bell_.descriptor(); }
  [[nodiscard]] InterruptId id() const { return entry_.id<InterruptId>(); }

  // ---- As a ring::Bed.

  bool spinning_is_futile() noexcept;
  void arm() noexcept;
  void sleep(os::Deadline deadline) const { bell_.sleep(deadline); }

 private:
  Step nothing_yet() noexcept;
  Step take_count(std::uint64_t& count) noexcept;
  Step take_data(Bytes buffer, DataInterrupt::Received& received);
  template <class Attempt>
  Step await(const Timeout& timeout, Attempt attempt);

  /// `deliver_one` returns false when there was nothing to deliver.
  Result<> subscribe(std::function<bool()> deliver_one);

  bool has_trigger(Duplex& lane) const noexcept;
  Result<fabric::Doorbells> vet(const Greeting& proposal) const;
  void add_lane(const OpenPath& open);
  void retire_lanes();

  std::shared_ptr<SessionCore> session_;
  const local::Kind kind_;
  const os::Doorbell bell_;
  ring::Waiter waiter_;

  os::BiasedLock lock_;  // The waiter is its resident. It guards the next four, and the lanes' use.
  std::vector<std::unique_ptr<Duplex>> lanes_;
  std::uint64_t inherited_count_ = 0;  // From senders that have left.
  std::size_t turn_ = 0;
  bool closed_ = false;

  std::atomic<bool> displaced_ = false;
  Subscription subscription_;
  Reception reception_;
  Entry entry_;
};

}  // namespace porpoise::detail
