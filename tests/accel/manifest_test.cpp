// package.toml, good and bad.
#include "networkmgr/config/manifest.hpp"

#include "accel/format/call.hpp"
#include "sisci/os/text.hpp"
#include "tests/rig/expect.hpp"

namespace porpoise::test {
namespace {

constexpr const char* kManifest = R"(format = 1
name = "com.example.math"
version = "1.0"
source = "math.cl"
[[kernel]]
name = "add"
arguments = [
  { name = "a", type = "float *", access = "Read", length = "n * 2" },
  { name = "n", type = "int" },
]
work = ["n", 3]
group = [4, 1]
)";

Result<accel::Manifest> manifest_with(std::string_view old, std::string_view replacement) {
  return networkmgr::parse_manifest(replace_all(kManifest, old, replacement), "p.toml");
}

TEST(Manifests, AreReadAsPeopleSaveThem) {
  const std::string text = "\xef\xbb\xbf" + replace_all(kManifest, "\n", "\r\n");
  const accel::Manifest manifest = ok(networkmgr::parse_manifest(text, "p.toml"));
  EXPECT_EQ(signature_of(manifest.kernels.at(0)), "add(in float a[], int n)");
  EXPECT_EQ(manifest.kernels.at(0).time_limit_ms, 60'000U);
}

TEST(Manifests, GiveTheWorkAndTheLengthsOfARequest) {
  const accel::Kernel kernel = ok(networkmgr::parse_manifest(kManifest, "")).kernels.at(0);
  const auto lay_out = [&](std::uint64_t length, int n) {
    const std::array<accel::Operand, 2> operands{
        {{length}, {0, {reinterpret_cast<const char*>(&n), sizeof n}}}};
    return accel::lay_out(kernel, operands);
  };
  EXPECT_EQ(ok(lay_out(16, 8)).work, (std::vector<std::size_t>{8, 3}));
  EXPECT_FAILS(lay_out(15, 8), Errc::invalid_argument, "16 elements (2 * n), but has 15");
  EXPECT_FAILS(lay_out(12, 6), Errc::invalid_argument, "groups of 4, which do not divide 6 (n)");
  EXPECT_FAILS(lay_out(0, -4), Errc::invalid_argument, "'n' is a size");
}

TEST(Manifests, HaveVersionsThatGoNumberByNumber) {
  const std::array<std::string, 6> rising{"1.9", "1.10", "2",
                                          "2.0", "2.05", "2.99999999999999999999"};
  EXPECT_TRUE(std::ranges::is_sorted(rising, accel::is_older));
  EXPECT_EQ(std::ranges::adjacent_find(rising, std::not_fn(accel::is_older)), rising.end());
}

TEST(Manifests, WithAMistakeAreRefusedWithItsLine) {
  const std::vector<std::array<std::string, 3>> cases{
      {"format = 1", "format = 2", ":1: the file has format 2"},
      {"format = 1", "", "begin the file with format = 1"},
      {"com.example.math", "math", ":2: name: write a reverse-DNS name"},
      {"com.example.math", "../x.y", ":2: name"},
      {"\"1.0\"", "1.0", ":3: version: this must be text"},
      {"\"1.0\"", "'v1'", ":3: version: write numbers"},
      {"source =", "sauce =", ":4: the top of the file has no key 'sauce'; write 'source'"},
      {"source =", "binary =", ":4: a binary is for certain devices"},
      {"[[kernel]]", "sha256 = 'abc'\n[[kernel]]", ":5: sha256: write the 64 digits"},
      {"[[kernel]]", "[[kernel]]\nname = 'add'\n[[kernel]]", ":7: 'add' is there twice"},
      {"name = \"add\"", "", ":5: name is missing"},
      {"\"add\"", "'a.b'", ":6: name: write a name as C has them"},
      {"float *", "float", ":8: 'a': give an access"},
      {"float *", "half*", ":8: 'a': give a size"},
      {"float *", "unsigned int*", ":8: 'a': give it a type of one word"},
      {"Read", "in", ":8: access: \"in\" is not known"},
      {"n * 2", "m * 2", ":8: length: the kernel has no argument 'm'"},
      {"n * 2", "n + 2", ":8: length: write up to 8 numbers or arguments"},
      {"n * 2", "99999 * 99999", ":8: length: its numbers come to more than"},
      {"\"int\"", "'float'", ":8: length: 'n' is neither an integer nor an array"},
      {"[\"n\", 3]", "[1, 1, 1, 1]", ":11: work: there may be 1 to 3"},
      {"[4, 1]", "4", ":12: group must have as many dimensions"},
      {"group = [4, 1]", "time_limit = '5s'", ":12: time_limit: write seconds"},
      {"]\nwork", "\nwork", "mend the TOML"}};
  for (const auto& [old, replacement, complaint] : cases) {
    EXPECT_FAILS(manifest_with(old, replacement), Errc::invalid_argument, "p.toml:", complaint);
  }
  EXPECT_FAILS(manifest_with("\n", std::string(1 << 20, '\n')), Errc::limit_reached, "256 KiB");
}

}  // namespace
}  // namespace porpoise::test
