#include "sisci/channel/duplex.hpp"

#include <thread>

#include "sisci/local/runtime_dir.hpp"

namespace porpoise::detail {

using fabric::Bell;
using fabric::Notice;
using Resident = os::BiasedLock::Resident;

/// Holds both directions still.
struct Duplex::Visit {
  explicit Visit(Duplex& duplex) : out(duplex.out_.lock), in(duplex.in_.lock) {}
  std::scoped_lock<os::BiasedLock> out;
  std::scoped_lock<os::BiasedLock> in;
};

Failure failure_for(Step step) noexcept {
  switch (step) {
    case Step::wait:
      return fail_fixed(Errc::timed_out, "timed out waiting for the other end; nothing was lost");
    case Step::ended:
    case Step::peer_closed:
      return fail_fixed(Errc::closed, "the other end has closed the connection");
    case Step::link_down:
      return fail_fixed(Errc::link_down,
                        "the link is down; nothing is lost, so wait for it to return (`porpoise "
                        "status` shows where), or resume on another adapter");
    case Step::peer_lost:
      return fail_fixed(
          Errc::peer_lost,
          "the other end has died, or left before all its data arrived; connect anew");
    case Step::displaced:
      return fail_fixed(Errc::id_in_use,
                        "another program took this id while the node manager restarted, so nobody "
                        "new can connect; create it again");
    case Step::shut_down:
      return fail_fixed(Errc::invalid_state, "this program has shut the sending direction down");
    case Step::closed:
      return fail_fixed(Errc::cancelled, "this program has closed what it was using");
    default:
      return fail_fixed(Errc::protocol_error,
                        "the other end wrote nonsense into the ring; close the connection");
  }
}

Failure too_large_to_receive(std::size_t size, std::size_t room) {
  return fail(Errc::message_too_large,
              "the next message has {} bytes, but the buffer only {}; it stays queued, so pass a "
              "larger buffer",
              size, room);
}

Duplex::Duplex(std::shared_ptr<SessionCore> session, const OpenPath& open,
               os::Clock::duration outage_limit)
    : session_(std::move(session)),
      out_{Step::done, {open.path, open.shape.outgoing, session_->settings().joined_host_barrier}},
      in_{Step::wait, {open.path, open.shape.incoming, session_->settings().joined_host_barrier}},
      bells_(open.bells),
      outage_limit_(outage_limit),
      peer_(open.far.node),
      path_(open.path),
      adapter_(open.far.adapter),
      epoch_(open.greeting.epoch),
      link_changes_at_resend_(path_->connection->link().changes) {}

Duplex::~Duplex() {
  const auto lock = session_->lock();
  let_go();
}

void Duplex::let_go() {
  tether_.reset();
  former_paths_.clear();
  outage_timer_.reset();
}

Result<> Duplex::start(Handlers handlers) {
  const auto lock = session_->lock();
  handlers_ = std::move(handlers);
  tether_ = TRY(Tether::create(*session_, path_->connection, {peer_, adapter_}));
  report_from(*tether_);
  return {};
}

Step Duplex::poll() noexcept {
  if (in_.condition == Step::closed) {
    return Step::closed;
  }
  while (!leftovers_.empty() && in_.ring.poll() == ring::Arrival::nothing) {
    in_.ring.move_to(std::move(leftovers_.back()));
    leftovers_.pop_back();
  }
  switch (in_.ring.poll()) {
    case ring::Arrival::record:
      return Step::done;
    case ring::Arrival::end:
      return Step::ended;
    case ring::Arrival::nonsense:
      return Step::nonsense;
    default:
      return in_.condition;
  }
}

Step Duplex::take_record(Bytes buffer, std::size_t& size, std::size_t copied) noexcept {
  const ConstBytes record = in_.ring.record();
  size = record.size();
  if (size > buffer.size()) {
    return Step::too_large;
  }
  if (copied < size) {
    copier::copy(buffer.data() + copied, record.data() + copied, size - copied,
                 copier::route_for(size));
  }
  in_.ring.consume(size);
  return Step::done;
}

Step Duplex::try_receive(Bytes buffer, std::size_t& size) noexcept {
  return receiving([&](const ring::Receiver&) { return take_record(buffer, size, 0); });
}

Step Duplex::try_receive(Bytes buffer, std::size_t& size, std::size_t& copied) noexcept {
  const Resident resident(in_.lock);
  const Step step = poll();
  if (step == Step::wait) {
    copied = in_.ring.copy_ahead(buffer, copied);
  }
  return step == Step::done ? take_record(buffer, size, copied) : step;
}

Result<> Duplex::commit(std::size_t size) {
  const Resident resident(out_.lock);
  // What has its room already is taken even while the link is down, and goes when it returns.
  if (out_.condition > Step::link_down) {
    return failure_for(out_.condition);
  }
  const std::optional<std::size_t> reserved = out_.ring.reserved();
  if (!reserved) {
    return fail_fixed(Errc::invalid_state, "there is nothing to commit; reserve() first");
  }
  TRY(check_range(0, size, *reserved, "the reservation"));
  out_.ring.commit(size);
  return {};
}

Result<> Duplex::consume(std::optional<std::size_t> size) {
  const Resident resident(in_.lock);
  if (in_.condition == Step::closed) {
    return failure_for(Step::closed);
  }
  if (!in_.ring.holds_record()) {
    return fail_fixed(Errc::invalid_state, "there is nothing to consume; peek() first");
  }
  const std::size_t left = in_.ring.record().size();
  TRY(check_range(0, size.value_or(left), left, "the message"));
  in_.ring.consume(size.value_or(left));
  return {};
}

Result<> Duplex::shutdown() {
  const Resident resident(out_.lock);
  if (out_.ring.finished() && out_.condition != Step::closed) {
    return {};
  }
  if (out_.condition > Step::link_down) {
    return failure_for(out_.condition);
  }
  out_.ring.finish();
  out_.condition = Step::shut_down;
  ring_own(Bell::room);  // A wait set may be asleep on it.
  return {};
}

bool Duplex::is_ready(Bell direction) noexcept {
  if (direction == Bell::data) {
    const Resident resident(in_.lock);
    return poll() != Step::wait;
  }
  return sending([](ring::Sender& ring) {
           return ring.has_room_for(ring.geometry().max_record());
         }) != Step::wait;
}

bool Duplex::has_signals() noexcept {
  const Resident resident(in_.lock);
  return in_.ring.signals_due() != 0;
}

void Duplex::arm(Bell direction) noexcept {
  const Resident resident(direction == Bell::data ? in_.lock : out_.lock);
  (direction == Bell::data ? in_.ring.sleeper() : out_.ring.sleeper()).arm();
}

bool Duplex::shares_core(Bell direction) noexcept {
  const Resident resident(direction == Bell::data ? in_.lock : out_.lock);
  return (direction == Bell::data ? in_.ring.sleeper() : out_.ring.sleeper()).shares_core();
}

void Duplex::report_from(Tether& tether) {
  tether.report_to({.on_notice = [this](const Notice& notice) { on_notice(notice); },
                    .on_link = [this](bool up) { on_link(up); },
                    .on_link_news = handlers_.on_link_news,
                    .bytes_moved = [this] { return out_.ring.sent(); }});
}

void Duplex::on_notice(const Notice& notice) {
  superseded_ = superseded_ || notice.kind == Notice::Kind::superseded;
  if (!notice.is_last()) {
    return;
  }
  if (superseded_) {
    // The new path is at hand, unless we were too short of descriptors to take it.
    outage_timer_ =
        session_->loop().after(local::kRequestTimeout, [this] { lose_peer(Step::peer_lost); });
  } else {
    lose_peer(notice.kind == Notice::Kind::goodbye ? Step::peer_closed : Step::peer_lost);
  }
}

void Duplex::lose_peer(Step how) {
  outage_timer_.reset();
  {
    const std::scoped_lock visit(in_.lock);
    for (const FormerPath& former : std::exchange(former_paths_, {})) {
      leftovers_.push_back(former.path);
    }
  }
  peer_gone_ = true;
  enter(how);
  if (const auto on_peer_gone = handlers_.on_peer_gone) {
    on_peer_gone();
  }
}

void Duplex::on_link(bool up) {
  outage_timer_.reset();
  if (up) {
    link_changes_at_resend_ = path_->connection->link().changes;
    if (path_->is_lossy()) {
      const Visit visit(*this);
      out_.ring.resend();
      in_.ring.resend();
    }
    enter(Step::done);
  } else if (outage_limit_.count() <= 0) {
    enter(Step::link_down);
  } else {
    enter(Step::wait);
    outage_timer_ = session_->loop().after(outage_limit_, [this] { enter(Step::link_down); });
  }
}

void Duplex::enter(Step condition) {
  condition_ = condition;
  {
    const Visit visit(*this);
    // What this program has ended stays so, whatever becomes of the link or the peer.
    if (!out_.ring.finished()) {
      out_.condition = condition;
    }
    // A clean end is a record in the ring; a goodbye without one means that data is missing.
    in_.condition = condition == Step::done          ? Step::wait
                    : condition == Step::peer_closed ? Step::peer_lost
                                                     : condition;
  }
  ring_own(Bell::data);
  ring_own(Bell::room);
}

void Duplex::ring_own(Bell bell) const noexcept {
  if (const std::optional<os::Doorbell>& own = bells_[bell]) {
    own->ring();
  }
}

Result<> Duplex::check_peer() const {
  const auto lock = session_->lock();
  return peer_gone_ ? Result<>(failure_for(condition_)) : Result<>();
}

Result<> Duplex::move_to(OpenPath open) {
  const auto lock = session_->lock();
  auto tether = TRY(Tether::create(*session_, open.path->connection, open.far));
  if (condition_ == Step::closed) {
    return failure_for(Step::closed);
  }
  if (open.greeting.epoch <= epoch_ || peer_gone_) {
    tether->send({Notice::Kind::superseded});
    return check_peer();
  }
  link_changes_at_resend_ = open.path->connection->link().changes;
  {
    const Visit visit(*this);
    out_.ring.move_to(open.path);
    in_.ring.move_to(open.path);
  }
  leave_path();
  tether_ = std::move(tether);
  path_ = std::move(open.path);
  adapter_ = open.far.adapter;
  epoch_ = open.greeting.epoch;
  enter(Step::done);
  report_from(*tether_);
  return {};
}

void Duplex::leave_path() {
  outage_timer_.reset();
  tether_->send({Notice::Kind::superseded});
  if (std::exchange(superseded_, false)) {
    return;
  }
  const auto former = former_paths_.insert(former_paths_.end(), {path_, std::move(tether_)});
  former->tether->report_to({.on_notice = [this, former](const Notice& notice) {
    if (notice.kind == Notice::Kind::superseded) {
      former_paths_.erase(former);
    }
  }});
}

bool Duplex::has_landed(os::EventLoop::Lock& lock) {
  if (const std::shared_ptr<ring::Path> path = path_; path->window.ordered()) {
    lock.unlock();
    const bool landed = path->connection->await_landing(
        std::max<os::Clock::duration>(outage_limit_, local::kRequestTimeout));
    lock.lock();
    // A path that was left has ended too, but what it carried is then sent again.
    return landed && path == path_ && !superseded_;
  }
  path_->window.barrier();
  const fabric::LinkState link = path_->connection->link();
  return path_->window.coherent() || (link.up && link.changes == link_changes_at_resend_);
}

Result<> Duplex::close() {
  auto lock = session_->lock();
  if (condition_ == Step::closed) {
    return {};
  }
  {
    const std::scoped_lock visit(out_.lock);
    if (!out_.ring.finished()) {
      out_.ring.finish();
    }
    out_.condition = Step::closed;
  }
  // The service thread resends if the link returns, or if the peer moves to another.
  const os::Deadline deadline = os::Clock::now() + outage_limit_;
  bool landed = has_landed(lock);
  while (!landed && !peer_gone_ && os::Clock::now() < deadline) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lock.lock();
    if (tether_) {
      tether_->check_link();  // Our own barrier may be the only one to have seen a failure.
    }
    landed = has_landed(lock);
  }
  enter(Step::closed);
  let_go();
  if (landed) {
    return {};
  }
  return path_->window.ordered() && link_is_up()
             ? fail_fixed(Errc::timed_out,
                          "closed while the other end was not running, so what was sent last may "
                          "not have arrived")
             : fail_fixed(Errc::link_down,
                          "closed while the link was down, so what was sent last may not have "
                          "arrived");
}

ChannelPosition Duplex::position() {
  const auto lock = session_->lock();
  const Visit visit(*this);
  out_.ring.refresh();
  return {out_.ring.sent(), out_.ring.acknowledged(), in_.ring.received(), epoch_, adapter_};
}

Result<std::size_t> Duplex::recall(std::uint64_t offset, Bytes buffer) {
  const auto lock = session_->lock();
  const std::scoped_lock visit(out_.lock);
  if (offset < out_.ring.acknowledged() || offset > out_.ring.sent()) {
    return fail(Errc::out_of_range, "cannot recall offset {}: the bytes kept are from {} to {}",
                offset, out_.ring.acknowledged(), out_.ring.sent());
  }
  return out_.ring.recall(offset, buffer);
}

}  // namespace porpoise::detail
