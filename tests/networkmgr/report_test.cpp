// `porpoise status` and `porpoise segments`, for people and for programs.
#include <nlohmann/json.hpp>

#include "tests/rig/procfs.hpp"
#include "tests/rig/steps.hpp"

namespace porpoise::test {
namespace {

using nlohmann::json;

struct Reports : testing::Test, TwoNodes {
  Reports() : TwoNodes({.fabrics = 2, .user_quota = "8M"}) {}

  json report(Arguments command, int status = 0) {
    command.emplace_back("--json");
    const Outcome outcome = cluster.porpoise(command);
    EXPECT_EQ(outcome.status, status) << outcome;
    return json::parse(outcome.out);
  }

  // One field of every row of `porpoise segments`, sorted.
  std::string column(const char* field, const Arguments& command) {
    json values = json::array();
    for (const json listing = report(command); const auto& row : listing.at("segments")) {
      values.push_back(row.at(field));
    }
    std::sort(values.begin(), values.end());
    return values.dump();
  }
};

// Whether `actual` has every field of `expected`, with the same value.
testing::AssertionResult has_fields(const json& actual, const json& expected) {
  for (const auto& field : expected.items()) {
    if (actual.value(field.key(), json()) != field.value()) {
      return testing::AssertionFailure()
             << field.key() << " is not " << field.value().dump() << " in " << actual.dump();
    }
  }
  return testing::AssertionSuccess();
}

json adapter(int number, bool link_up) {
  return {
      {"adapter", number}, {"fabric", "shm"}, {"device", ""}, {"link_up", link_up}, {"dma", "cpu"}};
}

TEST_F(Reports, StatusDescribesEachNodeOfAHealthyCluster) {
  const auto segment = offer(far, kMiB);
  const json status = report({"status"});
  EXPECT_TRUE(has_fields(status, {{"healthy", true}, {"runtime_dir", cluster.runtime_dir()}}));
  ASSERT_EQ(status.at("nodes").size(), 2U);
  EXPECT_TRUE(has_fields(status["nodes"][0], {{"node", 4}, {"segments", 0}, {"memory_bytes", 0}}));
  const json& node = status["nodes"][1];
  EXPECT_TRUE(has_fields(node, {{"node", 8},
                                {"running", true},
                                {"version", PORPOISE_VERSION},
                                {"programs", 1},
                                {"segments", 1},
                                {"memory_bytes", kMiB},
                                {"user_quota_bytes", 8 * kMiB},
                                {"adapters", {adapter(0, true), adapter(1, true)}}}));
  EXPECT_GE(node.at("memory_limit_bytes").get<std::uint64_t>(), kMiB);
  EXPECT_EQ(status_field(node.at("pid"), "Name"), "dis_nodemgr");
  EXPECT_TRUE(has_fields(node.at("users").at(0), {{"uid", ::geteuid()}, {"memory_bytes", kMiB}}));
  EXPECT_GE(node["users"][0].at("objects").get<int>(), 1);
  EXPECT_TRUE(exits(cluster.porpoise({"status"}), 0, {"node", "shm", "1 MiB"}));
}

TEST_F(Reports, StatusCountsRefusalsByCause) {
  const auto segment = offer(near);
  EXPECT_FAILS(LocalSegment::create(near, kSegment, 1), Errc::id_in_use);
  EXPECT_FAILS(LocalSegment::create(near, kSegment, 1), Errc::id_in_use);
  EXPECT_FAILS(LocalSegment::create(near, kAnyId, 9 * kMiB), Errc::quota_exceeded);
  EXPECT_TRUE(has_fields(report({"status"}).at("nodes").at(0).at("refusals"),
                         {{"id_in_use", 2}, {"quota_exceeded", 1}}));
}

TEST_F(Reports, StatusFailsWhileALinkIsDown) {
  cluster.link_down(kFar, kSecondAdapter);
  const json status = report({"status"}, 1);
  EXPECT_TRUE(has_fields(status, {{"healthy", false}}));
  EXPECT_TRUE(
      has_fields(status.at("nodes").at(1), {{"adapters", {adapter(0, true), adapter(1, false)}}}));
  const Outcome table = cluster.porpoise({"status"});
  EXPECT_EQ(table.status, 1);
  EXPECT_TRUE(mentions(table.out + table.err, {"down"}));
  cluster.link_up(kFar, kSecondAdapter);
  EXPECT_TRUE(has_fields(report({"status"}), {{"healthy", true}}));
}

TEST_F(Reports, StatusFailsAndNamesAMissingManagerButShowsTheRest) {
  cluster.kill_manager(kNear);
  const json status = report({"status"}, 1);
  EXPECT_TRUE(has_fields(status, {{"healthy", false}}));
  EXPECT_TRUE(has_fields(status.at("nodes").at(0), {{"node", 4}, {"running", false}}));
  EXPECT_TRUE(mentions(status["nodes"][0].at("error"), {"node 4"}));
  EXPECT_TRUE(has_fields(status.at("nodes").at(1), {{"node", 8}, {"running", true}}));
  EXPECT_EQ(cluster.porpoise({"status"}).status, 1);
}

TEST_F(Reports, SegmentsDescribesEachSegment) {
  EXPECT_EQ(column("id", {"segments"}), "[]");
  auto segment = ok(LocalSegment::create(near, kSegment, 5000, {.group = Access::read}));
  ok(segment.export_on(kSecondAdapter));
  const auto connection = connect_to(far, kNear, kSecondAdapter);
  EXPECT_TRUE(has_fields(report({"segments"}).at("segments").at(0), {{"node", 4},
                                                                     {"kind", "segment"},
                                                                     {"id", kSegment},
                                                                     {"size", 5000},
                                                                     {"uid", ::geteuid()},
                                                                     {"gid", ::getegid()},
                                                                     {"mode", "rwr---"},
                                                                     {"exported", json::array({1})},
                                                                     {"connections", 1}}));
  EXPECT_TRUE(exits(cluster.porpoise({"segments"}), 0, {text(kSegment)}));
}

TEST_F(Reports, SegmentsCanBeNarrowedToANodeOrWidenedToInterruptsAndPorts) {
  const auto ours = offer(near);
  const auto theirs = offer(far);
  const auto interrupt = make_interrupt(far);
  const auto listener = make_listener(far);
  EXPECT_EQ(column("node", {"segments"}), "[4,8]");
  EXPECT_EQ(column("node", {"segments", "--node", "8"}), "[8]");
  EXPECT_EQ(column("kind", {"segments", "--node", "8", "--all"}),
            R"(["interrupt","port","segment"])");
  EXPECT_TRUE(exits(cluster.porpoise({"segments", "--node", "40"}), 1, {"node 40"}));
}

TEST_F(Reports, SegmentsListsThousands) {
  std::vector<LocalSegment> segments;
  while (segments.size() < 2000) {
    segments.push_back(ok(LocalSegment::create_empty(near, kAnyId)));
  }
  EXPECT_EQ(report({"segments"}).at("segments").size(), segments.size());
}

}  // namespace
}  // namespace porpoise::test
