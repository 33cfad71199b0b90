// Listening, connecting and accepting.
#include "tests/contract/contract.hpp"
#include "tests/rig/needs.hpp"

namespace porpoise::test {
namespace {

CONTRACT_SUITE(Listeners);

Remote<Channel> dial(const Remote<Session>& session, const ChannelOptions& options = {}) {
  return session.make(
      [](Session& own, ChannelOptions given) {
        return ok(Channel::connect(own, kNear, kPort, given));
      },
      options);
}

TEST_P(Listeners, HaveChosenOrAutomaticPorts) {
  const auto chosen = ok(Listener::create(near, kPort));
  EXPECT_EQ(chosen.port(), kPort);
  EXPECT_FAILS(Listener::create(near, kPort), Errc::id_in_use);
  auto automatic = ok(Listener::create(near, kAnyId));
  EXPECT_GE(automatic.port(), Port{1U << 31});
  auto client = ok(Channel::connect(near, kNear, automatic.port()));
  auto server = ok(automatic.accept(kPatience));
  ok(client.send(pattern(8, 1)));
  EXPECT_TRUE(same_bytes(ok(receive(server)), pattern(8, 1)));
}

TEST_P(Listeners, YieldChannelsInOrderWithWhatWasSentBeforeEvenByClientsThatLeft) {
  auto listener = ok(Listener::create(near, kPort));
  for (std::uint64_t number = 0; number < 5; ++number) {
    send(dial(far), pattern(8, number));
  }
  for (std::uint64_t number = 0; number < 5; ++number) {
    auto channel = ok(listener.accept(kPatience));
    EXPECT_EQ(channel.peer(), kFar);
    EXPECT_TRUE(same_bytes(ok(receive(channel)), pattern(8, number)));
    EXPECT_FAILS(receive(channel), Errc::closed);
  }
  EXPECT_FAILS(listener.accept(kMoment), Errc::timed_out);
}

TEST_P(Listeners, TellWhoHasConnected) {
  NEEDS_ROOT();
  auto listener = ok(Listener::create(near, kPort, {.permissions = Permissions::everyone()}));
  const auto session = cluster.start(kFar, {}, {.user = User{61'001, 62'002}});
  const auto client = dial(session);
  const auto caller = ok(listener.accept(kPatience)).caller().value();
  EXPECT_EQ(std::pair(caller.uid, caller.gid), std::pair(61'001U, 62'002U));
  EXPECT_FALSE(client.call([](Channel& own) { return own.caller().has_value(); }));
}

TEST_P(Listeners, AgreeWithTheClientOnARoundedLimit) {
  constexpr std::array<std::array<std::size_t, 2>, 4> kCases{
      {{1, 256}, {256, 256}, {257, 512}, {100'000, 128 * kKiB}}};
  for (const auto& [asked, rounded] : kCases) {
    const auto ends = open_channel(near, far, {.max_message = asked});
    EXPECT_EQ(ends.near.peer(), kFar);
    EXPECT_EQ(ends.near.max_message(), rounded);
    EXPECT_EQ(ends.far.call([](Channel& channel) { return channel.max_message(); }), rounded);
  }
}

TEST_P(Listeners, CanBeWaitedFor) {
  EXPECT_FAILS(Channel::connect(near, kFar, kPort), Errc::not_found);
  auto client =
      asleep_in([&] { EXPECT_OK(Channel::connect(near, kFar, kPort, {.wait = kPatience})); });
  const auto listener = make_listener(far);
  client.join();
}

TEST_P(Listeners, WakeASleeper) {
  auto listener = ok(Listener::create(near, kPort));
  const auto sleeper = asleep_in([&] { EXPECT_OK(listener.accept(kPatience)); });
  dial(far);
}

TEST_P(Listeners, KeepTheirDescriptorReadableWhileAChannelWaits) {
  auto listener = ok(Listener::create(near, kPort));
  const int descriptor = ok(listener.descriptor());
  EXPECT_FALSE(readable(descriptor));
  const std::array clients{dial(far), dial(far)};
  for (std::size_t left = clients.size(); left > 0; --left) {
    ASSERT_TRUE(readable(descriptor, kPatience));
    EXPECT_OK(listener.accept(kNoWait));
  }
  EXPECT_FALSE(readable(descriptor));
}

TEST_P(Listeners, RefuseClientsBeyondTheBacklogUntilOneIsAccepted) {
  const auto listener = make_listener(far, {.backlog = 2});
  const auto first = ok(Channel::connect(near, kFar, kPort));
  const auto second = ok(Channel::connect(near, kFar, kPort));
  EXPECT_FAILS(Channel::connect(near, kFar, kPort), Errc::refused, "backlog");
  const auto accepted = accept(listener);
  EXPECT_OK(Channel::connect(near, kFar, kPort));
}

TEST_P(Listeners, RefuseClientsThatAskForLargerMessages) {
  const auto listener = make_listener(far, {.max_message = 4096});
  EXPECT_FAILS(Channel::connect(near, kFar, kPort, {.max_message = 4097}), Errc::refused,
               "max_message");
  EXPECT_OK(Channel::connect(near, kFar, kPort, {.max_message = 4096}));
}

TEST_P(Listeners, WhenClosedCancelWaitersAndFreeThePort) {
  auto listener = ok(Listener::create(near, kPort));
  const auto sleeper =
      asleep_in([&] { EXPECT_FAILS(listener.accept(kPatience), Errc::cancelled); });
  listener.close();
  EXPECT_FAILS(Channel::connect(near, kNear, kPort), Errc::not_found);
  EXPECT_OK(Listener::create(near, kPort));
}

TEST_P(Listeners, WhenClosedEndOnlyTheChannelsNotAccepted) {
  auto listener = ok(Listener::create(near, kPort));
  const auto lucky = dial(far);
  auto accepted = ok(listener.accept(kPatience));
  const auto unlucky = dial(far);
  listener.close();
  EXPECT_FAILS(receive(unlucky), Errc::closed);
  ok(accepted.send(pattern(8, 0)));
  drain(lucky, 8, 1);
}

}  // namespace
}  // namespace porpoise::test
