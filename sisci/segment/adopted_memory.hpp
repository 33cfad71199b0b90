// A program's own memory, made into a segment's.
#pragma once

#include <porpoise/segment.hpp>

#include "sisci/os/region.hpp"

namespace porpoise::detail {

/// A fabric exposes only its own memory. So the content is copied there, and those pages are
/// mapped over the program's. They turn private again when this ends, and in a forked child.
///
/// The caller vouches that no thread writes the range meanwhile, but cannot for its neighbours in
/// the first and last page. So such a page changes hands only at an os::Standstill.
class AdoptedMemory {
 public:
  /// The pages that hold `range`, if they are private, writable and not a stack.
  static Result<Bytes> pages_of(Bytes range, PartialPages partial);

  /// `range` has passed pages_of(), and `memory` is as large as those.
  static Result<std::unique_ptr<AdoptedMemory>> adopt(Bytes range, const os::Memory& memory,
                                                      os::Residency residency);
  AdoptedMemory() = default;
  AdoptedMemory(const AdoptedMemory&) = delete;
  AdoptedMemory& operator=(const AdoptedMemory&) = delete;
  ~AdoptedMemory();
};

}  // namespace porpoise::detail
