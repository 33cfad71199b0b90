// One end of a socket's rings and its handover, with a peer that writes anything into the inboxes.
#include "supersockets/stream/handover.hpp"
#include "supersockets/stream/reader.hpp"
#include "supersockets/stream/tcp.hpp"
#include "supersockets/stream/writer.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/fuzz/targets/live_node.hpp"

namespace porpoise::fuzz {
namespace {

using namespace sockets;

enum class StreamStep : std::uint8_t { forge, write, read, echo, hand_over, count };

/// From the heap and of its exact size, so that a sanitizer sees any access past it.
template <std::size_t kSize>
struct alignas(Inbox) Pages {
  std::array<std::byte, kSize> bytes{};
};

class ForgedStream {
 public:
  ForgedStream(bool coherent, std::size_t window)
      : end_(End::over(control_->bytes.data(), near_->bytes.data(), far_->bytes.data(), coherent)),
        window_(window),
        reader_(end_, window),
        writer_(end_, window) {}

  void take(Input step) {
    switch (static_cast<StreamStep>(step.take() % static_cast<int>(StreamStep::count))) {
      case StreamStep::forge:
        return forge(step);
      case StreamStep::write:
        return write(step.take<std::uint32_t>());
      case StreamStep::read:
        return read(step.take<std::uint32_t>());
      case StreamStep::echo:
        *near_ = *far_;  // Which gives the input checksums that are right.
        return;
      default:
        return hand_over(step.take() % 2 != 0);
    }
  }

 private:
  void forge(Input step) {
    std::byte* const inbox = (step.take() % 2 == 0 ? near_ : far_)->bytes.data();
    const std::size_t offset = step.take() % (sizeof(Inbox) / sizeof(Word)) * sizeof(Word);
    step.rest().copy(reinterpret_cast<char*>(inbox + offset), sizeof(Inbox) - offset);
  }

  void write(std::size_t wanted) {
    const std::size_t room = writer_.room(wanted);
    insist(room <= window_, "a writer stays within its window");
    const Stretch place = writer_.place(std::min(wanted, room));
    for (const Bytes piece : {place.first, place.second}) {
      std::fill(piece.begin(), piece.end(), std::byte{1});
    }
    writer_.commit(place.size());
    writer_.arm();
  }

  void read(std::size_t wanted) {
    const std::size_t unread = reader_.unread();
    insist(unread <= window_, "no more arrives than the window holds");
    const auto scratch = std::make_unique<Reader::Scratch>();
    const Stretch bytes = reader_.look(std::min(wanted, unread), *scratch);
    std::vector<std::byte> copy(bytes.first.begin(), bytes.first.end());
    copy.insert(copy.end(), bytes.second.begin(), bytes.second.end());
    reader_.consume(copy.size());
    reader_.arm();
  }

  void hand_over(bool for_both) {
    const auto sockets = tcp_pair();
    end_.control->tcp_mark.store(tcp::written(sockets[0]->get()));
    announce_leaving(end_, Reason::link_down);
    insist(leaving_reason(end_) == Reason::link_down, "an end's own reason stands");
    freeze(end_);
    if (for_both) {
      act_for_far_end(end_);
    }
    if (replay(end_, sockets[0]->get()) == Replay::impossible) {
      abort_stream(end_, sockets[0]->get());
    }
    insist(replayed_bytes(end_) <= kRingBytes, "no more is replayed than a ring holds");
  }

  using Memory = std::unique_ptr<Pages<kInboxBytes>>;

  Memory control_ = std::make_unique<Memory::element_type>();
  Memory near_ = std::make_unique<Memory::element_type>();
  Memory far_ = std::make_unique<Memory::element_type>();
  End end_;
  std::size_t window_;
  Reader reader_;
  Writer writer_;
};

void forge_socket_ring(Input input) {
  const bool coherent = input.take() % 2 == 0;
  ForgedStream stream(coherent, kRingBytes >> input.take() % 9);
  for (const Input& step : input.steps(24)) {
    stream.take(step);
  }
}

Seeds stream_forgeries() {
  const std::string steps = in_steps(
      {raw(StreamStep::write, 20), raw(StreamStep::echo), raw(StreamStep::read, 5),
       raw(StreamStep::forge, '\0', '\0', std::uint64_t{200'000}), raw(StreamStep::read, 1 << 20),
       raw(StreamStep::write, 1 << 20), raw(StreamStep::hand_over, true)});
  return {raw('\0', '\0') + steps, raw('\1', '\2') + steps};
}

}  // namespace

Target socket_ring() { return {"socket_ring", forge_socket_ring, stream_forgeries}; }

}  // namespace porpoise::fuzz
