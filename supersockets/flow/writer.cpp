#include "supersockets/flow/writer.hpp"

#include "sisci/copy/copier.hpp"

namespace porpoise::sockets::flow {

bool Writer::admit_after_credit(std::size_t size) noexcept {
  // pairs with the release in Reader::return_credit
  credit_ = std::clamp(ring_.writer->credit.load(std::memory_order_acquire), credit_, sent_);
  // Credit lags, so the first drop of a run is worth a look at the reader's own cursor.
  if (!fits(size) && std::exchange(asked_at_, sent_) != sent_) {
    const Cursor cursor = ring_.cursor();
    credit_ = ring_.is_sane(cursor) ? std::clamp(cursor.taken(), credit_, sent_) : credit_;
  }
  if (fits(size)) {
    return true;
  }
  Word& dropped = ring_.writer->dropped;
  dropped.store(dropped.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  return false;
}

void Writer::post_staged(Tag tag) noexcept {
  const ConstBytes payload(staging_.data(), tag.size());
  copier::copy(far_place(payload.size()), payload.data(), payload.size(),
               copier::Route::around_cache);
  const std::uint64_t position = payload.size() > kBytesInCell ? charged_ : 0;
  ring_.cell(sent_).sum.store(Ring::sum_of(sent_, tag, position, payload),
                              std::memory_order_relaxed);
  flush();  // pairs with the acquire in Ring::find, and spares it a vain checksum
}

std::optional<bool> Writer::last_counts() const noexcept {
  const Cursor cursor = ring_.coherent ? ring_.seal() : ring_.cursor();
  if (!ring_.is_sane(cursor)) {
    return true;  // It may have arrived before the link died, and must not arrive twice.
  }
  return cursor.is_sealed() ? std::optional(cursor.taken() + cursor.left() >= sent_) : std::nullopt;
}

}  // namespace porpoise::sockets::flow
