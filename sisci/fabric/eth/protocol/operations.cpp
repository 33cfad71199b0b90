#include "sisci/fabric/eth/protocol/operations.hpp"

#include <algorithm>

namespace porpoise::fabric::eth {

void Operations::add(PieceKind kind, std::uint64_t offset, ConstBytes data, bool* landed) {
  Operation* operation = kind == PieceKind::put && landed == nullptr
                             ? word_to_overwrite(offset, data.size())
                             : nullptr;
  if (operation == nullptr) {
    operation = &push({.kind = kind, .offset = offset, .size = data.size(), .landed = landed});
  }
  if (data.size() > kLongestKept) {
    operation->source = data.data();
  } else {
    std::copy(data.begin(), data.end(), operation->kept.begin());
  }
}

// So a counter that is posted again and again to a stalled peer takes no more room.
Operations::Operation* Operations::word_to_overwrite(std::uint64_t offset,
                                                     std::size_t size) noexcept {
  if (size != sizeof(std::uint64_t) || !has_uncut()) {
    return nullptr;
  }
  Operation& last = queue_.back();
  const bool is_same = last.kind == PieceKind::put && last.offset == offset && last.size == size;
  return is_same && last.landed == nullptr ? &last : nullptr;
}

void Operations::add_get(std::uint64_t offset, std::size_t size) {
  push({.kind = PieceKind::get, .offset = offset, .size = size});
}

void Operations::ring(Bells bells) {
  (has_uncut() ? queue_.back() : push({.kind = PieceKind::put})).bells |= bells;
}

Operations::Operation& Operations::push(const Operation& operation) {
  uncut_bytes_ += sizeof(PieceHeader) + operation.data_size();
  return queue_.push(operation);
}

Operations::Cut Operations::cut(std::size_t room) noexcept {
  const Cursor from = next_;
  while (has_uncut() && room >= sizeof(PieceHeader)) {
    const Operation& operation = queue_[next_.operation];
    const std::size_t left = operation.data_size() - next_.at;
    if (const std::size_t space = room - sizeof(PieceHeader); left > space) {
      if (operation.source != nullptr && space >= kLongestKept) {
        room = (operation.offset + next_.at + space) % 8;  // So that each word lands whole.
        next_.at += space - room;
        uncut_bytes_ -= space - room;
      }
      break;
    }
    room -= sizeof(PieceHeader) + left;
    uncut_bytes_ -= sizeof(PieceHeader) + left;
    next_ = {next_.operation + 1};
  }
  return {from, next_, has_uncut() ? room : 0};
}

void Operations::write(Cut cut, Payload payload, Batch& batch) const noexcept {
  const std::int64_t end = cut.to.operation + (cut.to.at != 0 ? 1 : 0);
  for (Cursor next = cut.from; next.operation != end; next = {next.operation + 1}) {
    const Operation& operation = queue_[next.operation];
    const bool ends_here = next.operation != cut.to.operation;
    const std::size_t size = (ends_here ? operation.size : cut.to.at) - next.at;
    const std::uint64_t offset = operation.offset + next.at;
    batch.copy(bytes_of(PieceHeader{.offset_low = static_cast<std::uint32_t>(offset),
                                    .offset_high = static_cast<std::uint16_t>(offset >> 32),
                                    .kind = operation.kind,
                                    .bells = ends_here ? operation.bells : Bells{},
                                    .size = static_cast<std::uint32_t>(size)}));
    if (operation.source == nullptr) {
      batch.copy({operation.kept.data(), operation.data_size()});
    } else if (payload == Payload::copied) {
      batch.copy({operation.source + next.at, size});
    } else {
      batch.refer_to({operation.source + next.at, size});
    }
  }
  static constexpr std::array<std::byte, sizeof(PieceHeader) + kLongestKept> kZeros{};
  batch.copy({kZeros.data(), cut.padding});
}

void Operations::retire(Cursor cursor) noexcept {
  for (; queue_.first() < cursor.operation; queue_.pop()) {
    if (bool* const landed = queue_.front().landed) {
      *landed = true;
    }
  }
}

}  // namespace porpoise::fabric::eth
