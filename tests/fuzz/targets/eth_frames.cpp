// One end of an eth line, and a node manager's roll, with a peer that sends anything.
#include "nodemgr/eth/roll.hpp"
#include "sisci/fabric/eth/protocol/crc32c.hpp"
#include "sisci/os/failure.hpp"
#include "tests/eth/wire.hpp"
#include "tests/fuzz/target.hpp"

namespace porpoise::fuzz {
namespace {

namespace eth = fabric::eth;

enum class LineStep : std::uint8_t { bare_frame, sealed_frame, put, get, wait, count };

class ForgedLine {
 public:
  ForgedLine(Access access, bool follows)
      : access_(access), stream_({0, eth::kSmallestFrame, memory_, access, follows}) {
    roll_.enrol({{NodeId{4}, {}}}, {}, now_);
  }

  void take(Input step) {
    switch (static_cast<LineStep>(step.take() % static_cast<int>(LineStep::count))) {
      case LineStep::bare_frame:
        receive(datagram_of(step.rest()));
        break;
      case LineStep::sealed_frame:
        receive(with_seal(datagram_of(step.rest())));
        break;
      case LineStep::put:
        stream_.put(0, ConstBytes(source_).first(step.take<std::uint16_t>() % source_.size()),
                    &landed_);
        break;
      case LineStep::get:
        stream_.get(0, Bytes(replies_).last(1 + step.take()), &landed_);
        break;
      default:
        now_ += std::chrono::microseconds(step.take<std::uint16_t>());
    }
    check_transmissions();
  }

 private:
  static test::Datagram datagram_of(std::string_view bytes) {
    const ConstBytes all = std::as_bytes(std::span(bytes));
    return {all.begin(), all.end()};
  }

  /// No fuzzer finds a checksum.
  static test::Datagram with_seal(test::Datagram frame) {
    frame.resize(std::clamp(frame.size(), sizeof(eth::Header), eth::kLargestFrame));
    const auto length = static_cast<std::uint16_t>(frame.size());
    std::memcpy(&frame[offsetof(eth::Header, length)], &length, sizeof length);
    const std::uint32_t crc = eth::crc32c(0, ConstBytes(frame).subspan(sizeof(std::uint32_t)));
    std::memcpy(frame.data(), &crc, sizeof crc);
    return frame;
  }

  void receive(const test::Datagram& datagram) {
    const test::Datagram before = memory_;
    ConstBytes bytes = datagram;
    const eth::Parsed<eth::Frame> frame = eth::take_frame(bytes);
    const bool is_taken = frame && stream_.receive(*frame, now_);
    insist((is_taken && access_ == Access::read_write) || memory_ == before,
           "only a frame that is taken, on a line that may write, changes memory");
    if (frame && frame->body.size() >= sizeof(nodemgr::eth::Beacon)) {
      const auto beacon = eth::read_as<nodemgr::eth::Beacon>(frame->body);
      insist(roll_.hear(beacon, {}, {}, now_) == (beacon.node == NodeId{4}),
             "only a member's beacon counts");
      roll_.note_stranger(beacon, {}, now_);
    }
  }

  void check_transmissions() {
    for (const test::Datagram& datagram : test::transmissions(stream_, now_)) {
      ConstBytes bytes = datagram;
      insist(eth::take_frame(bytes) && bytes.empty() && datagram.size() <= eth::kSmallestFrame,
             "what is sent is a whole frame that fits");
    }
    insist(stream_.due() > now_ || !test::transmissions(stream_, now_).empty(),
           "a timer that has run out sends something");
  }

  const Access access_;
  // From the heap and of their exact sizes, so that a sanitizer sees any access past them.
  test::Datagram memory_ = test::Datagram(1000);
  test::Datagram source_ = test::Datagram(8000, std::byte{1});
  test::Datagram replies_ = test::Datagram(256);
  bool landed_ = false;
  eth::Time now_{std::chrono::hours(1)};
  eth::Stream stream_;
  nodemgr::eth::Roll roll_{eth::Standings(must(os::Region::anonymous(eth::Standings::kBytes)))};
};

void forge_line(Input input) {
  const std::uint8_t shape = input.take();
  ForgedLine line(static_cast<Access>(shape % 3), shape / 3 % 2 != 0);
  for (const Input& step : input.steps()) {
    line.take(step);
  }
}

Seeds line_forgeries() {
  const auto data = [](std::uint32_t sequence, eth::PieceKind kind) {
    return raw(LineStep::sealed_frame,
               eth::Header{.kind = eth::FrameKind::data,
                           .credit = 9,
                           .serial = sequence + 1,
                           .sequence = sequence},
               eth::PieceHeader{.offset_low = 8, .kind = kind, .bells = 1, .size = 8},
               std::uint64_t{7} << 56);
  };
  const std::string steps = in_steps(
      {raw(LineStep::put, std::uint16_t{7000}), raw(LineStep::get, '\7'),
       data(1, eth::PieceKind::get), data(0, eth::PieceKind::put), data(2, eth::PieceKind::reply),
       raw(LineStep::sealed_frame,
           eth::Header{.kind = eth::FrameKind::ack, .credit = 64, .serial = 5, .echo = 9, .ack = 2},
           '\x7e'),
       raw(LineStep::wait, std::uint16_t{60'000}),
       raw(LineStep::sealed_frame, eth::Header{.kind = eth::FrameKind::beacon},
           nodemgr::eth::Beacon{.node = NodeId{4}})});
  return {raw('\2') + steps, raw('\4') + steps};
}

}  // namespace

Target eth_frames() { return {"eth_frames", forge_line, line_forgeries}; }

}  // namespace porpoise::fuzz
