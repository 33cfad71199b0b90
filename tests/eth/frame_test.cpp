#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <random>

#include "sisci/fabric/eth/protocol/crc32c.hpp"
#include "tests/eth/wire.hpp"

namespace porpoise::test {
namespace {

TEST(EthCrc, GivesTheStandardCheckValues) {
  EXPECT_EQ(eth::crc32c(0, std::as_bytes(std::span("123456789", 9))), 0xE306'9283);
  EXPECT_EQ(eth::crc32c(0, Datagram(32)), 0x8A91'36AA);
  EXPECT_EQ(eth::crc32c(0, Datagram(32, std::byte{0xFF})), 0x62A8'AB43);
}

TEST(EthCrc, EveryKernelAgreesAtEveryLengthAndAlignment) {
  std::mt19937 random(1);
  Datagram noise(10000);
  std::generate(noise.begin(), noise.end(), [&] { return static_cast<std::byte>(random()); });
  const std::vector<eth::CrcKernel> kernels = eth::crc_kernels();
  for (std::size_t size = 0; size < 9100; size += size < 1600 ? 1 : 37) {
    const ConstBytes bytes = ConstBytes(noise).subspan(size % 64, size);
    const auto state = static_cast<std::uint32_t>(random());
    for (const eth::CrcKernel kernel : kernels) {
      ASSERT_EQ(kernel(state, bytes), kernels.front()(state, bytes)) << size << " bytes";
    }
  }
}

TEST(EthFrame, HasTheSpecifiedBytes) {
  const Datagram frame = sealed({.kind = eth::FrameKind::ack,
                                 .port = 0x0102,
                                 .credit = 3,
                                 .line = 4,
                                 .key = 5,
                                 .epoch = 6,
                                 .serial = 7,
                                 .echo = 8,
                                 .sequence = 9,
                                 .ack = 10,
                                 .flags = eth::kAnswerNow},
                                Datagram{std::byte{11}});
  const std::vector<std::uint8_t> expected{1, 2, 49, 0, 2, 1, 3,  0, 4, 0, 0, 0, 5, 0, 0,
                                           0, 0, 0,  0, 0, 6, 0,  0, 0, 7, 0, 0, 0, 8, 0,
                                           0, 0, 9,  0, 0, 0, 10, 0, 0, 0, 2, 0, 0, 0, 11};
  EXPECT_TRUE(std::ranges::equal(ConstBytes(frame).subspan(4), std::as_bytes(std::span(expected))));
  EXPECT_EQ(eth::read_as<std::uint32_t>(frame), eth::crc32c(0, std::as_bytes(std::span(expected))));
}

TEST(EthFrame, NoFlippedBitOrShortFramePasses) {
  const Datagram frame = sealed({.kind = eth::FrameKind::data}, Datagram(300, std::byte{7}));
  for (std::size_t bit = 0; bit < 8 * frame.size(); ++bit) {
    Datagram changed = frame;
    changed[bit / 8] ^= std::byte{1} << bit % 8;
    ConstBytes bytes = changed;
    ASSERT_FALSE(eth::take_frame(bytes)) << bit;
    ConstBytes part = ConstBytes(frame).first(bit / 8);
    ASSERT_FALSE(eth::take_frame(part)) << bit / 8;
  }
}

TEST(EthFrame, AnotherVersionIsToldApart) {
  const Datagram frame = sealed({.version = 2, .kind = eth::FrameKind::data}, {});
  ConstBytes bytes = frame;
  EXPECT_EQ(eth::take_frame(bytes).error(), eth::Drop::other_version);
}

TEST(EthFrame, NumbersAreWidenedAcrossTheWrap) {
  EXPECT_TRUE(rc::check([](std::uint32_t base, std::int16_t distance) {
    const std::int64_t near = std::int64_t{base} * 3 + UINT32_MAX - 100;
    RC_ASSERT(eth::widened(static_cast<std::uint32_t>(near + distance), near) == near + distance);
  }));
}

}  // namespace
}  // namespace porpoise::test
