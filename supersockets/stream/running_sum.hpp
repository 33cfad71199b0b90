// A checksum of all of a stream so far, whatever the pieces in which it came.
#pragma once

#include "supersockets/stream/end.hpp"

namespace porpoise::sockets {

class RunningSum {
 public:
  RunningSum() noexcept;

  void add(const Stretch& bytes) noexcept;
  [[nodiscard]] std::uint64_t value() const noexcept;

 private:
  alignas(64) std::array<std::byte, 576> state_{};  // XXH3's, which only one file need see.
};

}  // namespace porpoise::sockets
