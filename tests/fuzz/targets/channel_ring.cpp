// Both ends of a channel's ring, with a peer that writes anything into their inboxes.
#include <list>

#include "sisci/ring/receiver.hpp"
#include "sisci/ring/sender.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/sim/simulated_link.hpp"

namespace porpoise::fuzz {
namespace {

using test::kSmall;
using test::SimulatedLink;

enum class RingStep : std::uint8_t {
  forge,
  send,
  receive,
  take_short,
  recall,
  move,
  signal,
  count
};

class ForgedRing {
 public:
  explicit ForgedRing(SimulatedLink::Kind kind)
      : kind_(kind),
        sender_(add_link().left().path, kSmall, false),
        receiver_(links_.back().right().path, kSmall, false) {}

  void take(Input step) {
    switch (static_cast<RingStep>(step.take() % static_cast<int>(RingStep::count))) {
      case RingStep::forge:
        return forge(step);
      case RingStep::send:
        sender_.try_send(std::vector<std::byte>(step.take()));
        return links_.back().settle();
      case RingStep::receive:
        return receive(step.take());
      case RingStep::take_short:
        return take_short(step.take());
      case RingStep::recall:
        return recall(step);
      case RingStep::move:
        return move();
      default:
        sender_.signal();
        receiver_.take_signals();
    }
  }

 private:
  SimulatedLink& add_link() { return links_.emplace_back(kind_, kSmall, 1); }

  void forge(Input step) {
    SimulatedLink& link = links_.back();
    const Bytes inbox = (step.take() % 2 == 0 ? link.right() : link.left()).path->inbox.bytes();
    const Bytes place = inbox.subspan(step.take<std::uint16_t>() % inbox.size());
    step.rest().copy(reinterpret_cast<char*>(place.data()), place.size());
  }

  [[nodiscard]] bool lies_in_an_inbox(ConstBytes record) {
    return std::any_of(links_.begin(), links_.end(), [&](SimulatedLink& link) {
      const std::byte* const start = link.right().path->inbox.data();
      return record.data() >= start &&
             record.data() + record.size() <= start + kSmall.inbox_bytes();
    });
  }

  void receive(std::size_t most) {
    if (receiver_.poll() == ring::Arrival::record) {
      const ConstBytes record = receiver_.record();
      insist(record.size() <= kSmall.max_record() && lies_in_an_inbox(record),
             "a record lies in its inbox");
      receiver_.consume(std::min(most, record.size()));
    }
    links_.back().settle();
  }

  void take_short(std::size_t room) {
    std::vector<std::byte> buffer(room);
    std::size_t size = 0;
    insist(receiver_.copy_ahead(buffer, 0) <= room, "the first pieces of a record fit");
    insist(!receiver_.try_take_short(buffer, size, 0, [] {}) || size <= room, "a record fits");
  }

  void recall(Input step) {
    sender_.refresh();
    insist(sender_.acknowledged() <= sender_.sent(), "only what was sent is acknowledged");
    std::vector<std::byte> buffer(step.take());
    sender_.recall(std::min(sender_.acknowledged() + step.take(), sender_.sent()), buffer);
    sender_.resend();
    receiver_.resend();
  }

  void move() {
    SimulatedLink& link = add_link();
    sender_.move_to(link.left().path);
    receiver_.move_to(link.right().path);
    link.settle();
  }

  SimulatedLink::Kind kind_;
  std::list<SimulatedLink> links_;
  ring::Sender sender_;
  ring::Receiver receiver_;
};

void forge_channel_ring(Input input) {
  ForgedRing ring(static_cast<SimulatedLink::Kind>(input.take() % 2));
  for (const Input& step : input.steps()) {
    ring.take(step);
  }
}

Seeds channel_forgeries() {
  const auto forge = [](bool at_sender, std::size_t offset) {
    return raw(RingStep::forge, at_sender, static_cast<std::uint16_t>(offset));
  };
  const std::string steps = in_steps(
      {raw(RingStep::send, '\x08'), raw(RingStep::send, '\xc8'), raw(RingStep::take_short, '\x40'),
       forge(false, kSmall.cell_offset(2)) +
           raw(ring::Tag::of(2, ring::Form::in_data, 100), std::uint64_t{0}, std::uint64_t{960}),
       forge(true, offsetof(ring::Header, consumed)) + raw(std::uint64_t{1}),
       raw(RingStep::recall, '\x40'), raw(RingStep::receive, '\xff'), raw(RingStep::move),
       raw(RingStep::receive, '\xff'), raw(RingStep::signal)});
  return {'\0' + steps, '\1' + steps};
}

}  // namespace

Target channel_ring() { return {"channel_ring", forge_channel_ring, channel_forgeries}; }

}  // namespace porpoise::fuzz
