// A rig that swallowed failures would make every other test pass.
#include <gtest/gtest-spi.h>
#include <unistd.h>

#include <csignal>

#include "tests/rig/steps.hpp"

namespace porpoise::test {
namespace {

TEST(Peers, RunFunctionsInAnotherProcessAndKeepObjectsThere) {
  const Peer peer;
  EXPECT_EQ(peer.call([] { return ::getpid(); }), peer.pid());
  EXPECT_NE(peer.pid(), ::getpid());
  const auto word = peer.make([](const std::string& start) { return start; }, std::string("a"));
  word.call([](std::string& own, char first, char second) { own += {first, second}; }, 'b', 'c');
  EXPECT_EQ(word.call([](const std::string& own) { return own; }), "abc");
}

TEST(Peers, FailTheTestWhenAnExpectationFailsOnAnyThread) {
  const Peer peer;
  const auto fail = [] { in_background([] { ADD_FAILURE() << "over there"; }).join(); };
  EXPECT_NONFATAL_FAILURE(peer.call(fail), "over there");
}

TEST(Peers, FailTheTestWhenTheyThrowOrDie) {
  const Peer peer;
  EXPECT_THROW(peer.call([] { ok(Result<>(tl::unexpected(Error(Errc::system, "no")))); }),
               std::runtime_error);
  EXPECT_THROW(peer.call([] { ::raise(SIGKILL); }), std::runtime_error);
}

TEST(Peers, FailTheTestWhenTheyEndBadly) {
  const auto spoil_the_exit = [] { std::atexit([] { ::_exit(3); }); };
  EXPECT_NONFATAL_FAILURE(Peer().call(spoil_the_exit), "exit status 3");
}

TEST(Patterns, TellSeedsOffsetsAndSingleBytesApart) {
  Buffer bytes = pattern(100, 1, 3);
  EXPECT_TRUE(has_pattern(ConstBytes(bytes).subspan(10), 1, 13));
  EXPECT_FALSE(has_pattern(bytes, 2, 3));
  EXPECT_FALSE(has_pattern(bytes, 1, 4));
  bytes.back() = {};
  EXPECT_FALSE(has_pattern(bytes, 1, 3));
}

TEST(Expectations, OnFailuresNeedTheCodeAndEveryWord) {
  const Result<> failure = tl::unexpected(Error(Errc::refused, "No room"));
  EXPECT_FAILS(failure, Errc::refused, "no", "room");
  EXPECT_FALSE(fails(failure, Errc::refused, {"room", "time"}));
  EXPECT_FALSE(fails(failure, Errc::closed));
  EXPECT_FALSE(fails(Result<>(), Errc::refused));
  EXPECT_FALSE(succeeds(failure));
}

TEST(Clusters, AreTakenDownWhenTheirTestIsKilled) {
  const auto cluster = Peer().make([] { return Cluster({.nodes = 1}); });
  const pid_t manager = cluster.call([](Cluster& own) { return own.status(kNear).pid; });
  const auto directory = cluster.call([](Cluster& own) { return own.runtime_dir().string(); });
  cluster.peer().kill();
  EXPECT_TRUE(ends(manager));
  EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(directory); }));
}

}  // namespace
}  // namespace porpoise::test
