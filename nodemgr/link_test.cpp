#include "nodemgr/link_test.hpp"

#include <algorithm>
#include <cstring>
#include <porpoise/channel.hpp>
#include <random>

#include "sisci/os/bytes.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/random.hpp"

namespace porpoise::nodemgr {
namespace {

using Stopwatch = std::chrono::steady_clock;

constexpr std::chrono::seconds kStepPatience{5};
constexpr std::chrono::milliseconds kPingTime{100};
constexpr std::size_t kMostPings = 5000;
constexpr std::size_t kBlockBytes = std::size_t{64} << 10;

struct Script {
  std::uint64_t seed = 0;
  std::uint64_t blocks = 0;
};

/// Windows onto one stretch of noise, so that making a block costs nothing, and no two that could
/// take each other's place in a ring are alike.
class Blocks {
 public:
  explicit Blocks(std::uint64_t seed) : words_(2 * kBlockBytes / sizeof(std::uint64_t)) {
    std::generate(words_.begin(), words_.end(), std::mt19937_64(seed));
  }

  [[nodiscard]] ConstBytes operator[](std::uint64_t index) const {
    return std::as_bytes(std::span(words_)).subspan(index * 61 % kBlockBytes, kBlockBytes);
  }

 private:
  std::vector<std::uint64_t> words_;
};

Result<> send_blocks(Channel& channel, const Script& script, const std::stop_token& stop) {
  const Blocks blocks(script.seed);
  for (std::uint64_t index = 0; index < script.blocks && !stop.stop_requested(); ++index) {
    TRY(channel.send(blocks[index], kStepPatience));
  }
  return {};
}

/// Returns how many blocks were wrong.
Result<std::uint64_t> check_blocks(Channel& channel, const Script& script,
                                   const std::stop_token& stop) {
  const Blocks blocks(script.seed);
  std::uint64_t wrong = 0;
  for (std::uint64_t index = 0; index < script.blocks; ++index) {
    if (stop.stop_requested()) {
      return fail(Errc::cancelled, "the test was given up");
    }
    const ConstBytes block = TRY(channel.peek(kStepPatience));
    const bool is_right = block.size() == kBlockBytes &&
                          std::memcmp(block.data(), blocks[index].data(), kBlockBytes) == 0;
    wrong += is_right ? 0 : 1;
    TRY(channel.consume());
  }
  return wrong;
}

template <class T>
Result<T> receive_value(Channel& channel) {
  T value{};
  if (TRY(channel.receive(writable_bytes_of(value), kStepPatience)) != sizeof value) {
    return fail(Errc::protocol_error, "a message of the wrong size arrived");
  }
  return value;
}

Result<> measure_latency(Channel& channel, LinkFigures& figures) {
  std::vector<double> times;
  const auto end = Stopwatch::now() + kPingTime;
  for (std::uint64_t ping = 1; ping <= kMostPings; ++ping) {
    const auto start = Stopwatch::now();
    TRY(channel.send(bytes_of(ping), kStepPatience));
    if (TRY(receive_value<std::uint64_t>(channel)) != ping) {
      return fail(Errc::protocol_error, "a message came back changed");
    }
    times.push_back(std::chrono::duration<double, std::nano>(Stopwatch::now() - start).count() / 2);
    if (start >= end) {
      break;
    }
  }
  std::sort(times.begin(), times.end());
  figures.latency_ns = times[times.size() / 2];
  figures.latency_p99_ns = times[times.size() * 99 / 100];
  return channel.send(bytes_of(std::uint64_t{0}), kStepPatience);
}

double rate_since(Stopwatch::time_point start, const Script& script) {
  return static_cast<double>(script.blocks * kBlockBytes) /
         std::chrono::duration<double>(Stopwatch::now() - start).count();
}

}  // namespace

Result<> serve_link_test(const SessionOptions& where, const std::function<void(Port)>& on_listening,
                         const std::stop_token& stop) {
  const Session session = TRY(Session::open(where));
  Listener listener = TRY(Listener::create(session, kAnyId));
  on_listening(listener.port());
  Result<Channel> accepted = listener.accept(kNoWait);
  for (const auto end = Stopwatch::now() + kStepPatience;
       !accepted && !stop.stop_requested() && Stopwatch::now() < end;) {
    accepted = listener.accept(std::chrono::milliseconds(20));
  }
  Channel channel = TRY(std::move(accepted));
  for (std::uint64_t ping = 0; (ping = TRY(receive_value<std::uint64_t>(channel))) != 0;) {
    TRY(channel.send(bytes_of(ping), kStepPatience));
  }
  const auto script = TRY(receive_value<Script>(channel));
  const std::uint64_t wrong = TRY(check_blocks(channel, script, stop));
  TRY(channel.send(bytes_of(wrong), kStepPatience));
  return send_blocks(channel, {~script.seed, script.blocks}, stop);
}

Result<LinkFigures> run_link_test(const SessionOptions& where, const LinkTest& test,
                                  const std::stop_token& stop) {
  const Session session = TRY(Session::open(where));
  const ChannelOptions only_this_link{
      .adapter = test.adapter, .max_message = 4 * kBlockBytes, .failover = false};
  Channel channel = TRY(Channel::connect(session, test.peer, test.port, only_this_link));
  LinkFigures figures;
  TRY(measure_latency(channel, figures));

  const Script script{os::random_number(), (test.bytes + kBlockBytes - 1) / kBlockBytes};
  auto start = Stopwatch::now();
  TRY(channel.send(bytes_of(script), kStepPatience));
  TRY(send_blocks(channel, script, stop));
  std::uint64_t wrong = TRY(receive_value<std::uint64_t>(channel));
  figures.bytes_per_second = rate_since(start, script);
  start = Stopwatch::now();
  wrong += TRY(check_blocks(channel, {~script.seed, script.blocks}, stop));
  figures.bytes_per_second_back = rate_since(start, script);
  if (wrong != 0) {
    return fail(Errc::protocol_error,
                "{} of {} blocks arrived changed; disable the link, and check both hosts' memory",
                wrong, 2 * script.blocks);
  }
  figures.checked_bytes = 2 * script.blocks * kBlockBytes;
  return figures;
}

}  // namespace porpoise::nodemgr
