#include "sisci/fabric/eth/protocol/target.hpp"

#include <atomic>

namespace porpoise::fabric::eth {
namespace {

/// The first word goes last, so that a thread which polls it finds the rest in place.
void store_piece(std::byte* place, ConstBytes data) noexcept {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  if (data.size() < kWord || reinterpret_cast<std::uintptr_t>(place) % kWord != 0) {
    std::memcpy(place, data.data(), data.size());
    return;
  }
  std::memcpy(place + kWord, data.data() + kWord, data.size() - kWord);
  // pairs with the acquire in ring::Receiver::load_tag
  std::atomic_ref(*reinterpret_cast<std::uint64_t*>(place))
      .store(read_as<std::uint64_t>(data), std::memory_order_release);
}

}  // namespace

Parsed<void> Target::judge(ConstBytes body) const noexcept {
  while (const std::optional<Piece> piece = take_piece(body)) {
    const PieceHeader& header = piece->header;
    const Access needed = header.kind == PieceKind::put ? Access::read_write : Access::read;
    if (header.kind != PieceKind::reply &&
        (needed > access_ || header.offset() + header.size > memory_.size())) {
      return Dropped(Drop::forbidden);
    }
  }
  return body.empty() ? Parsed<void>() : Dropped(Drop::malformed);
}

Bells Target::land(ConstBytes body, Operations& replies) {
  Bells bells = 0;
  while (const std::optional<Piece> piece = take_piece(body)) {
    const PieceHeader& header = piece->header;
    bells |= header.bells;
    if (header.kind == PieceKind::put) {
      store_piece(memory_.data() + header.offset(), piece->data);
    } else if (header.kind == PieceKind::get) {
      replies.add(PieceKind::reply, header.offset(), memory_.subspan(header.offset(), header.size));
    } else {
      take_reply(piece->data);
    }
  }
  return bells;
}

void Target::take_reply(ConstBytes data) noexcept {
  if (awaited_.empty() || data.size() > awaited_.front().left.size()) {
    return;  // Nobody asked for it.
  }
  Awaited& awaited = awaited_.front();
  std::copy(data.begin(), data.end(), awaited.left.begin());
  awaited.left = awaited.left.subspan(data.size());
  if (awaited.left.empty()) {
    *awaited.landed = true;
    awaited_.pop();
  }
}

}  // namespace porpoise::fabric::eth
