// A real-time loop: a sensor on node 4 sends a reading every millisecond to a monitor on node 8.
// Neither loop makes a page fault, an allocation or a system call. Give each a CPU of its own:
//   porpoise run --node 8 -- taskset -c 1 ./sensor_loop &
//   porpoise run --node 4 -- taskset -c 0 ./sensor_loop
#include <cmath>
#include <cstdio>
#include <porpoise/porpoise.hpp>

using namespace porpoise;
using namespace std::chrono_literals;

namespace {

using Clock = Timeout::Clock;

constexpr NodeId kMonitor{8};
constexpr Port kPort{3};
constexpr auto kPeriod = 1ms;
constexpr int kReadings = 500;

struct Reading {
  int number = 0;
  double value = 0;
};

void sense(const Session& session) {
  auto channel = must(Channel::connect(session, kMonitor, kPort, {.wait = 30s}));
  int dropped = 0;
  const auto start = Clock::now();
  for (int number = 0; number < kReadings; ++number) {
    while (Clock::now() < start + number * kPeriod) {
      spin_pause();
    }
    // A monitor that falls behind costs readings; it never delays the sensor.
    const Reading reading{.number = number, .value = std::sin(number / 100.0)};
    if (must(channel.try_send(std::as_bytes(std::span(&reading, 1)))) == Push::full) {
      ++dropped;
    }
  }
  std::printf("Sent %d readings, dropped %d\n", kReadings - dropped, dropped);
}

void monitor(const Session& session) {
  auto channel = must(must(Listener::create(session, kPort)).accept(30s));
  int received = 0;
  int overdue = 0;
  for (Reading reading;;) {
    const auto size = channel.receive(std::as_writable_bytes(std::span(&reading, 1)), 2 * kPeriod);
    if (size) {
      ++received;
    } else if (size.error().code() == Errc::timed_out) {
      ++overdue;  // A controller would hold its last output here.
    } else if (size.error().code() == Errc::closed) {
      std::printf("Received %d readings; the last was number %d, %.3f; %d waits ran out\n",
                  received, reading.number, reading.value, overdue);
      return;
    } else {
      throw Exception(size.error());
    }
  }
}

}  // namespace

int main() try {
  const auto session = must(Session::open({.real_time = true}));
  (session.node() == kMonitor ? monitor : sense)(session);
} catch (const Exception& error) {
  std::fprintf(stderr, "sensor_loop: %s\n", error.what());
  return 1;
}
