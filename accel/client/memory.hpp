// What stands behind a Vector.
#pragma once

#include <porpoise/accel.hpp>
#include <porpoise/segment.hpp>

namespace porpoise::accel::detail {

/// A segment of this program's, mapped.
class Memory {
 public:
  /// `owner` tells one pool's memory from another's.
  static Result<std::shared_ptr<Memory>> create(const Session& session, std::size_t size,
                                                std::uint64_t owner);
  Memory(LocalSegment segment, Mapping mapping, std::size_t size, std::uint64_t owner)
      : segment_(std::move(segment)), mapping_(std::move(mapping)), size_(size), owner_(owner) {}

  [[nodiscard]] LocalSegment& segment() { return segment_; }
  [[nodiscard]] Bytes bytes() const { return mapping_.bytes().first(size_); }
  [[nodiscard]] std::uint64_t owner() const { return owner_; }

 private:
  LocalSegment segment_;
  Mapping mapping_;
  std::size_t size_;
  std::uint64_t owner_;
};

}  // namespace porpoise::accel::detail
