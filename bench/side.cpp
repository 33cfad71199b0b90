#include "bench/side.hpp"

#include <algorithm>

namespace porpoise::bench {
namespace {

constexpr auto kPatience = std::chrono::seconds(30);
constexpr auto kLookoutPeriod = std::chrono::seconds(1);
// Small, because a real-time session locks the ring.
constexpr std::size_t kMaxControlMessage = 256;

bool other_side_is_absent(const Error& error) {
  return error.code() == Errc::not_found || error.code() == Errc::node_unreachable ||
         error.code() == Errc::timed_out;
}

Result<Channel> keep_trying(const std::function<Result<Channel>()>& attempt,
                            const Side::Lookout& lookout) {
  for (const auto deadline = Clock::now() + kPatience;;) {
    auto channel = attempt();
    if (channel || !other_side_is_absent(channel.error()) || Clock::now() >= deadline) {
      return channel;
    }
    if (lookout) {
      TRY(lookout());
    }
  }
}

Result<Channel> dial_follower(const Session& session, NodeId peer, const Parameters& parameters,
                              const Side::Lookout& lookout) {
  const ChannelOptions options{.adapter = parameters.adapter,
                               .wait = kLookoutPeriod,
                               .max_message = kMaxControlMessage,
                               .failover = false};
  return keep_trying([&] { return Channel::connect(session, peer, parameters.port, options); },
                     lookout);
}

Result<Channel> await_leader(const Session& session, const Parameters& parameters,
                             const Side::Lookout& lookout) {
  auto listener = TRY(Listener::create(session, parameters.port));
  return keep_trying([&] { return listener.accept(kLookoutPeriod); }, lookout);
}

}  // namespace

Result<Side> Side::join(const Session& session, NodeId peer, Role role,
                        const Parameters& parameters, const Lookout& lookout) {
  auto control = TRY(role == Role::leader ? dial_follower(session, peer, parameters, lookout)
                                          : await_leader(session, parameters, lookout));
  return Side(session, role, parameters, std::move(control));
}

Result<> Side::meet() {
  TRY(trade(std::byte{}));
  return {};
}

Result<> Side::check_peer() {
  const auto next = control_.peek(kNoWait);
  if (!next && next.error().code() != Errc::timed_out) {
    return Failure(next.error());
  }
  return {};
}

Result<Channel> Side::open_channel() {
  const std::size_t max_message = std::max(parameters_.size, ChannelOptions{}.max_message);
  if (leads()) {
    const Port port = TRY(hear<Port>());
    return Channel::connect(
        session(), peer(), port,
        {.adapter = parameters_.adapter, .max_message = max_message, .failover = false});
  }
  auto listener = TRY(Listener::create(session(), kAnyId, {.max_message = 2 * max_message}));
  TRY(tell(listener.port()));
  return listener.accept(kPatience);
}

Result<> Side::hear_exactly(Bytes value) {
  if (TRY(control_.receive(value)) != value.size()) {
    return fail(Errc::protocol_error, "the other side is out of step: run the same workload there");
  }
  return {};
}

Side::Lookout while_silent(Channel& channel) {
  return [&channel]() -> Result<> {
    if (const auto news = channel.peek(kNoWait); !news && news.error().code() == Errc::timed_out) {
      return {};
    }
    return fail(Errc::closed, "the other side ended before the two had met");
  };
}

SessionOptions session_options(Waiting waiting) {
  SessionOptions options{.real_time = waiting == Waiting::spinning};
  if (waiting == Waiting::sleeping) {
    options.max_spin = {};
  }
  return options;
}

}  // namespace porpoise::bench
