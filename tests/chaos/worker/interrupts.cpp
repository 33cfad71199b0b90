// Interrupts, which must be counted exactly, and data interrupts, which must come whole and in
// order. The receiver sleeps on them, so a lost wake-up is a hang.
#include <fmt/core.h>
#include <poll.h>

#include "tests/chaos/worker/exchange.hpp"
#include "tests/rig/pattern.hpp"

namespace porpoise::chaos {
namespace {

constexpr std::size_t kMostVolleys = 32;
constexpr std::size_t kLargestVolley = 400;

template <class Remote>
Remote connect_to_interrupt(Exchange& exchange) {
  const auto id = static_cast<InterruptId>(exchange.hear());
  Remote remote = exchange.set_up(Remote::connect(exchange.session, exchange.channel.peer(), id,
                                                  {.adapter = exchange.any_adapter()}));
  exchange.tell(0);
  return remote;
}

template <class Local>
Local offer_interrupt(Exchange& exchange) {
  Local local = exchange.set_up(Local::create(exchange.session, kAnyId));
  exchange.tell(static_cast<std::uint64_t>(local.id()));
  exchange.hear();
  return local;
}

void send_volleys(Exchange& exchange, const std::function<void()>& trigger) {
  for (std::size_t left = exchange.plan.size(kMostVolleys); left > 0; --left) {
    for (std::size_t count = exchange.plan.size(kLargestVolley); count > 0; --count) {
      trigger();
      exchange.whim.dawdle();
    }
    exchange.hear();
  }
  exchange.finish_as_guest();
}

/// The sender says nothing during a volley, so its channel stirs only if it dies.
template <class Local, class Take>
auto await_trigger(Exchange& exchange, Local& local, Take take) {
  while (true) {
    if (auto taken = take(); taken || taken.error().code() != Errc::timed_out) {
      return must(std::move(taken));
    }
    if (!exchange.channel.arm()) {
      exchange.hear();
      wrong("word on a channel, in the middle of a volley");
    }
    std::array<pollfd, 2> both{
        {{local.descriptor(), POLLIN, 0}, {exchange.channel.descriptor(), POLLIN, 0}}};
    if (local.arm()) {
      ::poll(both.data(), both.size(), -1);
    }
  }
}

}  // namespace

void raise_interrupts(Exchange& exchange) {
  auto remote = connect_to_interrupt<RemoteInterrupt>(exchange);
  send_volleys(exchange, [&] { exchange.persist([&] { return remote.trigger(); }); });
}

void count_interrupts(Exchange& exchange) {
  auto local = offer_interrupt<Interrupt>(exchange);
  for (std::size_t left = exchange.plan.size(kMostVolleys); left > 0; --left) {
    const std::size_t sent = exchange.plan.size(kLargestVolley);
    std::size_t counted = 0;
    while (counted < sent) {
      counted += await_trigger(exchange, local, [&] { return local.wait(kNoWait); });
    }
    if (counted > sent || local.wait(kNoWait)) {
      wrong(fmt::format("count of interrupts: more than the {} that were raised", sent));
    }
    exchange.tell(0);
  }
  exchange.finish_as_host();
}

void raise_data_interrupts(Exchange& exchange) {
  auto remote = connect_to_interrupt<RemoteDataInterrupt>(exchange);
  send_volleys(exchange, [&] {
    const std::size_t size = exchange.plan.size(DataInterrupt::kMaxSize);
    const test::Buffer data = test::pattern(size, exchange.plan.word());
    while (exchange.persist([&] { return remote.trigger(data); }) == Push::full) {
      Exchange::pause();
    }
  });
}

void check_data_interrupts(Exchange& exchange) {
  auto local = offer_interrupt<DataInterrupt>(exchange);
  test::Buffer data(DataInterrupt::kMaxSize);
  for (std::size_t left = exchange.plan.size(kMostVolleys); left > 0; --left) {
    for (std::size_t count = exchange.plan.size(kLargestVolley); count > 0; --count) {
      const std::size_t size = exchange.plan.size(DataInterrupt::kMaxSize);
      const auto got = await_trigger(exchange, local, [&] { return local.wait(data, kNoWait); });
      if (got.size != size) {
        wrong(fmt::format("bytes in a data interrupt: {} of them, not {}", got.size, size));
      }
      insist_on_pattern(Bytes(data).first(size), exchange.plan.word(), 0, "a data interrupt");
    }
    exchange.tell(0);
  }
  exchange.finish_as_host();
}

}  // namespace porpoise::chaos
