#include "tests/chaos/worker/exchange.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sisci/os/bytes.hpp"

namespace porpoise::chaos {
namespace {

struct Greeting {
  Name name;
  std::uint64_t seed;
  std::uint64_t kind;
};

/// Whatever comes, until the other end closes.
void await_end(Channel& channel) {
  while (channel.peek() && channel.consume()) {
  }
}

}  // namespace

void insist_on_excuse(const Error& error) {
  constexpr std::array kExcuses{Errc::not_found,       Errc::timed_out,       Errc::closed,
                                Errc::peer_lost,       Errc::link_down,       Errc::refused,
                                Errc::no_node_manager, Errc::node_unreachable};
  if (std::find(kExcuses.begin(), kExcuses.end(), error.code()) == kExcuses.end()) {
    wrong(fmt::format("error {}: {}", name(error.code()), error.message()));
  }
}

Exchange::Exchange(const Session& session, Channel channel, const Name& own, std::uint64_t seed,
                   std::uint64_t kind)
    : session(session), channel(std::move(channel)) {
  Greeting greeting{own, seed, kind};
  // A caller that has timed out leaves a channel with nobody at its other end.
  if (!this->channel.send(bytes_of(greeting)) ||
      !this->channel.receive(writable_bytes_of(greeting))) {
    throw Abandoned();
  }
  peer_ = greeting.name;
  kind_ = kind + greeting.kind;
  plan = Dice(seed + greeting.seed);
  whim = Dice(plan.word() + seed);
}

void Exchange::tell(std::uint64_t word) { insist(channel.send(bytes_of(word))); }

std::uint64_t Exchange::hear() {
  std::uint64_t word = 0;
  const std::size_t size = insist(channel.receive(writable_bytes_of(word)));
  if (size == 0) {
    throw Abandoned();
  }
  if (size != sizeof word) {
    wrong(fmt::format("size of a word on a channel: {} bytes", size));
  }
  return word;
}

void Exchange::give_up(const Error& cause) {
  insist_on_excuse(cause);
  std::ignore = channel.send({});
  await_end(channel);
  throw Abandoned();
}

void Exchange::finish_as_guest() {
  tell(0);
  await_end(channel);
}

void Exchange::finish_as_host() { hear(); }

void Exchange::report_loss(const Error& error) const {
  lost(peer_, fmt::format("{}: {}", name(error.code()), error.message()));
}

void Exchange::pause() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

AdapterNo Exchange::any_adapter() {
  return static_cast<AdapterNo>(whim.below(session.adapters().size()));
}

}  // namespace porpoise::chaos
