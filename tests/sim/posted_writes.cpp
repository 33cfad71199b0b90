#include "tests/sim/posted_writes.hpp"

#include <algorithm>
#include <cstring>

#include "sisci/fabric/window.hpp"

namespace porpoise::test {
namespace {

constexpr std::size_t kWord = 8;

}  // namespace

void PostedWrites::put(std::size_t offset, ConstBytes from) {
  // A CPU keeps its own stores to one place in order.
  const bool overlaps = std::any_of(buffered_.begin(), buffered_.end(), [&](const Store& store) {
    return store.offset < offset + from.size() && offset < store.offset + store.bytes.size();
  });
  if (overlaps) {
    fence();
  }
  // Torn at word boundaries, into about eight pieces.
  const std::size_t most_words = from.size() / kWord / 4 + 1;
  while (!from.empty()) {
    const std::size_t words = 1 + random_() % most_words;
    const ConstBytes piece = from.first(std::min(from.size(), words * kWord - offset % kWord));
    buffered_.push_back({offset, {piece.begin(), piece.end()}});
    offset += piece.size();
    from = from.subspan(piece.size());
    if (random_() % 4 == 0) {
      evict_one();
    }
  }
}

void PostedWrites::evict_one() {
  std::swap(buffered_[random_() % buffered_.size()], buffered_.back());
  wire_.push_back(std::move(buffered_.back()));
  buffered_.pop_back();
}

void PostedWrites::fence() {
  while (!buffered_.empty()) {
    evict_one();
  }
}

void PostedWrites::post(std::function<void()> arrival) {
  wire_.push_back({.arrival = std::move(arrival)});
}

void PostedWrites::deliver(std::size_t count) {
  for (; count != 0 && !wire_.empty(); --count) {
    const Store store = std::move(wire_.front());
    wire_.pop_front();
    if (store.arrival) {
      store.arrival();
    } else if (!doomed_ || !doomed_(store.offset, store.bytes.size())) {
      land(store);
    }
  }
}

void PostedWrites::land(const Store& store) const {
  std::byte* const to = target_.subspan(store.offset, store.bytes.size()).data();
  for (std::size_t at = 0; at < store.bytes.size();) {
    if ((store.offset + at) % kWord == 0 && store.bytes.size() - at >= kWord) {
      std::uint64_t word = 0;
      std::memcpy(&word, &store.bytes[at], kWord);
      fabric::word_at(to + at).store(word, std::memory_order_release);
      at += kWord;
    } else {
      to[at] = store.bytes[at];
      ++at;
    }
  }
}

void PostedWrites::drop_all() {
  buffered_.clear();
  wire_.clear();
}

}  // namespace porpoise::test
