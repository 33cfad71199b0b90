// The local protocol's encoding, and values as people type them.
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "sisci/local/messages.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::test {
namespace {

using testing::HasSubstr;

/// RapidCheck with a fixed seed, so that a failure repeats.
template <class Property>
testing::AssertionResult holds(Property property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = 500;
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, parameters);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  return testing::AssertionResult(result.template is<rc::detail::SuccessResult>()) << report.str();
}

os::Packet connect_packet(std::uint64_t id, const std::string& greeting) {
  local::Connect request{.far = {NodeId{8}, AdapterNo{1}}, .key = {local::Kind::port, id}};
  request.group_permissions.group_id = 44;
  request.greeting = greeting;
  return local::encode(local::RequestId{9}, request);
}

TEST(LocalProtocol, AMessageComesBackAsItWasSent) {
  EXPECT_TRUE(holds([](std::uint64_t id, const std::string& greeting) {
    const local::Envelope envelope = local::decode(connect_packet(id, greeting));
    const auto& request = std::get<local::Connect>(envelope.message.value());
    return envelope.id == local::RequestId{9} && request.key.id == id &&
           request.greeting == greeting && request.far.adapter == AdapterNo{1} &&
           request.group_permissions.group_id == 44U;
  }));
}

TEST(LocalProtocol, NoShorterOrLongerPacketIsAccepted) {
  const os::Packet whole = connect_packet(5, "hello");
  for (std::size_t size = 0; size < whole.bytes.size(); ++size) {
    EXPECT_FALSE(local::decode({whole.bytes.substr(0, size)}).message) << size;
  }
  EXPECT_FALSE(local::decode({whole.bytes + "x"}).message);
  EXPECT_FALSE(local::decode({whole.bytes, {os::share(os::Fd())}}).message);
}

TEST(LocalProtocol, ADamagedPacketIsRefusedOrMeansExactlyWhatItSays) {
  EXPECT_TRUE(holds([](const std::vector<std::pair<std::uint8_t, char>>& damage) {
    os::Packet packet = connect_packet(5, "hello");
    for (std::size_t i = 0; i < damage.size() % 4; ++i) {
      packet.bytes[6 + damage[i].first % (packet.bytes.size() - 6)] = damage[i].second;
    }
    const local::Envelope envelope = local::decode(packet);
    return !envelope.message || local::encode(envelope.id, *envelope.message).bytes == packet.bytes;
  }));
}

TEST(LocalProtocol, KeepsItsBytes) {
  using namespace std::string_literals;
  EXPECT_EQ(local::encode(local::RequestId{7}, local::SetLink{AdapterNo{2}, true}).bytes,
            "PORP\1\0\x16\0\7\0\0\0\2\1"s);
  EXPECT_EQ(local::encode({}, local::Refusal{Errc::not_found, "no"}).bytes,
            "PORP\1\0\0\0\0\0\0\0\4\0\2\0\0\0no"s);
}

TEST(Sizes, ReadAsPeopleTypeThem) {
  const std::pair<const char*, std::uint64_t> cases[] = {{"0", 0},
                                                         {"4096", 4096},
                                                         {"64k", 65536},
                                                         {"64 KiB", 65536},
                                                         {" 1MB\r\n", 1 << 20},
                                                         {"1.5GiB", 3U << 29},
                                                         {"2T", 2ULL << 40},
                                                         {"8b", 8}};
  for (const auto& [text, bytes] : cases) {
    EXPECT_EQ(parse_size(text).value_or(1), bytes) << text;
  }
  for (const char* text : {"", "K", "-1", "1.5", "1,5G", "1e3", "nan", "inf", "4 X", "4KK", "9E"}) {
    EXPECT_FALSE(parse_size(text)) << text;
  }
}

TEST(Endpoints, GetTheUsualPortUnlessTheyHaveOne) {
  for (const auto& [text, endpoint] : {std::pair{"host-b.lan", "host-b.lan:7"},
                                       {"10.0.0.8:9", "10.0.0.8:9"},
                                       {"fd00::8", "[fd00::8]:7"},
                                       {"[fd00::8]", "[fd00::8]:7"},
                                       {"fe80::1%eth0", "[fe80::1%eth0]:7"},
                                       {"[fd00::8]:9", "[fd00::8]:9"}}) {
    EXPECT_EQ(parse_endpoint(text, 7).value_or(""), endpoint);
  }
  for (const char* text : {"", ":9", "host:", "host:0", "host:65536", "host:9x", "a b", "a/b",
                           "l:5]", "[::1", "[host]", "a:b:c"}) {
    EXPECT_FALSE(parse_endpoint(text, 7)) << text;
  }
}

TEST(Sizes, WholeOnesReadBackAsPrinted) {
  EXPECT_TRUE(holds([](std::uint16_t count, std::uint8_t unit) {
    const std::uint64_t bytes = std::uint64_t{count % 1024U} << (10 * (unit % 6));
    return parse_size(size_text(bytes)) == bytes;
  }));
}

TEST(NodeIds, AreMultiplesOfFourAndNeverTheBroadcastId) {
  for (unsigned index = 0; index < local::kMaxNodes; ++index) {
    EXPECT_EQ(parse_node_id(std::to_string(number(nth_node_id(index)))), nth_node_id(index));
    EXPECT_LT(nth_node_id(index), nth_node_id(index + 1));
  }
  for (const char* text : {"0", "5", "252", "65536", "-4", "4x", ""}) {
    ASSERT_FALSE(parse_node_id(text)) << text;
    EXPECT_THAT(parse_node_id(text).error().message(), HasSubstr("4, 8, 12"));
  }
}

}  // namespace
}  // namespace porpoise::test
