// Finding NTB cards in made-up sysfs trees.
#include "control/pci/discovery.hpp"

#include <gmock/gmock.h>

#include "tests/networkmgr/fake_sysfs.hpp"
#include "tests/rig/expect.hpp"

namespace porpoise::pci {
namespace {

using test::FakeSysfs;
using test::mentions;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kAddress = "0000:17:00.0";

class Discovery : public testing::Test {
 protected:
  [[nodiscard]] std::vector<Card> cards() const { return test::ok(discover(sysfs_.root())); }

  [[nodiscard]] Card only_card() const {
    const std::vector<Card> found = cards();
    EXPECT_EQ(found.size(), 1);
    return found.at(0);
  }

  [[nodiscard]] std::string only_problem() const {
    const std::vector<std::string> problems = problems_of(only_card());
    EXPECT_EQ(problems.size(), 1) << testing::PrintToString(problems);
    return problems.at(0);
  }

  FakeSysfs sysfs_;
};

TEST_F(Discovery, DescribesASoundCard) {
  sysfs_.add_sound_card(kAddress);
  const Card card = only_card();
  EXPECT_THAT(card.bar_sizes, ElementsAre(64 << 10, 0, 8ULL << 30, 0, 0, 0));
  EXPECT_EQ(card.errors.value().correctable, 3);
  EXPECT_THAT(problems_of(card), IsEmpty());
  EXPECT_EQ(summary(card),
            "0000:17:00.0: Intel gen3 Xeon Skylake [8086:201c]; BAR0 64 KiB, BAR2 8 GiB; NUMA node "
            "1; link 8 GT/s x16 of 8 GT/s x16; driver ntb_hw_intel, client porpoise_ntb");
}

TEST_F(Discovery, KnowsEachFamilyAndTheModuleThatItLacks) {
  struct Case {
    unsigned vendor, device, device_class;
    std::string chip, module;
  };
  const std::vector<Case> cases = {
      {0x8086, 0x6f0f, 0x0680, "Intel gen1 Xeon Broadwell, secondary side", "ntb_hw_intel"},
      {0x8086, 0x347e, 0x0880, "Intel gen4", "ntb_hw_intel"},
      {0x8086, 0x0db4, 0x0880, "Intel gen5", "ntb_hw_intel"},
      {0x1022, 0x148b, 0x0680, "AMD", "ntb_hw_amd"},
      {0x1d94, 0x145b, 0x0680, "Hygon", "ntb_hw_amd"},
      {0x11f8, 0x8536, 0x0680, "Switchtec PFX 96xG3", "ntb_hw_switchtec"},
      {0x11f8, 0x4100, 0x0680, "Switchtec PSX 100xG4", "ntb_hw_switchtec"},
      {0x11f8, 0x5528, 0x0680, "Switchtec PAXA 28xG5", "ntb_hw_switchtec"},
      {0x1055, 0x1008, 0x0680, "Switchtec PCI1008", "ntb_hw_switchtec"},
      {0x111d, 0x808c, 0x0680, "IDT 89HPES32NT24AG2", "ntb_hw_idt"},
      {0x104c, 0xb00d, 0x0500, "endpoint function TI J721E", "ntb_hw_epf"}};
  for (const Case& each : cases) {
    sysfs_.add_function(kAddress, each.vendor, each.device, each.device_class);
    EXPECT_TRUE(mentions(summary(only_card()), {each.chip, "driver none"}));
    EXPECT_TRUE(mentions(only_problem(), {kAddress, "modprobe " + each.module, "Debian"}));
  }
}

TEST_F(Discovery, PassesOverFunctionsThatOnlyShareAnId) {
  sysfs_.add_function("0000:01:00.0", 0x11f8, 0x8536, 0x0604);  // A switch's port.
  sysfs_.add_function("0000:01:00.1", 0x11f8, 0x8536, 0x0580);  // Its management function.
  sysfs_.add_function("0000:02:00.0", 0x111d, 0x808c, 0x0604);
  sysfs_.add_function("0000:03:00.0", 0x104c, 0xb00d, 0x0604);
  sysfs_.add_function("0000:04:00.0", 0x1af4, 0x1110, 0x0500);  // Plain shared memory.
  sysfs_.add_function("0000:05:00.0", 0x1022, 0x201c);
  EXPECT_THAT(cards(), IsEmpty());
}

TEST_F(Discovery, ListsWhateverHasAnNtbDeviceInOrderOfAddress) {
  sysfs_.add_sound_card("10000:00:00.0");
  sysfs_.add_function("c000:00:00.0", 0x1234, 0x5678);
  sysfs_.add_ntb_device("c000:00:00.0");
  sysfs_.add_function("0000:00:08.0", 0x1af4, 0x1110, 0x0500);
  sysfs_.add_ntb_device("0000:00:08.0");
  const std::vector<Card> found = cards();
  ASSERT_EQ(found.size(), 3);
  EXPECT_EQ(found[0].chip.family, "virtual (emulated)");
  EXPECT_TRUE(found[0].chip.emulated);
  EXPECT_FALSE(found[0].link || found[0].errors || found[0].numa_node);
  EXPECT_EQ(found[1].chip.family, "unknown");
  EXPECT_EQ(found[2].address, "10000:00:00.0");
}

TEST_F(Discovery, SaysWhichDriverIsInTheWayOrMissing) {
  const auto function = sysfs_.add_function(kAddress, 0x11f8, 0x8536);
  FakeSysfs::bind(function, "vfio-pci");
  EXPECT_TRUE(mentions(only_problem(), {"/sys/bus/pci/drivers/vfio-pci/unbind"}));
  FakeSysfs::bind(function, "switchtec");
  EXPECT_TRUE(mentions(only_problem(), {"no NTB device", "modprobe ntb_hw_switchtec"}));
  const auto ntb_device = sysfs_.add_ntb_device(kAddress);
  EXPECT_TRUE(mentions(only_problem(), {"no NTB client", "modprobe porpoise_ntb"}));
  FakeSysfs::bind(ntb_device, "ntb_transport");
  EXPECT_TRUE(
      mentions(only_problem(), {"echo 0000:17:00.0 > /sys/bus/ntb/drivers/ntb_transport/unbind"}));
}

TEST_F(Discovery, NoticesALinkBelowItsBest) {
  const auto function = sysfs_.add_sound_card(kAddress);
  FakeSysfs::write(function, {{"current_link_speed", "2.5 GT/s PCIe"}});
  EXPECT_TRUE(mentions(only_problem(), {"2.5 GT/s x16", "8 GT/s x16", "speed"}));
  FakeSysfs::write(function, {{"current_link_speed", "8 GT/s"}, {"current_link_width", "4"}});
  EXPECT_TRUE(mentions(only_problem(), {"8 GT/s x4", "8 GT/s x16", "width"}));
  FakeSysfs::write(function, {{"current_link_speed", "Unknown"}, {"current_link_width", "0"}});
  EXPECT_TRUE(mentions(only_problem(), {"no PCIe link", "cable"}));
}

TEST_F(Discovery, AFunctionInTheRootComplexHasNoLinkToJudge) {
  FakeSysfs::write(sysfs_.add_sound_card(kAddress), {{"current_link_speed", "Unknown"},
                                                     {"current_link_width", "0"},
                                                     {"max_link_speed", "Unknown"},
                                                     {"max_link_width", "255"}});
  EXPECT_FALSE(only_card().link);
  EXPECT_THAT(problems_of(only_card()), IsEmpty());
}

TEST_F(Discovery, TakesTheLinkFromConfigurationSpaceWhereSysfsIsSilent) {
  std::string config(256, '\0');
  config[0x06] = 0x10;  // There are capabilities,
  config[0x34] = 0x40;  // the first of them here,
  config[0x40] = 0x10;  // and it is PCI Express.
  config[0x4c] = '\x84';
  config[0x52] = 0x43;
  const auto function = sysfs_.add_function(kAddress, 0x8086, 0x201c);
  FakeSysfs::write(function, {{"config", config}});
  const PcieLink link = only_card().link.value();
  EXPECT_EQ(rate_text(link.capable), "16 GT/s x8");
  EXPECT_EQ(rate_text(link.trained), "8 GT/s x4");
  FakeSysfs::write(function, {{"config", config.substr(0, 63)}});  // All that a user may read.
  EXPECT_FALSE(only_card().link);
}

TEST_F(Discovery, UncorrectableErrorsAreAProblem) {
  FakeSysfs::write(sysfs_.add_sound_card(kAddress), {{"aer_dev_nonfatal", "TOTAL_ERR_NONFATAL 5"},
                                                     {"aer_dev_fatal", "TOTAL_ERR_FATAL 2"}});
  EXPECT_TRUE(mentions(only_problem(), {"5 non-fatal", "2 fatal", "dmesg"}));
}

TEST_F(Discovery, GarbledDetailsAreLeftOut) {
  FakeSysfs::write(sysfs_.add_sound_card(kAddress), {{"numa_node", "one"},
                                                     {"current_link_speed", "8 apples"},
                                                     {"aer_dev_fatal", "TOTAL_ERR_FATAL -"}});
  const Card card = only_card();
  EXPECT_FALSE(card.numa_node || card.link || card.errors);
  EXPECT_THAT(problems_of(card), IsEmpty());
}

// libpci's own answer to each of these is to exit.
TEST_F(Discovery, WhatLibpciCannotReadIsAProblemOfThatCardAlone) {
  std::filesystem::remove(sysfs_.add_function("0000:01:00.0", 0x8086, 0x1234) / "vendor");
  sysfs_.add_function("nonsense", 0x8086, 0x201c);
  const auto function = sysfs_.add_sound_card(kAddress);
  FakeSysfs::write(function, {{"resource", "garbled"}});
  EXPECT_TRUE(mentions(only_problem(), {"cannot be read", "resource"}));
  EXPECT_EQ(only_card().chip.family, "Intel gen3");
  std::filesystem::remove(function / "device");
  EXPECT_TRUE(mentions(only_problem(), {"cannot be read", "0000:17:00.0/device"}));
}

TEST_F(Discovery, AHostWithoutPciHasNoCardsButOneWithoutSysfsIsAnError) {
  std::filesystem::remove_all(sysfs_.root() / "bus/pci");
  EXPECT_THAT(cards(), IsEmpty());
  EXPECT_FAILS(discover(sysfs_.root() / "absent"), Errc::not_found, "mount sysfs");
}

}  // namespace
}  // namespace porpoise::pci
