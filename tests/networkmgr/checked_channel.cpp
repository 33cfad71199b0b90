// Usage: checked_channel [PEER]
//
// Without a PEER it echoes one channel. With one it keeps a channel to that node busy and checks
// every byte; any error or wrong byte ends it. It prints "on ADAPTER at SECONDS paused SECONDS"
// after its first echo, the first on another adapter, and the first after a SIGUSR1. The times are
// the monotonic clock's, and the longest wait for echoes since the last such line.
#include <fmt/core.h>

#include <atomic>
#include <csignal>

#include "tests/rig/steps.hpp"

namespace porpoise::test {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::size_t kLongest = 9000;
constexpr std::uint64_t kBurst = 8;

std::atomic<bool> is_asked = true;

Buffer message_of(std::uint64_t number) {
  return pattern(number * 7919 % (number % 4 != 0 ? 48 : kLongest), number);
}

void echo(const Session& session) {
  Listener listener = ok(Listener::create(session, kPort, {.outage_limit = 1h}));
  Channel channel = ok(listener.accept());
  for (Buffer message(kLongest);;) {
    const std::size_t size = ok(channel.receive(message));
    ok(channel.send(Bytes(message).first(size)));
  }
}

void exchange_burst(Channel& channel, std::uint64_t first) {
  for (std::uint64_t number = first; number < first + kBurst; ++number) {
    ok(channel.send(message_of(number)));
  }
  for (std::uint64_t number = first; number < first + kBurst; ++number) {
    if (const auto verdict = same_bytes(ok(receive(channel, kForever)), message_of(number));
        !verdict) {
      throw std::runtime_error(fmt::format("CORRUPT: {}", verdict.message()));
    }
  }
}

void keep_busy(const Session& session, NodeId peer) {
  Channel channel = ok(Channel::connect(session, peer, kPort, {.wait = 60s, .outage_limit = 1h}));
  AdapterNo adapter{};
  Seconds longest{};
  auto last = std::chrono::steady_clock::now();
  for (std::uint64_t first = 0;; first += kBurst) {
    const bool must_tell = is_asked.exchange(false);
    const AdapterNo through = channel.position().adapter;
    exchange_burst(channel, first);
    const auto now = std::chrono::steady_clock::now();
    longest = std::max<Seconds>(longest, now - std::exchange(last, now));
    if (std::exchange(adapter, through) != through || must_tell) {
      fmt::print("on {} at {:.6f} paused {:.6f}\n", text(adapter),
                 Seconds(now.time_since_epoch()).count(), std::exchange(longest, {}).count());
      std::fflush(stdout);
    }
  }
}

}  // namespace
}  // namespace porpoise::test

int main(int argc, char** argv) try {
  using namespace porpoise;
  std::signal(SIGUSR1, [](int /*signal*/) { test::is_asked = true; });
  const Session session = test::ok(Session::open());
  argc > 1 ? test::keep_busy(session, static_cast<NodeId>(std::stoi(argv[1])))
           : test::echo(session);
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
