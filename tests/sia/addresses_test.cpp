#include <gmock/gmock.h>

#include <random>

#include "sia/setup/lead/options.hpp"

namespace porpoise::sia {
namespace {

using testing::HasSubstr;

TEST(Addresses, MayHaveAUserAndBeInAnyCase) {
  const auto hosts =
      must(parse_addresses("\xef\xbb\xbf"
                           "Alpha, ad.min@10.0.0.8\r\n[FD00::1],"));
  ASSERT_EQ(hosts.size(), 3);
  EXPECT_EQ(hosts[0].host, "alpha");
  EXPECT_EQ(hosts[1].user, "ad.min");
  EXPECT_EQ(hosts[1].in_config(), "10.0.0.8");
  EXPECT_EQ(hosts[2].host, "fd00::1");
  EXPECT_EQ(hosts[2].in_config(), "[fd00::1]");
}

TEST(Addresses, AreListedOnceAndWithinTheLimit) {
  EXPECT_THAT(parse_addresses("a,b,root@A").error().message(), HasSubstr("a is listed twice"));
  EXPECT_FALSE(parse_addresses(" , "));
  std::string many;
  for (int number = 0; number < 1024; ++number) {
    many += " n" + std::to_string(number);
  }
  EXPECT_TRUE(parse_addresses(many));
  EXPECT_THAT(parse_addresses(many + " more").error().message(), HasSubstr("1024"));
}

TEST(Addresses, NeverHoldWhatAShellOrSshWouldInterpret) {
  constexpr std::string_view kLetters = "ab1.-_:@[]%$`'\" ;&|*\\\n=/";
  std::mt19937 random(7);
  unsigned taken = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    std::string text(random() % 6, 0);
    std::generate(text.begin(), text.end(), [&] { return kLetters[random() % kLetters.size()]; });
    if (const Result<Address> address = parse_address(text)) {
      ++taken;
      ASSERT_EQ((address->user + address->host).find_first_not_of("ab1.-_:"), std::string::npos)
          << text;
      ASSERT_FALSE(address->host.empty() || address->host[0] == '-' || address->user[0] == '-')
          << text;
    }
  }
  EXPECT_GT(taken, 500);
}

TEST(Prefixes, HaveOneSpelling) {
  EXPECT_EQ(must(parse_prefix("/opt//x/../DIS/", false)), "/opt/DIS");
  EXPECT_EQ(must(parse_prefix("here", true)), std::filesystem::current_path() / "here");
  for (const char* bad : {"", "/", "/opt/..", "here", "/opt/a\nb", "/opt/\xff"}) {
    EXPECT_FALSE(parse_prefix(bad, false)) << bad;
  }
  EXPECT_FALSE(parse_prefix("~/porpoise", true));
}

}  // namespace
}  // namespace porpoise::sia
