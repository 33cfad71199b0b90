// Both ends of a link of the libfabric provider, with a relay between them that may change their
// records or add its own. While it does neither, all must complete, and with the right bytes.
#include "tests/fuzz/target.hpp"
#include "tests/fuzz/targets/live_node.hpp"
#include "tests/fuzz/targets/provider_end.hpp"

namespace porpoise::fuzz {
namespace {

/// A channel from each end to the relay. They outlast the inputs.
class Cabling {
 public:
  Cabling()
      : session_(must(Session::open({.node = LiveNode::kId, .runtime_dir = node_.runtime_dir()}))) {
    Listener listener = must(Listener::create(session_, kAnyId));
    for (std::optional<Channel>& channel : at_end) {
      channel = must(Channel::connect(session_, LiveNode::kId, listener.port(),
                                      {.max_message = provider::kLargestRecord}));
      at_relay.push_back(must(listener.accept()));
    }
  }

  void discard_records() {
    for (Channel* const channel : {&*at_end[0], &*at_end[1], &at_relay.front(), &at_relay.back()}) {
      while (must(channel->try_peek())) {
        must(channel->consume());
      }
    }
  }

 private:
  LiveNode node_;
  Session session_;

 public:
  std::array<std::optional<Channel>, 2> at_end;
  std::vector<Channel> at_relay;
};

enum class LinkStep : std::uint8_t { post, pump, relay, settle, close, change, forge, count };

constexpr std::array<std::uint64_t, 8> kCallKinds{FI_MSG | FI_SEND,
                                                  FI_TAGGED | FI_SEND,
                                                  FI_TAGGED | FI_SEND | FI_DELIVERY_COMPLETE,
                                                  FI_MSG | FI_RECV,
                                                  FI_TAGGED | FI_RECV,
                                                  FI_RMA | FI_READ,
                                                  FI_RMA | FI_WRITE,
                                                  FI_RMA | FI_WRITE | FI_REMOTE_CQ_DATA};

class RelayedLink {
 public:
  RelayedLink(Cabling& cabling, std::size_t budget)
      : cabling_(cabling), ends_{{{cabling.at_end[0], budget}, {cabling.at_end[1], budget}}} {}

  void take(Input step) {
    const auto kind = static_cast<LinkStep>(step.take() % static_cast<int>(LinkStep::count));
    const std::size_t side = step.take() % 2U;
    switch (kind) {
      case LinkStep::post:
        return post(side, step);
      case LinkStep::pump:
        return void(pump(side, static_cast<provider::Depth>(step.take() % 2)));
      case LinkStep::relay:
        return void(relay(side, 1U + step.take()));
      case LinkStep::settle:
        return settle();
      case LinkStep::close:
        return ends_.at(side).close_region(step.take());
      case LinkStep::change:
        return change(side, step);
      default:
        return forge(side, step);
    }
  }

  void finish() {
    do {
      settle();
    } while (ends_[0].receive_the_unexpected() || ends_[1].receive_the_unexpected());
    for (ProviderEnd& end : ends_) {
      insist(!is_honest_ || end.has_sent_everything(), "honest ends neither break nor stall");
      end.finish();
    }
    cabling_.discard_records();
  }

 private:
  /// Often enough to fill a window, a ring or the queue of answers.
  static std::size_t repeats(Input& step, std::size_t size) {
    return std::min<std::size_t>(1 + 2U * step.take(), 1 + 2 * provider::kWindow / (size + 1));
  }

  void post(std::size_t side, Input step) {
    const ProviderEnd::Call call{.flags = kCallKinds.at(step.take() % kCallKinds.size()),
                                 .size = step.take<std::uint16_t>(),
                                 .name = step.take(),
                                 .ignore = step.take(),
                                 .place = step.take<std::uint16_t>(),
                                 .buffer_count = 1 + step.take() % provider::kMostBuffers};
    for (std::size_t left = repeats(step, call.size); left != 0; --left) {
      ends_.at(side).post(call);
    }
    collect(side);
  }

  bool pump(std::size_t side, provider::Depth depth) {
    const bool worked = ends_.at(side).pump(depth);
    collect(side);
    return worked;
  }

  void collect(std::size_t side) {
    ends_.at(side).collect(is_honest_ ? &ends_.at(1 - side) : nullptr);
  }

  bool hand_to(std::size_t side, ConstBytes record) {
    return must(cabling_.at_relay[side].try_send(record)) == Push::done;
  }

  bool relay(std::size_t side, std::size_t most) {
    Channel& from = cabling_.at_relay[side];
    std::size_t count = 0;
    for (; count < most; ++count) {
      const std::optional<ConstBytes> record = must(from.try_peek());
      if (!record || !hand_to(1 - side, *record)) {
        break;
      }
      must(from.consume());
    }
    return count != 0;
  }

  void settle() {
    const auto advance = [this](std::size_t side) {
      return pump(side, provider::Depth::thorough) || relay(side, SIZE_MAX);
    };
    while (advance(0) || advance(1)) {
    }
  }

  /// Passes on the next record of `side`, with the input written over its header.
  void change(std::size_t side, Input step) {
    is_honest_ = false;
    std::vector<std::byte> record(provider::kLargestRecord);
    record.resize(must(cabling_.at_relay[side].try_receive(record)).value_or(0));
    const Bytes place = Bytes(record).subspan(std::min<std::size_t>(step.take(), record.size()));
    step.rest().copy(reinterpret_cast<char*>(place.data()), place.size());
    hand_to(1 - side, record);
  }

  void forge(std::size_t side, Input step) {
    is_honest_ = false;
    const auto padding = step.take<std::uint16_t>();
    const std::size_t count = repeats(step, padding);
    std::string record(step.rest());
    record.resize(std::min(record.size() + padding, provider::kLargestRecord));
    for (std::size_t sent = 0; sent < count; ++sent) {
      hand_to(side, std::as_bytes(std::span(record)));
    }
  }

  Cabling& cabling_;
  std::array<ProviderEnd, 2> ends_;
  bool is_honest_ = true;
};

void relay_provider_records(Input input) {
  static Cabling cabling;
  RelayedLink link(cabling, std::size_t{input.take()} << 12);
  for (const Input& step : input.steps()) {
    link.take(step);
  }
  link.finish();
}

Seeds provider_exchanges() {
  using provider::Header;
  using provider::Kind;
  const auto post = [](bool side, std::uint64_t flags, std::uint16_t size, std::uint8_t name,
                       std::uint8_t more_buffers = 2) {
    const auto kind = std::find(kCallKinds.begin(), kCallKinds.end(), flags) - kCallKinds.begin();
    return raw(LinkStep::post, side, static_cast<std::uint8_t>(kind), size, name, '\0',
               std::uint16_t{100}, more_buffers, '\1');
  };
  const auto forge = [](Header header, std::uint16_t payload) {
    header.length = sizeof header;
    return raw(LinkStep::forge, false, payload, '\0', header);
  };
  const std::string honest =
      in_steps({post(false, kCallKinds[2], 40'000, 7), post(true, FI_TAGGED | FI_RECV, 50'000, 7),
                post(false, FI_RMA | FI_READ, 40'000, ProviderEnd::kReadableKey),
                post(false, FI_RMA | FI_WRITE, 40'000, ProviderEnd::kWritableKey),
                post(true, FI_MSG | FI_SEND, 8, 0), post(false, FI_MSG | FI_RECV, 4, 0)});
  Seeds seeds{'\x10' + honest,
              '\0' + honest + in_steps({raw(LinkStep::change, false, '\1', '\4')})};
  // Each is just beyond what is allowed, with an offer and a read outstanding.
  const std::string waiting =
      in_steps({post(false, FI_MSG | FI_SEND, 39'999, 0, 0),
                post(false, FI_RMA | FI_READ, 30, ProviderEnd::kReadableKey, 0)});
  for (const std::string& lie :
       {forge({.kind = Kind::offer, .size = 16}, 1), forge({.kind = Kind::pull, .size = 40'000}, 0),
        in_steps(Seeds(2, forge({.kind = Kind::pull, .size = 1}, 0))),
        forge({.kind = Kind::read, .size = 2, .place = 0xffff}, 0),
        forge({.kind = Kind::write, .name = ProviderEnd::kWritableKey, .size = 1, .place = 0xffff},
              64),
        forge({.kind = Kind::more}, 8), forge({.kind = Kind::receipt}, 0),
        forge({.kind = Kind::answer}, 31),
        forge({.kind = Kind::credit, .name = provider::kWindow}, 0)}) {
    seeds.push_back('\x10' + waiting + lie);
  }
  return seeds;
}

}  // namespace

Target provider_records() {
  return {"provider_records", relay_provider_records, provider_exchanges};
}

}  // namespace porpoise::fuzz
