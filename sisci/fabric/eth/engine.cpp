#include "sisci/fabric/eth/engine.hpp"

#include "sisci/os/random.hpp"

namespace porpoise::fabric::eth {
namespace {

constexpr Span kTalkPeriod = std::chrono::milliseconds(10);
constexpr std::size_t kRawFramesPerTurn = 8;
constexpr std::size_t kLeastBulk = 1024;
// Looking at the ring is a load, but asking a socket is a system call.
constexpr Span kTimeUntilUdpIsQuiet = std::chrono::milliseconds(10);
constexpr Span kQuietUdpPeriod = std::chrono::microseconds(100);
// Beside its bytes, what a frame takes of the kernel's buffers at the least.
constexpr std::size_t kLeastOverhead = 512;

}  // namespace

// Ids start at random, so that frames for the port's last owner find no line.
Engine::Engine(Parts parts)
    : parts_(std::move(parts)), last_id_(static_cast<std::uint32_t>(os::random_number())) {}

void Engine::add(Line& line) {
  while (!lines_.emplace(++last_id_, &line).second) {
  }
  line.marks().id = last_id_;
  passive_lines_ += line.is_passive() ? 1U : 0U;
  touched_.reserve(std::bit_ceil(lines_.size()));
  timed_.reserve(std::bit_ceil(lines_.size()));
}

void Engine::remove(Line& line) noexcept {
  lines_.erase(line.marks().id);
  passive_lines_ -= line.is_passive() ? 1U : 0U;
  std::erase(touched_, &line);
  std::erase(timed_, &line);
  line.lose_addressee();
  publish_counts();
}

bool Engine::turn(Caller caller, Time now) {
  bool has_come = parts_.raw && take_raw(now);
  const bool may_skip_udp = parts_.raw && caller == Caller::poller &&
                            now - udp_heard_at_ > kTimeUntilUdpIsQuiet &&
                            now - udp_asked_at_ < kQuietUdpPeriod;
  has_come = (!may_skip_udp && take_udp(now)) || has_come;
  send_touched(now);
  if (now >= due_) {
    run_timers(now);
  }
  return has_come;
}

void Engine::catch_up(Time now) {
  // What comes after that much is newer than this call.
  const std::size_t room =
      parts_.udp->buffer_bytes() +
      (parts_.raw ? parts_.raw->capacity() * (parts_.raw->frame_size() + kLeastOverhead) : 0);
  for (const std::uint64_t end = room_freed_ + room;
       room_freed_ < end && turn(Caller::other, now);) {
  }
}

bool Engine::take_raw(Time now) {
  std::size_t taken = 0;
  for (; taken < kRawFramesPerTurn; ++taken) {
    const std::optional<RawCarrier::Arrival> arrival = parts_.raw->peek();
    if (!arrival) {
      break;
    }
    take_frames(arrival->frame, Encapsulation::raw, now);
    parts_.raw->release();
  }
  return taken != 0;
}

bool Engine::take_udp(Time now) {
  const std::optional<ConstBytes> datagrams = parts_.udp->receive();
  udp_asked_at_ = now;
  if (datagrams) {
    udp_heard_at_ = now;
    take_frames(*datagrams, Encapsulation::udp, now);
  }
  return datagrams.has_value();
}

void Engine::take_frames(ConstBytes bytes, Encapsulation way, Time now) {
  room_freed_ += bytes.size() + kLeastOverhead;
  do {
    ++counts_.received[number(way)];
    const Parsed<Frame> frame = take_frame(bytes);
    if (const Parsed<void> taken = frame ? deliver(*frame, now) : Dropped(frame.error()); !taken) {
      counts_.count(taken.error());
    }
  } while (!bytes.empty() && way == Encapsulation::udp);  // A device may pad a raw frame.
}

Parsed<void> Engine::deliver(const Frame& frame, Time now) {
  const auto found = lines_.find(frame.header.line);
  if (found == lines_.end() || frame.header.port != parts_.udp->port()) {
    return Dropped(Drop::stray);
  }
  Line& line = *found->second;
  Parsed<void> taken = line.receive(frame, now);
  if (taken && frame.header.kind == FrameKind::data) {
    count_talker(line, now);
    bulk_served_at_ = line.is_passive() && frame.body.size() >= kLeastBulk ? now : bulk_served_at_;
  }
  if (line.is_cut_off() || line.stream().is_choked()) {
    review(line, now);
  }
  touch(line);
  return taken;
}

void Engine::touch(Line& line) {
  if (!std::exchange(line.marks().is_touched, true)) {
    touched_.push_back(&line);
  }
}

void Engine::send_touched(Time now) {
  for (Line* const line : touched_) {
    line->marks().is_touched = false;
    send(*line, now);
  }
  touched_.clear();
}

void Engine::send(Line& line, Time now) {
  const std::optional<Stream::Addressee> addressee = line.addressee();
  if (!addressee) {
    return;
  }
  Stream& stream = line.stream();
  const std::uint64_t resent = stream.outbound().resent();
  for (bool more = true; more;) {
    more = stream.transmit(*addressee, credit_for(line), now, batch_);
    send_batch(line, *addressee);
  }
  counts_.resent += stream.outbound().resent() - resent;
  if (const Time due = stream.due(); due != kNever) {
    due_ = std::min(due_, due);
    if (!std::exchange(line.marks().is_timed, true)) {
      timed_.push_back(&line);
    }
  }
}

void Engine::send_batch(const Line& line, Stream::Addressee addressee) {
  const std::size_t frames = batch_.frames().size();
  if (frames == 0) {
    return;
  }
  if (line.is_enabled()) {
    const std::size_t unsent = line.encapsulation() == Encapsulation::raw
                                   ? parts_.raw->send(line.terms().far_mac, batch_)
                                   : parts_.udp->send(line.terms().far_ip, addressee.port, batch_);
    counts_.sent[number(line.encapsulation())] += frames - unsent;
    counts_.count(Drop::unsent, unsent);
  } else {
    counts_.count(Drop::link_down, frames);
  }
  batch_.clear();
}

void Engine::run_timers(Time now) {
  due_ = kNever;
  std::erase_if(timed_, [&](Line* line) {
    if (now >= line->stream().due()) {
      review(*line, now);
      send(*line, now);
    }
    const Time due = line->addressee() ? line->stream().due() : kNever;
    due_ = std::min(due_, due);
    line->marks().is_timed = due != kNever;
    return due == kNever;
  });
}

void Engine::review(Line& line, Time now) {
  if (line.review(now)) {
    parts_.link_news.ring();
  }
}

void Engine::count_talker(Line& line, Time now) noexcept {
  if (now >= period_ends_) {
    former_talkers_ = now < period_ends_ + kTalkPeriod ? talkers_ : 0;
    talkers_ = 0;
    period_ends_ = now + kTalkPeriod;
    ++period_;
  }
  talkers_ += std::exchange(line.marks().talked_in, period_) != period_ ? 1U : 0U;
}

std::uint16_t Engine::credit_for(const Line& line) const noexcept {
  const std::size_t capacity = line.encapsulation() == Encapsulation::raw
                                   ? parts_.raw->capacity()
                                   : parts_.udp->capacity(line.terms().frame_size);
  // One share is kept for lines that wake up.
  const std::size_t shares = std::max({talkers_, former_talkers_, std::size_t{1}}) + 1;
  return static_cast<std::uint16_t>(std::min<std::size_t>(capacity / shares, kLargestWindow));
}

void Engine::publish_counts() noexcept {
  counts_.move_to(*reinterpret_cast<Counters*>(parts_.counters->data()));
}

}  // namespace porpoise::fabric::eth
