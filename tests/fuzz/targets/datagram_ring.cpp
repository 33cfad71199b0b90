// Both ends of a flow's ring, with a peer that writes anything into the inboxes.
#include "supersockets/flow/reader.hpp"
#include "supersockets/flow/writer.hpp"
#include "tests/fuzz/target.hpp"

namespace porpoise::fuzz {
namespace {

namespace flow = sockets::flow;

enum class FlowStep : std::uint8_t { forge, write, read, end, count };

class ForgedFlow {
 public:
  explicit ForgedFlow(bool coherent)
      : writing_(flow::Ring::over(page_->data(), inbox_->data(), kShape, coherent, false)),
        reading_(flow::Ring::over(inbox_->data(), page_->data(), kShape, coherent, true)) {}

  void take(Input step) {
    switch (static_cast<FlowStep>(step.take() % static_cast<int>(FlowStep::count))) {
      case FlowStep::forge:
        return forge(step);
      case FlowStep::write:
        return write(step.take<std::uint16_t>() % (flow::kLargestOnIpv6 + 1));
      case FlowStep::read:
        return read();
      default:
        return end(step.take() % 3);
    }
  }

 private:
  static constexpr flow::Shape kShape = flow::Shape::of(100'000);

  /// From the heap and of its exact size, so that a sanitizer sees any access past it.
  template <std::size_t kSize>
  struct alignas(flow::ReaderPage) Memory : std::array<std::byte, kSize> {};

  void forge(Input step) {
    constexpr std::size_t kReach = 512;
    std::byte* const area =
        std::array{page_->data(), inbox_->data(), inbox_->data() + flow::kPageBytes}.at(
            step.take() % 3);
    const std::size_t offset = step.take() * sizeof(sockets::Word) % kReach;
    step.rest().copy(reinterpret_cast<char*>(area + offset), kReach - offset);
  }

  void write(std::size_t size) {
    if (writer_.admit(size)) {
      const Bytes place = writer_.place(size);
      std::fill(place.begin(), place.end(), std::byte{1});
      if (writer_.commit(size) == flow::Writer::Commit::in_doubt) {
        std::ignore = writer_.last_counts();
      }
    }
  }

  void read() {
    insist(reader_.arrived() - reading_.cursor().taken() <= kShape.cells(),
           "no more arrive than there are cells");
    if (const auto next = reader_.next()) {
      const Bytes payload = next->datagram.payload;
      insist(payload.data() >= inbox_->data() + flow::kPageBytes &&
                 payload.data() + payload.size() <= inbox_->data() + inbox_->size(),
             "a datagram lies in the inbox");
      insist(reader_.take(*next), "a reader that is alone gets what it was offered");
    }
    reader_.arm(reader_.arrived());
  }

  void end(int how) {
    reading_.stop(sockets::Reason::idle);
    insist(reading_.seal().is_sealed(), "a flow can be sealed");
    if (how != 0) {
      how == 1 ? reading_.discard() : void(reading_.give_back());
      insist(!reader_.next(), "nothing is read of what was given up");
    }
    if (writing_.claim_resending()) {
      writing_.finish_resending(-1, {});
    }
  }

  std::unique_ptr<Memory<flow::kPageBytes>> page_ = std::make_unique<Memory<flow::kPageBytes>>();
  std::unique_ptr<Memory<kShape.inbox_bytes()>> inbox_ =
      std::make_unique<Memory<kShape.inbox_bytes()>>();
  flow::Ring writing_;
  flow::Ring reading_;
  flow::Writer writer_{writing_};
  flow::Reader reader_{reading_};
};

void forge_flow(Input input) {
  ForgedFlow flow(input.take() % 2 == 0);
  for (const Input& step : input.steps(24)) {
    flow.take(step);
  }
}

Seeds flow_forgeries() {
  const std::string steps = in_steps(
      {raw(FlowStep::write, std::uint16_t{20}), raw(FlowStep::write, std::uint16_t{60'000}),
       raw(FlowStep::read), raw(FlowStep::forge, '\2', '\10', flow::Tag::of(1, 0, 65535).bits),
       raw(FlowStep::read), raw(FlowStep::write, std::uint16_t{9}), raw(FlowStep::end, '\2')});
  return {raw('\0') + steps, raw('\1') + steps};
}

}  // namespace

Target datagram_ring() { return {"datagram_ring", forge_flow, flow_forgeries}; }

}  // namespace porpoise::fuzz
