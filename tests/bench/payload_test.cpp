#include "bench/payload.hpp"

#include "tests/rig/expect.hpp"

namespace porpoise::bench {
namespace {

TEST(Payload, CatchesAWrongByteAnywhereAndNamesIt) {
  const Payload payload(7, Scrutiny::every_byte);
  for (const std::size_t size : {8U, 9U, 16U, 64U, 203U}) {
    const Buffer message(size);
    payload.write(message.bytes(), 5);
    EXPECT_OK(payload.check(message.bytes(), 5));
    for (std::size_t offset = 0; offset < size; ++offset) {
      message.bytes()[offset] ^= std::byte{0x10};
      EXPECT_FAILS(payload.check(message.bytes(), 5), Errc::protocol_error,
                   "byte " + std::to_string(offset) + " of");
      message.bytes()[offset] ^= std::byte{0x10};
    }
  }
}

TEST(Payload, CatchesAWrongByteAtEitherEndOfATimedMessage) {
  const Payload payload(7, Scrutiny::ends);
  const Buffer message(1001);
  for (const std::size_t offset : {0U, 7U, 993U, 1000U}) {
    payload.write(message.bytes(), 5);
    EXPECT_OK(payload.check(message.bytes(), 5));
    message.bytes()[offset] ^= std::byte{1};
    EXPECT_FAILS(payload.check(message.bytes(), 5), Errc::protocol_error, "corrupt");
  }
}

TEST(Payload, CatchesStaleMisplacedAndShortData) {
  const Payload payload(7, Scrutiny::every_byte);
  const Buffer buffer(128);
  const Bytes message = buffer.bytes();
  EXPECT_FAILS(payload.check(message, 0), Errc::protocol_error, "corrupt");
  payload.write(message, 5);
  EXPECT_FAILS(payload.check(message, 127, 5), Errc::protocol_error, "127 bytes");
  payload.write(message.first(64), 6);
  EXPECT_FAILS(payload.check(message, 6), Errc::protocol_error, "byte 64 of");
  std::memcpy(&message[64], message.data(), 64);
  EXPECT_FAILS(payload.check(message, 6), Errc::protocol_error, "byte 64 of");
}

}  // namespace
}  // namespace porpoise::bench
