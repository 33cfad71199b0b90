#include "sisci/interrupt/interrupt_core.hpp"

namespace porpoise::detail {
namespace {

using fabric::Bell;
using Resident = os::BiasedLock::Resident;

// A ring for records this large queues 255 short messages, or 64 of the longest.
constexpr std::size_t kDataLaneLimit = std::size_t{16} << 10;

Failure wait_failure(Step step) {
  return step == Step::wait ? fail_fixed(Errc::timed_out, "timed out waiting for an interrupt")
                            : failure_for(step);
}

Failure callback_is_set() {
  return fail_fixed(Errc::invalid_state, "the interrupt has a callback; clear that before waiting");
}

}  // namespace

Greeting interrupt_greeting(local::Kind kind) {
  constexpr std::size_t kUnused = ring::Geometry::kSmallestLimit;
  return {.to_callee_limit = kind == local::Kind::data_interrupt ? kDataLaneLimit : kUnused,
          .to_caller_limit = kUnused};
}

Result<std::shared_ptr<InterruptCore>> InterruptCore::create(std::shared_ptr<SessionCore> session,
                                                             local::Kind kind,
                                                             std::optional<InterruptId> id,
                                                             const Permissions& permissions) {
  auto core =
      std::make_shared<InterruptCore>(std::move(session), kind, TRY(os::Doorbell::create()));
  TRY(core->entry_.open({.kind = kind,
                         .id = wanted_id(id),
                         .permissions = permissions,
                         .exported = local::kAllAdapters}));
  return core;
}

InterruptCore::InterruptCore(std::shared_ptr<SessionCore> session, local::Kind kind,
                             os::Doorbell bell)
    : session_(std::move(session)),
      kind_(kind),
      bell_(std::move(bell)),
      waiter_(session_->settings().spin),
      subscription_(session_->callbacks()),
      reception_(*session_, {.vet = [this](const Greeting& proposal) { return vet(proposal); },
                             .on_open = [this](const OpenPath& open) { add_lane(open); }}),
      entry_(
          *session_,
          {.on_incoming = [this](const local::Incoming& incoming) { reception_.receive(incoming); },
           .on_displaced =
               [this] {
                 displaced_ = true;
                 bell_.ring();
               }}) {}

Step InterruptCore::nothing_yet() noexcept {
  // Said once, since the senders that it has work on.
  return displaced_.load(std::memory_order_relaxed) && displaced_.exchange(false) ? Step::displaced
                                                                                  : Step::wait;
}

template <class Attempt>
Step InterruptCore::await(const Timeout& timeout, Attempt attempt) {
  Step step = attempt();
  if (step == Step::wait) {
    waiter_.until([&] { return (step = attempt()) != Step::wait; }, *this, timeout);
  }
  return step;
}

Result<std::uint64_t> InterruptCore::wait_for_count(const Timeout& timeout) {
  if (subscription_.active()) [[unlikely]] {
    return callback_is_set();
  }
  std::uint64_t count = 0;
  const Step step = await(timeout, [&] { return take_count(count); });
  if (step != Step::done) [[unlikely]] {
    return wait_failure(step);
  }
  return count;
}

Result<DataInterrupt::Received> InterruptCore::wait_for_data(Bytes buffer, const Timeout& timeout) {
  if (subscription_.active()) [[unlikely]] {
    return callback_is_set();
  }
  DataInterrupt::Received received;
  const Step step = await(timeout, [&] { return take_data(buffer, received); });
  if (step == Step::too_large) [[unlikely]] {
    return too_large_to_receive(received.size, buffer.size());
  }
  if (step != Step::done) [[unlikely]] {
    return wait_failure(step);
  }
  return received;
}

Step InterruptCore::take_count(std::uint64_t& count) noexcept {
  const Resident resident(lock_);
  if (closed_) [[unlikely]] {
    return Step::closed;
  }
  count = std::exchange(inherited_count_, 0);
  for (const auto& lane : lanes_) {
    count += lane->take_signals();
  }
  return count != 0 ? Step::done : nothing_yet();
}

Step InterruptCore::take_data(Bytes buffer, DataInterrupt::Received& received) {
  Step outcome = Step::wait;
  bool met_dead_lane = false;
  {
    const Resident resident(lock_);
    outcome = closed_ ? Step::closed : Step::wait;
    for (std::size_t left = lanes_.size(); left != 0 && outcome == Step::wait; --left) {
      turn_ = turn_ < lanes_.size() ? turn_ : 0;
      Duplex& lane = *lanes_[turn_];
      const Step step = lane.try_receive(
          buffer.first(std::min(buffer.size(), DataInterrupt::kMaxSize)), received.size);
      received.from = lane.peer();
      if (step == Step::too_large && received.size <= DataInterrupt::kMaxSize) {
        return step;
      }
      ++turn_;
      outcome = step == Step::done ? step : outcome;
      met_dead_lane = met_dead_lane || (lane.peer_is_gone() && !has_trigger(lane));
    }
  }
  if (met_dead_lane) [[unlikely]] {
    retire_lanes();
  }
  return outcome == Step::wait ? nothing_yet() : outcome;
}

Result<> InterruptCore::on_count(std::function<void(std::uint64_t)> callback) {
  if (!callback) {
    subscription_.stop();
    return {};
  }
  return subscribe([this, callback = std::move(callback)] {
    std::uint64_t count = 0;
    const bool taken = take_count(count) == Step::done;
    if (taken) {
      callback(count);
    }
    return taken;
  });
}

Result<> InterruptCore::on_data(std::function<void(ConstBytes, NodeId)> callback) {
  if (!callback) {
    subscription_.stop();
    return {};
  }
  return subscribe([this, callback = std::move(callback)] {
    std::array<std::byte, DataInterrupt::kMaxSize> buffer;
    DataInterrupt::Received received;
    const bool taken = take_data(buffer, received) == Step::done;
    if (taken) {
      callback(ConstBytes(buffer).first(received.size), received.from);
    }
    return taken;
  });
}

Result<> InterruptCore::subscribe(std::function<bool()> deliver_one) {
  if (const auto lock = session_->lock(); !entry_.is_open()) {
    return failure_for(Step::closed);
  }
  // The doorbell is left ringing for as long as there may be more.
  TRY(subscription_.start(descriptor(),
                          [self = shared_from_this(), deliver_one = std::move(deliver_one)] {
                            if (!deliver_one() && !self->arm_for_poll()) {
                              self->bell_.ring();
                            }
                          }));
  bell_.ring();
  return {};
}

bool InterruptCore::arm_for_poll() {
  bell_.clear();
  arm();
  const Resident resident(lock_);
  // the recheck: what came before the arming rings no bell
  return !closed_ && !displaced_ && inherited_count_ == 0 &&
         std::none_of(lanes_.begin(), lanes_.end(),
                      [this](const auto& lane) { return has_trigger(*lane); });
}

bool InterruptCore::spinning_is_futile() noexcept {
  const Resident resident(lock_);
  return lanes_.empty() || std::any_of(lanes_.begin(), lanes_.end(), [](const auto& lane) {
           return lane->shares_core(Bell::data);
         });
}

void InterruptCore::arm() noexcept {
  const Resident resident(lock_);
  for (const auto& lane : lanes_) {
    lane->arm(Bell::data);
  }
}

bool InterruptCore::has_trigger(Duplex& lane) const noexcept {
  if (kind_ == local::Kind::interrupt) {
    return lane.has_signals();
  }
  // A sender that breaks the size limit silences only itself.
  return lane.receiving([](const ring::Receiver& ring) {
    return ring.record().size() <= DataInterrupt::kMaxSize ? Step::done : Step::nonsense;
  }) == Step::done;
}

Result<fabric::Doorbells> InterruptCore::vet(const Greeting& proposal) const {
  const Greeting expected = interrupt_greeting(kind_);
  if (proposal.to_callee_limit != expected.to_callee_limit ||
      proposal.to_caller_limit != expected.to_caller_limit) {
    return fail(Errc::protocol_error, "the greeting is not that of an interrupt's sender");
  }
  return fabric::Doorbells{.data = bell_};
}

void InterruptCore::add_lane(const OpenPath& open) {
  auto lane = std::make_unique<Duplex>(session_, open, os::Clock::duration::zero());
  if (!lane->start({.on_peer_gone = [this] { retire_lanes(); }})) {
    return;  // The sender sees its connection end.
  }
  const std::scoped_lock visit(lock_);
  // The waiter may be asleep, and knows nothing of this lane.
  lane->arm(Bell::data);
  if (has_trigger(*lane)) {
    bell_.ring();
  }
  lanes_.push_back(std::move(lane));
  entry_.report_use(lanes_.size());
}

void InterruptCore::retire_lanes() {
  const os::NoCancellation whole;
  const auto lock = session_->lock();
  const std::scoped_lock visit(lock_);
  std::erase_if(lanes_, [this](const auto& lane) {
    if (!lane->peer_is_gone()) {
      return false;
    }
    inherited_count_ += kind_ == local::Kind::interrupt ? lane->take_signals() : 0;
    return !has_trigger(*lane);
  });
  entry_.report_use(lanes_.size());
}

void InterruptCore::close() {
  subscription_.stop();
  entry_.close();
  const auto lock = session_->lock();
  reception_.close();
  {
    const std::scoped_lock visit(lock_);
    closed_ = true;
    lanes_.clear();
  }
  bell_.ring();
}

}  // namespace porpoise::detail
