#include "supersockets/rules.hpp"

#include <arpa/inet.h>
#include <gmock/gmock.h>

namespace porpoise::sockets {
namespace {

Endpoint endpoint(const char* host, std::uint16_t port) {
  in_addr four{};
  in6_addr six{};
  ::inet_pton(AF_INET6, host, &six);
  return {::inet_pton(AF_INET, host, &four) == 1 ? Address::of(four) : Address::of(six), port};
}

bool allows(const char* rules, const char* host, std::uint16_t port) {
  const Route route{endpoint("192.0.2.1", 50000), endpoint(host, port)};
  const Rules parsed = must(Rules::parse(rules));
  EXPECT_EQ(parsed.allows(route), parsed.allows(route.reversed()));
  EXPECT_EQ(must(Rules::parse(parsed.text())).allows(route), parsed.allows(route));
  return parsed.allows(route);
}

TEST(SocketRules, AreDecidedByTheFirstThatFits) {
  EXPECT_TRUE(allows("", "10.0.0.1", 22));
  const char* rules = "deny :22, allow 10.0.0.0/9:80-90, allow [fd00::]/8:1, allow ::1, deny *";
  EXPECT_FALSE(allows(rules, "10.0.0.1", 22));
  EXPECT_TRUE(allows(rules, "10.127.0.1", 90));
  EXPECT_FALSE(allows(rules, "10.128.0.1", 90));
  EXPECT_FALSE(allows(rules, "10.0.0.1", 91));
  EXPECT_TRUE(allows(rules, "fd12::1", 1));
  EXPECT_TRUE(allows(rules, "::1", 7));
  EXPECT_FALSE(allows(rules, "::2", 7));
}

TEST(SocketRules, MayComeFromAFileAsEditorsSaveIt) {
  EXPECT_FALSE(
      allows("\xEF\xBB\xBF"
             "Allow\t*:80\r\n\r\n  DENY  10.0.0.1 \r\n",
             "10.0.0.1", 81));
}

TEST(SocketRules, TrustARouteOnlyIfTheyNameBothEnds) {
  const Rules rules = must(Rules::parse("trust 10.0.0.0/24"));
  EXPECT_TRUE(rules.trusts({endpoint("10.0.0.1", 1), endpoint("10.0.0.2", 2)}));
  EXPECT_FALSE(rules.trusts({endpoint("10.0.0.1", 1), endpoint("10.0.1.2", 2)}));
}

TEST(SocketRules, ThatAreWrongAreRefusedWithTheCause) {
  const std::vector<std::pair<std::string, const char*>> mistakes{
      {"block *", "allow, deny or trust"},
      {"deny", "no address or port"},
      {"deny host", "numeric address"},
      {"deny 10.0.0.0/33", "0 to 32 bits"},
      {"deny :70000", "up to 65535"},
      {"deny :9-8", "8000-8099"},
      {"deny [::1", "numeric address"},
      {std::string(2000, ' '), "1024 bytes"},
      {std::string("deny ::1\0x", 10), "numeric address"}};
  for (const auto& [text, cause] : mistakes) {
    const Result<Rules> parsed = Rules::parse(text);
    ASSERT_FALSE(parsed) << text;
    EXPECT_THAT(parsed.error().message(), testing::HasSubstr(cause));
  }
}

}  // namespace
}  // namespace porpoise::sockets
