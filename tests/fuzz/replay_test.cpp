// Each fuzz target on its seeds, and on the corpus that fuzzing has left. A finding ends the
// process.
#include <gtest/gtest.h>

#include "tests/fuzz/target.hpp"
#include "tests/rig/files.hpp"

namespace porpoise::fuzz {

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

namespace {

using Corpus = testing::TestWithParam<Target>;

TEST_P(Corpus, Replays) {
  const Target& target = GetParam();
  const auto folder = test::this_executable().parent_path() / "../fuzz/corpus" / target.name;
  Seeds inputs = target.seeds();
  const std::vector<std::string> names = test::names_in(folder);
  ASSERT_FALSE(names.empty()) << "no corpus in " << folder << "; make one with tests/fuzz/run";
  for (const std::string& name : names) {
    inputs.push_back(test::read_file(folder / name));
  }
  for (const std::string& input : inputs) {
    // Of the exact size, so that a sanitizer sees a read past its end.
    const std::vector<char> bytes(input.begin(), input.end());
    target.run(Input({bytes.data(), bytes.size()}));
  }
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Corpus, testing::ValuesIn(targets().begin(), targets().end()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace porpoise::fuzz
