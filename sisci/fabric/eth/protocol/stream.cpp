#include "sisci/fabric/eth/protocol/stream.hpp"

namespace porpoise::fabric::eth {

void Stream::put(std::uint64_t offset, ConstBytes from, bool* landed) {
  state_.out.operations().add(PieceKind::put, offset, from, landed);
  if (landed != nullptr) {
    state_.out.hurry();
  }
}

void Stream::get(std::uint64_t offset, Bytes to, bool* landed) {
  state_.out.operations().add_get(offset, to.size());
  state_.target.await_reply(to, landed);
}

void Stream::enter(std::uint32_t epoch) {
  epoch_ = epoch;
  state_ = State(terms_);
}

Parsed<void> Stream::judge(const Frame& frame) const noexcept {
  if (frame.header.key != terms_.key) {
    return Dropped(Drop::wrong_key);
  }
  if (frame.header.kind == FrameKind::beacon) {
    return Dropped(Drop::stray);
  }
  const std::int64_t epoch = widened(frame.header.epoch, epoch_);
  if (epoch < epoch_ || (epoch > epoch_ && !terms_.follows)) {
    return Dropped(Drop::stale);
  }
  return frame.header.kind == FrameKind::data ? state_.target.judge(frame.body) : Parsed<void>();
}

Parsed<Bells> Stream::receive(const Frame& frame, Time now) {
  if (const Parsed<void> judged = judge(frame); !judged) {
    if (judged.error() == Drop::stale && !terms_.follows) {
      state_.in.owe_ack(now);  // Or the far end would keep asking about an epoch that is over.
    }
    return Dropped(judged.error());
  }
  if (frame.header.epoch != epoch_) {
    enter(frame.header.epoch);
  }
  std::optional<Outbound::Feedback> feedback = state_.out.read_feedback(frame);
  if (!feedback) {
    return Dropped(Drop::forbidden);
  }
  if (state_.in.note(frame.header, now)) {
    state_.far_is_choked = (frame.header.flags & kIsChoked) != 0;
  } else {
    feedback->credit.reset();
  }
  state_.out.take(*feedback, now);
  if (frame.header.kind != FrameKind::data) {
    return Bells{};
  }
  if (queued().size() >= kMostOperations) {
    return Dropped(Drop::forbidden);
  }
  Bells bells = 0;
  const auto land = [&](ConstBytes body) {
    bells |= state_.target.land(body, state_.out.operations());
  };
  return state_.in.take(frame, now, land).map([&] { return bells; });
}

bool Stream::transmit(Addressee addressee, std::uint16_t credit, Time now, Batch& batch) {
  const auto stamped = [&] {
    Header header{
        .port = addressee.port, .line = addressee.line, .key = terms_.key, .epoch = epoch_};
    header.flags = state_.out.is_choked() ? kIsChoked : 0;
    state_.in.stamp(header, std::clamp<std::uint16_t>(credit, 1, kLargestWindow));
    return header;
  };
  while (state_.out.can_send_data()) {
    if (!batch.has_room_for(terms_.frame_size)) {
      return true;
    }
    state_.out.send_data(stamped(), now, batch);
  }
  if (now < due()) {
    return false;
  }
  if (!batch.has_room_for(sizeof(Header) + sizeof(Inbound::Bitmap))) {
    return true;
  }
  Header header = stamped();
  state_.out.stamp_ack(header, now);
  Inbound::Bitmap bitmap{};
  batch.begin();
  batch.copy(state_.in.list_held(bitmap));
  batch.end(header);
  return false;
}

void Stream::take(Mark mark) noexcept {
  if (mark.epoch == epoch_) {
    state_.out.take_ack(mark.ack);
  }
}

}  // namespace porpoise::fabric::eth
