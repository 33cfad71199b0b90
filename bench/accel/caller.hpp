// One of the example kernels, called again and again, through the pool or through OpenCL itself.
#pragma once

#include <porpoise/accel.hpp>

namespace porpoise::bench {

/// Both kernels read two arrays and write a third, all of one length here.
struct Work {
  bool is_matrix = false;
  std::uint32_t side = 0;  ///< The arrays have its square as their length.

  [[nodiscard]] std::size_t length() const { return std::size_t{side} * side; }
  [[nodiscard]] const char* kernel() const { return is_matrix ? "matrix_multiply" : "vector_add"; }
};

class Caller {
 public:
  Caller() = default;
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  virtual ~Caller() = default;

  /// The program's own memory, where it writes the first two and reads the third.
  virtual std::span<float> array(std::size_t index) = 0;
  /// Returns the device's time, if that is known.
  virtual std::chrono::nanoseconds call() = 0;
};

enum class Buffers : std::uint8_t {
  copied,    ///< Written and read for each call, as a device with its own memory needs.
  in_place,  ///< The kernel works on the program's memory.
};

std::unique_ptr<Caller> call_directly(const std::string& source, Work work, Buffers buffers);

}  // namespace porpoise::bench
