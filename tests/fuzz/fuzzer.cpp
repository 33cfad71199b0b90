// libFuzzer's way into the target that FUZZ_TARGET names. Its seeds go to the folder FUZZ_SEEDS.
#include <fstream>
#include <iostream>

#include "tests/fuzz/target.hpp"

namespace {

const porpoise::fuzz::Target* chosen;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* const name = std::getenv("FUZZ_TARGET");
  for (const auto& target : porpoise::fuzz::targets()) {
    if (name == nullptr) {
      std::cout << target.name << std::endl;
    } else if (std::string_view(name) == target.name) {
      chosen = &target;
    }
  }
  if (chosen == nullptr) {
    std::_Exit(name != nullptr ? 2 : 0);
  }
  if (const char* const folder = std::getenv("FUZZ_SEEDS")) {
    int number = 0;
    for (const std::string& seed : chosen->seeds()) {
      std::ofstream(std::string(folder) + "/seed-" + std::to_string(++number)) << seed;
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  chosen->run(porpoise::fuzz::Input({bytes, size}));
  return 0;
}
// NOLINTEND(readability-identifier-naming)
