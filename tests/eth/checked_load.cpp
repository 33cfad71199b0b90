// Usage: checked_load sink SOURCES      takes that many channels at once, and checks them to the
// end
//        checked_load source NODE MIB   sends to a sink; with 0, until standard input closes
//        checked_load owner             offers a segment, and makes no call until standard input
//        closes checked_load importer NODE MIB puts and gets that much there, and compares
//
// Each says "ready", and at its end "done" with its bytes and its peak of resident memory in KiB.
#include <fmt/core.h>
#include <sys/resource.h>

#include <iostream>
#include <porpoise/porpoise.hpp>

#include "sisci/os/doorbell.hpp"
#include "tests/rig/steps.hpp"

namespace porpoise::test {
namespace {

constexpr Port kLoadPort{7304};
constexpr std::size_t kSegmentBytes = 4 * kMiB;
constexpr std::size_t kLongestMessage = 64 * kKiB;

void say(const std::string& line) {
  fmt::print("{}\n", line);
  std::fflush(stdout);
}

void insist(const testing::AssertionResult& verdict) {
  if (!verdict) {
    throw std::runtime_error(fmt::format("CORRUPT: {}", verdict.message()));
  }
}

std::size_t size_of(std::uint64_t message, std::size_t most) {
  return 1 + message * 7919 % (message % 3 == 0 ? most : 100);
}

struct Inflow {
  Channel channel;
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;

  /// False at the end.
  bool take() {
    Result<ConstBytes> message = channel.peek(kNoWait);
    if (!message && message.error().code() == Errc::closed) {
      return false;
    }
    const ConstBytes payload = ok(std::move(message));
    insist(testing::AssertionResult(payload.size() == size_of(messages++, kLongestMessage)));
    insist(has_pattern(payload, 1, std::exchange(bytes, bytes + payload.size())));
    ok(channel.consume());
    return true;
  }
};

std::uint64_t sink(const Session& session, std::size_t sources) {
  Listener listener = ok(Listener::create(session, kLoadPort, {.outage_limit = 1h}));
  say("ready");
  WaitSet set = ok(WaitSet::create(session));
  std::vector<Inflow> inflows;
  while (inflows.size() < sources) {
    inflows.push_back({ok(listener.accept())});
    ok(set.add(inflows.size() - 1, inflows.back().channel));
  }
  for (Inflow& inflow : inflows) {
    ok(inflow.channel.send({}));  // All start together.
  }
  std::uint64_t bytes = 0;
  for (std::array<WaitSet::Key, 16> ready{}; sources != 0;) {
    for (const WaitSet::Key key : std::span(ready).first(ok(set.wait(ready)))) {
      if (!inflows[key].take()) {
        ok(set.remove(key));
        bytes += inflows[key].bytes;
        --sources;
      }
    }
  }
  return bytes;
}

std::uint64_t source(const Session& session, NodeId node, std::uint64_t total) {
  Channel channel =
      ok(Channel::connect(session, node, kLoadPort, {.wait = 60s, .outage_limit = 1h}));
  ok(channel.peek());
  say("ready");
  std::uint64_t bytes = 0;
  for (std::uint64_t message = 0;
       total != 0 ? bytes < total : message % 64 != 0 || !os::wait_readable(STDIN_FILENO, {});) {
    const Bytes room = ok(channel.reserve(size_of(message++, kLongestMessage)));
    fill(room, 1, std::exchange(bytes, bytes + room.size()));
    ok(channel.commit(room.size()));
  }
  ok(channel.close());
  return bytes;
}

std::uint64_t owner(const Session& session) {
  LocalSegment segment = ok(LocalSegment::create(session, kSegment, kSegmentBytes));
  ok(segment.export_on());
  say("ready");
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  return 0;
}

std::uint64_t importer(const Session& session, NodeId node, std::uint64_t total) {
  RemoteSegment segment = ok(RemoteSegment::connect(session, node, kSegment, {.wait = 60s}));
  say("ready");
  std::uint64_t bytes = 0;
  for (std::uint64_t round = 0; bytes < total; ++round) {
    Buffer data = pattern(size_of(round * 37, kSegmentBytes / 2), round);
    const std::size_t offset = round * 104729 % (kSegmentBytes / 2);
    ok(segment.put(offset, data));
    std::fill(data.begin(), data.end(), std::byte{});
    ok(segment.get(offset, data));
    insist(has_pattern(data, round));
    bytes += data.size();
  }
  return bytes;
}

std::uint64_t play(const std::vector<std::string>& words) {
  const Session session = ok(Session::open());
  if (words.at(0) == "owner") {
    return owner(session);
  }
  const std::size_t number = std::stoul(words.at(1));
  if (words[0] == "sink") {
    return sink(session, number);
  }
  return (words[0] == "source" ? source : importer)(session, static_cast<NodeId>(number),
                                                    std::stoul(words.at(2)) * kMiB);
}

}  // namespace
}  // namespace porpoise::test

int main(int argc, char** argv) try {
  const std::uint64_t bytes = porpoise::test::play({argv + 1, argv + argc});
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  fmt::print("done {} {}\n", bytes, usage.ru_maxrss);
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
