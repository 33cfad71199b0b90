#include "sisci/fabric/eth/protocol/frame.hpp"

#include <utility>

#include "sisci/fabric/eth/protocol/crc32c.hpp"

namespace porpoise::fabric::eth {

Parsed<Frame> take_frame(ConstBytes& bytes) noexcept {
  const ConstBytes all = std::exchange(bytes, {});
  if (all.size() < sizeof(Header)) {
    return Dropped(Drop::malformed);
  }
  const auto header = read_as<Header>(all);
  if (header.length < sizeof header || header.length > std::min(all.size(), kLargestFrame)) {
    return Dropped(Drop::malformed);
  }
  const ConstBytes frame = all.first(header.length);
  if (crc32c(0, frame.subspan(sizeof header.crc)) != header.crc) {
    return Dropped(Drop::corrupt);
  }
  if (header.version != kVersion) {
    return Dropped(Drop::other_version);
  }
  if (header.kind < FrameKind::data || header.kind > FrameKind::beacon) {
    return Dropped(Drop::malformed);
  }
  bytes = all.subspan(frame.size());
  return Frame{header, frame.subspan(sizeof header)};
}

std::optional<Piece> take_piece(ConstBytes& body) noexcept {
  if (body.size() < sizeof(PieceHeader) || read_as<PieceHeader>(body).kind == PieceKind::padding) {
    body = {};
    return std::nullopt;
  }
  const auto header = read_as<PieceHeader>(body);
  const ConstBytes rest = body.subspan(sizeof header);
  const std::size_t size = header.kind == PieceKind::get ? 0 : header.size;
  if (header.kind > PieceKind::reply || size > rest.size()) {
    return std::nullopt;
  }
  body = rest.subspan(size);
  return Piece{header, rest.first(size)};
}

}  // namespace porpoise::fabric::eth
