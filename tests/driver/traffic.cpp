// Usage: ntb_traffic PEER
//
// Self-checking traffic with the same program on another node, which rides out any fault. A wrong
// byte prints a line that starts with CORRUPT, and ends it. It prints "flowing N" once every kind
// of traffic has got through: at the start, and anew after each SIGUSR1.
#include <fmt/core.h>

#include <atomic>
#include <csignal>
#include <porpoise/porpoise.hpp>
#include <random>
#include <thread>

#include "tests/rig/steps.hpp"

namespace porpoise::test {
namespace {

constexpr auto kBreath = 2ms;
constexpr std::size_t kSegmentSize = 256 * kKiB;

enum Kind : std::uint8_t { echoes, stores, copies };

struct Traffic {
  Session session;
  NodeId peer{};
  std::array<std::atomic<std::uint64_t>, 3> done{};
};

void insist(const testing::AssertionResult& verdict, const char* what) {
  if (!verdict) {
    fmt::print("CORRUPT: {}: {}\n", what, verdict.message());
    std::fflush(stdout);
    std::_Exit(1);
  }
}

// Only the death of a connection may end a stream; a link's failure only delays it.
template <class T>
bool survives(const Result<T>& result) {
  if (!result) {
    const Errc code = result.error().code();
    insist(testing::AssertionResult(code == Errc::peer_lost || code == Errc::closed)
               << result.error().message(),
           "a channel's error");
  }
  return result.has_value();
}

std::size_t size_of_message(std::uint64_t number) {
  return number * 7919 % (number % 4 ? 48 : 9000);
}

void ask_for_echoes(Traffic& traffic) {
  constexpr std::uint64_t kBurst = 8;
  auto channel = Channel::connect(traffic.session, traffic.peer, kPort, {.outage_limit = 1h});
  Buffer echo(9000);
  for (std::uint64_t first = 0; channel; first += kBurst) {
    for (std::uint64_t number = first; number < first + kBurst; ++number) {
      if (!survives(channel->send(pattern(size_of_message(number), number)))) {
        return;
      }
    }
    for (std::uint64_t number = first; number < first + kBurst; ++number) {
      const auto size = channel->receive(echo);
      if (!survives(size)) {
        return;
      }
      insist(same_bytes(Bytes(echo).first(*size), pattern(size_of_message(number), number)),
             "an echo");
    }
    ++traffic.done[echoes];
    std::this_thread::sleep_for(kBreath);
  }
}

void give_echoes(Listener& listener) {
  auto channel = listener.accept();
  Buffer message(9000);
  while (channel) {
    const auto size = channel->receive(message);
    if (!survives(size) || !survives(channel->send(Bytes(message).first(*size)))) {
      return;
    }
  }
}

// Whatever is reported as delivered must be there when it is read back.
void write_to_segment(Traffic& traffic, DmaQueue& queue) {
  static std::uint64_t seed = std::random_device()();
  const auto segment = RemoteSegment::connect(traffic.session, traffic.peer, kSegment);
  const auto mapping = segment ? segment->map() : tl::unexpected(segment.error());
  if (!mapping) {
    return;
  }
  auto sequence = ok(Sequence::create(*segment));
  Buffer bytes(kSegmentSize);
  // A while only, so that connections come and go through the faults too.
  for (int round = 0; round < 20 && sequence.start() != SequenceStatus::disconnected; ++round) {
    const Kind kind = round % 2 == 0 ? stores : copies;
    fill(bytes, ++seed);
    bool delivered = false;
    if (kind == stores) {
      copy_bytes(mapping->data(), bytes.data(), bytes.size());
      delivered = sequence.check() == SequenceStatus::ok;
    } else {
      delivered = queue.push(bytes, *segment, 0) && queue.wait();
    }
    if (delivered && segment->get(0, bytes)) {
      insist(has_pattern(bytes, seed), "a segment");
      ++traffic.done[kind];
    }
    std::this_thread::sleep_for(kBreath);
  }
}

// Fresh memory would show a peer that still writes where it should not.
void watch_fresh_memory(const Traffic& traffic) {
  if (const auto segment = LocalSegment::create(traffic.session, kAnyId, kSegmentSize)) {
    const auto mapping = ok(segment->map());
    std::this_thread::sleep_for(50ms);
    insist(all_zero(mapping.bytes()), "fresh memory");
  }
}

std::jthread again_and_again(std::function<void()> work) {
  return std::jthread([work = std::move(work)] {
    while (true) {
      work();
      std::this_thread::sleep_for(10 * kBreath);
    }
  });
}

void await_progress(const Traffic& traffic) {
  for (const auto& count : traffic.done) {
    // Twice, since one may have been under way.
    for (const std::uint64_t before = count; count < before + 2;) {
      std::this_thread::sleep_for(kBreath);
    }
  }
}

[[noreturn]] void run_traffic(NodeId peer) {
  sigset_t questions;
  ::sigemptyset(&questions);
  ::sigaddset(&questions, SIGUSR1);
  ::pthread_sigmask(SIG_BLOCK, &questions, nullptr);

  Traffic traffic{ok(Session::open()), peer};
  const auto segment = offer(traffic.session, kSegmentSize);
  auto listener = ok(Listener::create(traffic.session, kPort, {.outage_limit = 1h}));
  auto queue = ok(DmaQueue::create(traffic.session));
  const std::array threads{again_and_again([&] { ask_for_echoes(traffic); }),
                           again_and_again([&] { give_echoes(listener); }),
                           again_and_again([&] { write_to_segment(traffic, queue); }),
                           again_and_again([&] { watch_fresh_memory(traffic); })};
  for (int answers = 0, signal = 0;; ++answers) {
    await_progress(traffic);
    fmt::print("flowing {}\n", answers);
    std::fflush(stdout);
    ::sigwait(&questions, &signal);
  }
}

}  // namespace
}  // namespace porpoise::test

int main(int argc, char** argv) try {
  if (argc != 2) {
    throw std::invalid_argument("usage: ntb_traffic PEER");
  }
  porpoise::test::run_traffic(static_cast<porpoise::NodeId>(std::stoi(argv[1])));
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
