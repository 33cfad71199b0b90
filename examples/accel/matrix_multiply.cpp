// Multiplies two matrices, a band of rows in each request, so that all of the pool's devices help.
//   porpoise accel lend --node 8 && porpoise accel install examples/accel/math
//   porpoise run --node 4 -- ./matrix_multiply
#include <cstdio>
#include <map>
#include <porpoise/accel.hpp>
#include <random>

using namespace porpoise;

namespace {

using Matrix = accel::Vector<float>;

constexpr std::size_t kSide = 256;
constexpr std::size_t kBandRows = 16;

// Small whole numbers, whose sums are exact in any order.
Matrix random_matrix(const accel::Pool& pool) {
  Matrix matrix = must(Matrix::create(pool, kSide * kSide));
  std::minstd_rand dice(std::random_device{}());
  for (float& element : matrix) {
    element = static_cast<float>(dice() % 16);
  }
  return matrix;
}

void check(const Matrix& a, const Matrix& b, const Matrix& product) {
  for (std::size_t index = 0; index < product.size(); ++index) {
    float sum = 0;
    for (std::size_t step = 0; step < kSide; ++step) {
      sum += a[index / kSide * kSide + step] * b[step * kSide + index % kSide];
    }
    if (product[index] != sum) {
      throw std::runtime_error("element " + std::to_string(index) + " is wrong");
    }
  }
}

}  // namespace

int main() try {
  const auto pool = must(accel::Pool::open());
  const Matrix a = random_matrix(pool);
  const Matrix b = random_matrix(pool);
  Matrix product = must(Matrix::create(pool, kSide * kSide));

  std::vector<std::future<Result<accel::Receipt>>> bands;
  for (std::size_t first = 0; first < product.size(); first += kBandRows * kSide) {
    accel::Request request("org.porpoise.math.matrix_multiply");
    request.arg(a, first, kBandRows * kSide).arg(b).arg(product, first, kBandRows * kSide);
    bands.push_back(pool.submit(request.arg(kBandRows).arg(kSide).arg(kSide)));
  }
  std::map<accel::DeviceId, int> bands_by_device;
  for (auto& band : bands) {
    ++bands_by_device[must(band.get()).device];
  }

  check(a, b, product);
  std::printf("Multiplied two %zu x %zu matrices correctly\n", kSide, kSide);
  for (const auto& [device, count] : bands_by_device) {
    std::printf("Device %d:%d did %d of the %zu bands\n", static_cast<int>(device.node),
                device.index, count, bands.size());
  }
} catch (const std::runtime_error& error) {
  std::fprintf(stderr, "matrix_multiply: %s\n", error.what());
  return 1;
}
