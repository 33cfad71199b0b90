// Adds two vectors on whichever of the cluster's devices is free, and checks the sum.
//   porpoise accel lend --node 8 && porpoise accel install examples/accel/math
//   porpoise run --node 4 -- ./vector_add
#include <cstdio>
#include <porpoise/accel.hpp>

using namespace porpoise;

int main() try {
  constexpr std::size_t kCount = 1'000'000;
  const auto pool = must(accel::Pool::open());
  auto a = must(accel::Vector<float>::create(pool, kCount));
  auto b = must(accel::Vector<float>::create(pool, kCount));
  auto sum = must(accel::Vector<float>::create(pool, kCount));
  for (std::size_t index = 0; index < kCount; ++index) {
    a[index] = static_cast<float>(index);
    b[index] = static_cast<float>(index % 7);
  }

  const accel::Receipt receipt =
      must(pool.run(accel::Request("org.porpoise.math.vector_add").arg(a).arg(b).arg(sum)));

  for (std::size_t index = 0; index < kCount; ++index) {
    if (sum[index] != a[index] + b[index]) {
      throw std::runtime_error("element " + std::to_string(index) + " is wrong");
    }
  }
  std::printf("Device %d:%d added %zu numbers correctly\n", static_cast<int>(receipt.device.node),
              receipt.device.index, kCount);
} catch (const std::runtime_error& error) {
  std::fprintf(stderr, "vector_add: %s\n", error.what());
  return 1;
}
