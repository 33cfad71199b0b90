// Messages that are echoed in bursts, in each style of call, and then some that race with close().
#include <fmt/core.h>

#include "tests/chaos/worker/exchange.hpp"
#include "tests/rig/pattern.hpp"

namespace porpoise::chaos {
namespace {

constexpr std::size_t kMostBursts = 40;

/// One direction. Both ends make it from the plan, and so know each size and byte.
class Flow {
 public:
  explicit Flow(Exchange& exchange)
      : exchange_(exchange),
        channel_(exchange.channel),
        seed_(exchange.plan.word()),
        buffer_(channel_.max_message()) {}

  Result<> send(std::size_t size) {
    const Bytes message = Bytes(buffer_).first(size);
    test::fill(message, seed_, std::exchange(offset_, offset_ + size));
    if (exchange_.whim.one_in(2)) {
      return channel_.send(message);
    }
    return channel_.reserve(size).and_then([&](Bytes room) {
      std::copy(message.begin(), message.end(), room.begin());
      return channel_.commit(size);
    });
  }

  Result<> receive(std::size_t size) {
    if (exchange_.whim.one_in(2)) {
      return channel_.receive(buffer_).map(
          [&](std::size_t got) { check(Bytes(buffer_).first(got), size); });
    }
    return channel_.peek().and_then([&](ConstBytes message) {
      check(message, size);
      return channel_.consume();
    });
  }

 private:
  void check(ConstBytes message, std::size_t size) {
    if (message.size() != size) {
      wrong(fmt::format("bytes in a message: {} of them, not {}", message.size(), size));
    }
    insist_on_pattern(message, seed_, std::exchange(offset_, offset_ + size), "a message");
  }

  Exchange& exchange_;
  Channel& channel_;
  std::uint64_t seed_;
  std::uint64_t offset_ = 0;
  test::Buffer buffer_;
};

/// Often more than the ring holds.
std::vector<std::size_t> next_burst(Exchange& exchange) {
  std::vector<std::size_t> sizes(exchange.plan.size(64));
  for (std::size_t& size : sizes) {
    size = exchange.plan.size(exchange.channel.max_message());
  }
  return sizes;
}

void pass_burst(Exchange& exchange, Flow& flow, Result<> (Flow::*step)(std::size_t)) {
  for (const std::size_t size : next_burst(exchange)) {
    exchange.insist((flow.*step)(size));
    exchange.whim.dawdle();
  }
}

}  // namespace

void send_messages(Exchange& exchange) {
  Flow out(exchange);
  Flow back(exchange);
  for (std::size_t left = exchange.plan.size(kMostBursts); left > 0; --left) {
    pass_burst(exchange, out, &Flow::send);
    if (exchange.whim.one_in(8)) {
      // It may fail, but may never cost a byte.
      std::ignore = exchange.channel.resume(exchange.any_adapter());
    }
    pass_burst(exchange, back, &Flow::receive);
  }
  pass_burst(exchange, out, &Flow::send);
}

void echo_messages(Exchange& exchange) {
  Flow out(exchange);
  Flow back(exchange);
  for (std::size_t left = exchange.plan.size(kMostBursts); left > 0; --left) {
    pass_burst(exchange, out, &Flow::receive);
    pass_burst(exchange, back, &Flow::send);
  }
  // A close on a link that is down may cut these short, but then never with a clean end.
  for (const std::size_t size : next_burst(exchange)) {
    if (const Result<> received = out.receive(size); !received) {
      if (received.error().code() != Errc::peer_lost) {
        wrong(fmt::format("end of a channel, with bytes missing: {}", received.error().message()));
      }
      cut_short();
    }
  }
  if (exchange.channel.peek()) {
    wrong("bytes in a channel, after its last message");
  }
}

}  // namespace porpoise::chaos
