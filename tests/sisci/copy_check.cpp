// Checks every copy loop that this CPU can run, at all alignments. It needs no test framework, so
// that it can also be cross-built and run under an emulator.
#include <algorithm>
#include <cstdio>
#include <functional>
#include <porpoise/copy.hpp>
#include <string>
#include <vector>

#include "sisci/copy/copier.hpp"

namespace {

namespace copier = porpoise::copier;
using Copy = std::function<void(std::byte*, const std::byte*, std::size_t)>;

constexpr std::size_t kMargin = 128;
constexpr std::byte kUntouched{0};

/// The copy is exact, and the bytes around it are untouched.
bool copies(const Copy& copy, std::size_t size, std::size_t to_shift, std::size_t from_shift) {
  // Exactly as long as is read, so that a sanitizer sees any read beyond.
  std::vector<std::byte> from(from_shift + size);
  for (std::size_t i = 0; i < from.size(); ++i) {
    from[i] = static_cast<std::byte>(1 + (i * 131 + i / 251) % 255);
  }
  std::vector<std::byte> to(to_shift + size + 2 * kMargin, kUntouched);
  std::vector<std::byte> expected = to;
  std::copy_n(from.data() + from_shift, size, expected.data() + kMargin + to_shift);
  copy(to.data() + kMargin + to_shift, from.data() + from_shift, size);
  return to == expected;
}

bool copies_all(const Copy& copy, std::size_t smallest) {
  for (std::size_t size = smallest; size < 700; size += size < 200 ? 1 : 7) {
    for (std::size_t shift = 0; shift < copier::kLineBytes; ++shift) {
      if (!copies(copy, size, shift, (shift * 5 + size) % copier::kLineBytes)) {
        std::printf("wrong copy of %zu bytes at shift %zu\n", size, shift);
        return false;
      }
    }
  }
  return copies(copy, 100'003, 3, 17);
}

}  // namespace

int main() {
  int passed = 0;
  int failed = 0;
  const auto report = [&](const std::string& what, bool good) {
    std::printf("%s: %s\n", what.c_str(), good ? "ok" : "FAILED");
    ++(good ? passed : failed);
  };
  for (const copier::Kernel& kernel : copier::usable_kernels()) {
    const std::string name = kernel.name;
    report(name + ", cached", copies_all(kernel.cached, copier::kLineBytes));
    report(name + ", streaming stores", copies_all(kernel.streaming_stores, copier::kLineBytes));
    report(name + ", streaming loads", copies_all(kernel.streaming_loads, copier::kLineBytes));
  }
  report("copy_bytes", copies_all(porpoise::copy_bytes, 0));
  report("copy_bytes, past the cache", copies(porpoise::copy_bytes, (16U << 20) + 5, 9, 2));
  report("copy_method", std::string(porpoise::copy_method()) == copier::usable_kernels()[0].name);
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed == 0 ? 0 : 1;
}
