// A program's own memory, made into a segment's.
#pragma once

#include "sisci/os/region.hpp"

namespace porpoise::detail {

/// A fabric exposes only its own memory. So the content is copied there, and those pages are
/// mapped over the program's. They turn private again when this ends, and in a forked child.
class AdoptedMemory {
 public:
  /// Succeeds for whole pages of private, writable memory that is not a stack.
  static Result<> check(Bytes range);

  /// `range` has passed check(), and `memory` is as large.
  static Result<std::unique_ptr<AdoptedMemory>> adopt(Bytes range, const os::Memory& memory,
                                                      os::Residency residency);
  AdoptedMemory(Bytes range, ino_t inode);
  AdoptedMemory(const AdoptedMemory&) = delete;
  AdoptedMemory& operator=(const AdoptedMemory&) = delete;
  ~AdoptedMemory();

 private:
  static void prepare_fork();
  static void finish_fork(bool in_child);

  /// Nothing if the program has unmapped the range meanwhile.
  [[nodiscard]] std::optional<os::Region> private_copy() const;

  Bytes range_;
  ino_t inode_;
  std::optional<os::Region> childs_copy_;
};

}  // namespace porpoise::detail
