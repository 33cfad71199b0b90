#include "tests/chaos/worker/exchange.hpp"
#include "tests/chaos/worker/work.hpp"

namespace porpoise::chaos {
namespace {

constexpr Port kChaosPort{1};
constexpr std::chrono::hours kEndlessOutage{1};

struct Trade {
  const char* kind;
  void (*guest)(Exchange&);
  void (*host)(Exchange&);
};

constexpr std::array kTrades{
    Trade{"channels", send_messages, echo_messages}, Trade{"segments", store_blocks, check_blocks},
    Trade{"dma", copy_blocks, check_blocks},
    Trade{"interrupts", raise_interrupts, count_interrupts},
    Trade{"data_interrupts", raise_data_interrupts, check_data_interrupts}};

/// A worker may start while its manager is away, or has yet to see its predecessor go.
template <class Attempt>
auto once_possible(Attempt attempt) {
  while (true) {
    auto result = attempt();
    if (result) {
      return std::move(*result);
    }
    if (result.error().code() != Errc::id_in_use) {
      insist_on_excuse(result.error());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

Channel call(const Session& session, NodeId peer, Dice dice) {
  auto channel =
      Channel::connect(session, peer, kChaosPort,
                       {.adapter = static_cast<AdapterNo>(dice.below(session.adapters().size())),
                        .max_message = dice.size(std::size_t{128} << 10),
                        .outage_limit = kEndlessOutage,
                        .failover = !dice.one_in(4)});
  if (!channel) {
    insist_on_excuse(channel.error());
    throw Abandoned();
  }
  return std::move(*channel);
}

}  // namespace

void start_fabric_work(Crew& crew, NodeId peer) {
  const auto session = std::make_shared<Session>(once_possible([] { return Session::open(); }));
  const auto listener = std::make_shared<Listener>(once_possible(
      [&] { return Listener::create(*session, kChaosPort, {.outage_limit = kEndlessOutage}); }));
  crew.add_servers(2 * kTrades.size(), [&crew, session, listener] {
    return [&crew, session, channel = std::make_shared<Channel>(must(listener->accept()))] {
      Exchange exchange(*session, std::move(*channel), crew.name());
      kTrades.at(exchange.kind()).host(exchange);
    };
  });
  for (std::size_t kind = 0; kind < kTrades.size(); ++kind) {
    crew.add_lane(kTrades[kind].kind, [&crew, session, peer, kind](std::uint64_t seed) {
      Exchange exchange(*session, call(*session, peer, Dice(~seed)), crew.name(), seed, kind);
      kTrades[kind].guest(exchange);
    });
  }
}

}  // namespace porpoise::chaos
