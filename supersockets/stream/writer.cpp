#include "supersockets/stream/writer.hpp"

namespace porpoise::sockets {

void Writer::publish_with_sum(const Stretch& bytes) noexcept {
  for (const Bytes piece : {bytes.first, bytes.second}) {
    copier::copy(End::ring_of(end_.far) + (piece.data() - end_.kept()), piece.data(), piece.size(),
                 copier::Route::around_cache);
  }
  sum_.add(bytes);
  const std::uint64_t sum = sum_.value();
  flush();  // pairs with the acquire in Reader::verify, and spares it a vain checksum
  // One burst, in any order: the guard tells the reader when all three words are of one write.
  Head& head = end_.far->head;
  head.sum.store(sum, std::memory_order_relaxed);
  head.guard.store(sent_ ^ sum, std::memory_order_relaxed);
  head.sent.store(sent_, std::memory_order_relaxed);
}

}  // namespace porpoise::sockets
