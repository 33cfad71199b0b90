#include "sisci/channel/channel_core.hpp"

#include <thread>

namespace porpoise::detail {
namespace {

// The peer registers its end without waiting, and again after its manager restarts.
constexpr std::chrono::seconds kResumePatience{1};
constexpr std::chrono::milliseconds kResumePause{5};

}  // namespace

Result<fabric::Doorbells> make_channel_bells() {
  os::Doorbell data = TRY(os::Doorbell::create());
  os::Doorbell room = TRY(os::Doorbell::create());
  return fabric::Doorbells{std::move(data), std::move(room)};
}

Result<> check_channel_limits(std::size_t max_message, std::chrono::nanoseconds outage_limit) {
  if (max_message == 0 || max_message > ring::Geometry::kLargestLimit) {
    return fail(Errc::invalid_argument,
                "max_message is {} bytes, but must be from 1 byte to {}; write() takes any amount",
                max_message, size_text(ring::Geometry::kLargestLimit));
  }
  if (outage_limit.count() < 0 || outage_limit > std::chrono::days(1)) {
    return fail(Errc::invalid_argument, "outage_limit must be from zero to 24 hours");
  }
  return {};
}

Result<std::shared_ptr<ChannelCore>> ChannelCore::create(std::shared_ptr<SessionCore> session,
                                                         const OpenPath& open, Role role,
                                                         os::Clock::duration outage_limit) {
  auto core = std::make_shared<ChannelCore>(std::move(session), open, role, outage_limit);
  TRY(core->duplex_.start({.on_link_news = [raw = core.get()] {
    if (raw->pathfinder_) {
      raw->pathfinder_->reconsider();
    }
  }}));
  // Only the peer knows the id, so the id is the permission.
  core->entry_.open_soon({.kind = local::Kind::channel_end,
                          .id = core->key_of(role).id,
                          .permissions = Permissions::everyone(),
                          .exported = local::kAllAdapters});
  return core;
}

ChannelCore::ChannelCore(std::shared_ptr<SessionCore> session, const OpenPath& open, Role role,
                         os::Clock::duration outage_limit)
    : duplex_(std::move(session), open, outage_limit),
      max_message_(open.shape.outgoing.max_record()),
      receiving_{ring::Waiter(duplex_.session().settings().spin), open.bells.data.value()},
      sending_{ring::Waiter(duplex_.session().settings().spin), open.bells.room.value()},
      role_(role),
      secret_(open.greeting.secret),
      caller_(open.caller),
      reception_(
          duplex_.session(),
          {.vet = [this](const Greeting& proposal) { return vet(proposal); },
           .on_open = [this](OpenPath path) { std::ignore = take_chosen_path(std::move(path)); }}),
      entry_(duplex_.session(), {.on_incoming = [this](const local::Incoming& incoming) {
               reception_.receive(incoming);
             }}) {}

ChannelCore::~ChannelCore() {
  const auto lock = duplex_.session().lock();
  duplex_.let_go();  // Or it would call a pathfinder that is gone.
  stop_answering();
}

void ChannelCore::stop_answering() {
  const auto lock = duplex_.session().lock();
  pathfinder_.reset();
  entry_.close_soon();
  reception_.close();
}

bool ChannelCore::arm_for_poll(fabric::Bell direction) noexcept {
  if (duplex_.is_ready(direction)) {
    return false;
  }
  bell(direction).clear();
  duplex_.arm(direction);
  alert_wait_set(direction);
  return !duplex_.is_ready(direction);
}

void ChannelCore::alert_wait_set(fabric::Bell direction) noexcept {
  if (side(direction).watched) {
    bell(direction).ring();
  }
}

local::Key ChannelCore::key_of(Role role) const noexcept {
  return {local::Kind::channel_end, secret_ ^ static_cast<std::uint64_t>(role)};
}

Result<fabric::Doorbells> ChannelCore::vet(const Greeting& proposal) {
  if (proposal.to_callee_limit != max_message_ || proposal.to_caller_limit != max_message_) {
    return fail(Errc::protocol_error, "a new path must have rings of the old one's size");
  }
  highest_epoch_ = std::max(highest_epoch_, proposal.epoch);
  return duplex_.bells();
}

PathRequest ChannelCore::propose(AdapterNo adapter) {
  highest_epoch_ += highest_epoch_ % 2 == static_cast<std::uint64_t>(role_) ? 2U : 1U;
  return {.far = {duplex_.peer(), adapter},
          .key = key_of(role_ == Role::caller ? Role::callee : Role::caller),
          .greeting = {.to_callee_limit = max_message_,
                       .to_caller_limit = max_message_,
                       .secret = secret_,
                       .epoch = highest_epoch_},
          .bells = duplex_.bells()};
}

void ChannelCore::fail_over_within(Range range) {
  const auto lock = duplex_.session().lock();
  if (duplex_.session().adapters().size() > 1) {
    pathfinder_.emplace(duplex_, range, [this](AdapterNo adapter) { return propose(adapter); });
    pathfinder_->reconsider();
  }
}

Result<> ChannelCore::take_chosen_path(OpenPath open) {
  const auto lock = duplex_.session().lock();
  const AdapterNo adapter = open.far.adapter;
  TRY(duplex_.move_to(std::move(open)));
  if (pathfinder_ && duplex_.adapter() == adapter) {
    pathfinder_->settle();
  }
  return {};
}

Result<> ChannelCore::resume(AdapterNo adapter) {
  if (closed()) {
    return failure_for(Step::closed);
  }
  auto lock = duplex_.session().lock();
  TRY(duplex_.check_peer());
  const PathRequest request = propose(adapter);
  lock.unlock();
  for (const os::Deadline deadline = os::Clock::now() + kResumePatience;;) {
    auto open = dial_path(duplex_.session(), request, {});
    if (open) {
      return take_chosen_path(std::move(*open));
    }
    TRY(duplex_.check_peer());  // That is the better explanation, if it holds by now.
    if (open.error().code() != Errc::not_found || os::Clock::now() >= deadline) {
      return Failure(open.error());
    }
    std::this_thread::sleep_for(kResumePause);
  }
}

Result<> ChannelCore::close() {
  closed_.store(true, std::memory_order_release);
  Result<> outcome = duplex_.close();
  stop_answering();
  return outcome;
}

}  // namespace porpoise::detail
