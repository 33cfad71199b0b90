// bench_accel pool|copied|in-place add|matrix SIDE THREADS SECONDS SOURCE, for bench/compare-accel.
//
// Once warm it prints "ready", and starts at the next line of input. Then it prints the calls'
// median and 99th percentile in nanoseconds, and the device's time in seconds.
#include <fmt/core.h>

#include <fstream>
#include <iostream>
#include <sstream>

#include "bench/accel/caller.hpp"

namespace porpoise::bench {
namespace {

using Clock = std::chrono::steady_clock;

class PoolCaller final : public Caller {
 public:
  PoolCaller(const accel::Pool& pool, Work work)
      : pool_(pool), request_(std::string("org.porpoise.math.") + work.kernel()) {
    for (int index = 0; index < 3; ++index) {
      request_.arg(arrays_.emplace_back(must(accel::Vector<float>::create(pool, work.length()))));
    }
    if (work.is_matrix) {
      request_.arg(work.side).arg(work.side).arg(work.side);
    }
    for (const accel::DeviceInfo& device : must(pool.devices())) {
      must(pool.run(accel::Request(request_).on(device.id)));  // So that each has compiled it.
    }
  }

  std::span<float> array(std::size_t index) override { return arrays_.at(index); }
  std::chrono::nanoseconds call() override { return must(pool_.run(request_)).device_time; }

 private:
  const accel::Pool& pool_;
  std::vector<accel::Vector<float>> arrays_;
  accel::Request request_;
};

float expected_at(Caller& caller, Work work, std::size_t index) {
  const std::span<const float> a = caller.array(0);
  const std::span<const float> b = caller.array(1);
  float sum = work.is_matrix ? 0 : a[index] + b[index];
  for (std::size_t step = 0; work.is_matrix && step < work.side; ++step) {
    sum += a[index - index % work.side + step] * b[step * work.side + index % work.side];
  }
  return sum;
}

void check(Caller& caller, Work work, std::size_t index) {
  if (caller.array(2)[index] != expected_at(caller, work, index)) {
    throw std::runtime_error(fmt::format("element {} is wrong", index));
  }
}

struct Tally {
  std::vector<Clock::duration> calls;
  Clock::duration device_time{};
};

/// Each call has an input changed, and the output that follows from it checked.
Tally call_until(Caller& caller, Work work, Clock::time_point end) {
  Tally tally;
  const std::size_t length = std::max<std::size_t>(work.length(), 1);
  for (std::size_t index = 0;; index = (index + 7919) % length) {
    caller.array(0)[index] = static_cast<float>(tally.calls.size() % 16);
    const Clock::time_point start = Clock::now();
    const Clock::duration device_time = caller.call();
    tally.calls.push_back(Clock::now() - start);
    check(caller, work, index);
    if (Clock::now() > end) {
      return tally;
    }
    tally.device_time += device_time;
  }
}

using Callers = std::vector<std::unique_ptr<Caller>>;

Tally call_at_once(const Callers& callers, Work work, std::chrono::duration<double> time) {
  const Clock::time_point end = Clock::now() + std::chrono::ceil<Clock::duration>(time);
  std::vector<std::future<Tally>> threads;
  for (const auto& caller : callers) {
    threads.push_back(std::async(std::launch::async, call_until, std::ref(*caller), work, end));
  }
  Tally all;
  for (std::future<Tally>& thread : threads) {
    const Tally own = thread.get();
    all.calls.insert(all.calls.end(), own.calls.begin(), own.calls.end());
    all.device_time += own.device_time;
  }
  std::ranges::sort(all.calls);
  return all;
}

void run(const std::vector<std::string>& words) {
  const Work work{words.at(2) == "matrix", static_cast<std::uint32_t>(std::stoul(words.at(3)))};
  const auto pool = words[1] == "pool" ? std::optional(must(accel::Pool::open())) : std::nullopt;
  std::ostringstream source;
  source << std::ifstream(words.at(6)).rdbuf();
  Callers callers(std::stoul(words[4]));
  for (auto& caller : callers) {
    caller = pool ? std::make_unique<PoolCaller>(*pool, work)
                  : call_directly(source.str(), work,
                                  words[1] == "copied" ? Buffers::copied : Buffers::in_place);
    for (std::size_t index = 0; index < work.length(); ++index) {
      caller->array(0)[index] = static_cast<float>(index % 13);
      caller->array(1)[index] = static_cast<float>(index % 7);
    }
  }
  call_at_once(callers, work, {});
  std::cout << "ready" << std::endl;
  std::cin.get();
  const Tally tally =
      call_at_once(callers, work, std::chrono::duration<double>(std::stod(words[5])));
  for (std::size_t index = 0; index < work.length(); ++index) {
    check(*callers.front(), work, index);
  }
  fmt::print("{} {} {}\n", tally.calls[tally.calls.size() / 2].count(),
             tally.calls[tally.calls.size() * 99 / 100].count(),
             std::chrono::duration<double>(tally.device_time).count());
}

}  // namespace
}  // namespace porpoise::bench

int main(int argc, char** argv) {
  try {
    porpoise::bench::run({argv, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::ignore = std::fprintf(stderr, "bench_accel: %s\n", error.what());
    return 1;
  }
}
