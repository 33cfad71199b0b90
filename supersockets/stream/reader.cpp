#include "supersockets/stream/reader.hpp"

namespace porpoise::sockets {

void Reader::verify(std::uint64_t sent) noexcept {
  const Head& head = end_.near->head;
  // pairs with the flush() in Writer::publish_with_sum
  const std::uint64_t sum = head.sum.load(std::memory_order_acquire);
  if (head.guard.load(std::memory_order_acquire) != (sent ^ sum)) {
    return;
  }
  RunningSum extended = sum_;
  extended.add(Stretch::of(End::ring_of(end_.near), arrived_, sent - arrived_));
  if (extended.value() == sum) {
    sum_ = extended;
    arrived_ = sent;
  }
}

Reader::Consume Reader::return_credit() noexcept {
  credited_ = consumed_;
  Credit& credit = end_.far->credit;
  credit.cpu.store(end_.coherent ? cpu_mark() : 0, std::memory_order_relaxed);
  // Our reads must be over before the writer may go there; pairs with the acquire in Writer::room.
  credit.consumed.store(consumed_, std::memory_order_release);
  end_.fence();  // pairs with the barrier() in WakeRequest::post
  return answer_.is_due(end_.near->requests.wake_after_credit, consumed_) ? Consume::must_ring
                                                                          : Consume::done;
}

}  // namespace porpoise::sockets
