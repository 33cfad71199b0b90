// `porpoise adapters`, as users run it, on made-up sysfs trees.
#include <nlohmann/json.hpp>

#include "tests/networkmgr/fake_sysfs.hpp"
#include "tests/rig/expect.hpp"

namespace porpoise::test {
namespace {

class AdaptersCommand : public testing::Test {
 protected:
  [[nodiscard]] Outcome show() const {
    return run({program("porpoise"), "adapters", "--sysfs", sysfs_.root()});
  }

  [[nodiscard]] nlohmann::json show_json(int status) const {
    const Outcome outcome =
        run({program("porpoise"), "adapters", "--json", "--sysfs", sysfs_.root()});
    EXPECT_EQ(outcome.status, status) << outcome;
    return nlohmann::json::parse(outcome.out);
  }

  void load_driver() const {
    sysfs_.add_sound_card("0000:17:00.0");
    FakeSysfs::write(pool_, {{"pool_bytes", "268435456"},
                             {"pool_used_bytes", "1048576"},
                             {"pool_source", "huge pages"},
                             {"pool_advice", ""}});
    FakeSysfs::write(links_ / "link0.2", {{"state", "up"},
                                          {"problem", ""},
                                          {"peer_node", "8"},
                                          {"window_bytes", "536870912"},
                                          {"dma_engine", "dma0chan1"}});
    FakeSysfs::write(links_ / "link0.2/counters", {{"link_ups", "3"}, {"doorbells", "5000000000"}});
    FakeSysfs::write(links_ / "link0.10", {{"state", "down"},
                                           {"problem", ""},
                                           {"peer_node", "0"},
                                           {"window_bytes", "0"},
                                           {"dma_engine", ""}});
  }

  FakeSysfs sysfs_;
  const std::filesystem::path pool_ = sysfs_.root() / "class/misc/porpoise";
  const std::filesystem::path links_ = sysfs_.root() / "bus/ntb/devices/0000:17:00.0/porpoise";
};

TEST_F(AdaptersCommand, SaysPlainlyThatThereIsNoCard) {
  EXPECT_TRUE(exits(show(), 0, {"no NTB card"}));
  EXPECT_EQ(show_json(0), R"({"healthy": true, "cards": [], "pool": null, "problems": []})"_json);
}

TEST_F(AdaptersCommand, ShowsTheCardItsLinksAndThePool) {
  load_driver();
  EXPECT_TRUE(exits(show(), 0,
                    {"0000:17:00.0", "Skylake", "BAR2 8 GiB", "8 GT/s x16", "3 correctable",
                     "ntb_hw_intel", "porpoise_ntb", "512 MiB", "engine dma0chan1", "CPU",
                     "1 MiB of 256 MiB", "huge pages", "No problems"}));
  EXPECT_EQ(show_json(0), R"({
    "healthy": true,
    "cards": [{
      "address": "0000:17:00.0", "family": "Intel gen3", "name": "Xeon Skylake", "emulated": false,
      "vendor_id": "8086", "device_id": "201c", "numa_node": 1,
      "bar_bytes": [65536, 0, 8589934592, 0, 0, 0],
      "pcie_link": {"trained": {"gigatransfers": 8, "lanes": 16},
                    "capable": {"gigatransfers": 8, "lanes": 16}},
      "pcie_errors": {"correctable": 3, "non_fatal": 0, "fatal": 0},
      "hardware_driver": "ntb_hw_intel", "client_driver": "porpoise_ntb",
      "links": [
        {"adapter": 0, "peer": 2, "state": "up", "problem": null, "peer_node": 8,
         "window_bytes": 536870912, "dma_engine": "dma0chan1",
         "counters": {"link_ups": 3, "doorbells": 5000000000}},
        {"adapter": 0, "peer": 10, "state": "down", "problem": null, "peer_node": null,
         "window_bytes": 0, "dma_engine": null, "counters": {}}]}],
    "pool": {"bytes": 268435456, "used_bytes": 1048576, "source": "huge pages", "advice": null},
    "problems": []})"_json);
}

TEST_F(AdaptersCommand, AVirtualCardIsCalledEmulatedAndItsProblemFailsTheCommand) {
  FakeSysfs::bind(sysfs_.add_function("0000:00:08.0", 0x1af4, 0x1110), "ntb_hw_ivshmem");
  sysfs_.add_ntb_device("0000:00:08.0");
  const Outcome outcome = show();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.out, {"virtual (emulated)", "modprobe porpoise_ntb"}));
  EXPECT_EQ(show_json(1).at("healthy"), false);
}

TEST_F(AdaptersCommand, AdviceOnThePoolIsANoteButALinksProblemIsAProblem) {
  load_driver();
  FakeSysfs::write(pool_, {{"pool_advice", "Reserve more huge pages."}});
  EXPECT_TRUE(exits(show(), 0, {"Reserve more huge pages."}));
  FakeSysfs::write(links_ / "link0.10", {{"state", "refused"}, {"problem", "The peer is newer."}});
  EXPECT_EQ(show_json(1).at("problems"),
            R"(["0000:17:00.0, link 0.10 (refused): The peer is newer."])"_json);
}

TEST_F(AdaptersCommand, MissingAndGarbledFilesOfTheDriverAreShownAsUnknown) {
  load_driver();
  FakeSysfs::write(pool_, {{"pool_bytes", "99999999999999999999"}, {"pool_source", "a\x1b\xff"}});
  std::filesystem::remove(pool_ / "pool_used_bytes");
  FakeSysfs::write(links_ / "link0.2", {{"state", "sideways"}, {"window_bytes", "12 MB"}});
  FakeSysfs::write(links_ / "link0.2/counters", {{"doorbells", "-1"}, {"\xff", "1"}});
  FakeSysfs::write(links_ / "link0.2/counters/folder", {});
  FakeSysfs::write(links_, {{"link.", ""}, {"linkage", ""}, {"uevent", ""}});
  EXPECT_TRUE(mentions(show().out, {"? of ? in use (a?\?)", "link 0.2 (unknown)"}));
  const auto links = show_json(1).at("cards").at(0).at("links");
  ASSERT_EQ(links.size(), 2);
  EXPECT_EQ(links[0].at("window_bytes"), nullptr);
  EXPECT_EQ(links[0].at("counters"), R"({"link_ups": 3, "\ufffd": 1})"_json);
}

}  // namespace
}  // namespace porpoise::test
