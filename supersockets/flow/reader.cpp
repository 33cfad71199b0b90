#include "supersockets/flow/reader.hpp"

namespace porpoise::sockets::flow {

std::uint64_t Reader::arrived() noexcept {
  const std::uint64_t taken = ring_.cursor().taken();
  arrived_ = std::clamp(arrived_, taken, taken + ring_.shape.cells());
  while (arrived_ - taken < ring_.shape.cells() && ring_.find(arrived_)) {
    ++arrived_;
  }
  return arrived_;
}

void Reader::arm(std::uint64_t seen) noexcept {
  if (std::exchange(armed_, seen) != seen) {
    ring_.writer->wake_after.store(seen);
    ring_.barrier();  // pairs with the fence() in Writer::commit
  }
}

void Reader::return_credit(std::uint64_t taken) noexcept {
  uncredited_ = 0;
  // Our reads must be over before the writer may go there; pairs with Writer::admit_after_credit.
  ring_.writer->credit.store(taken, std::memory_order_release);
  if (!ring_.coherent) {
    ring_.fence();  // Only sends it off.
  }
}

}  // namespace porpoise::sockets::flow
