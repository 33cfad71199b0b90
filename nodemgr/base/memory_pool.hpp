// The node's exportable memory, which all its adapters share.
#pragma once

#include "sisci/os/failure.hpp"
#include "sisci/os/region.hpp"

namespace porpoise::nodemgr {

/// A block stays charged to its user until nobody, on any node, can reach it.
class MemoryPool {
 public:
  MemoryPool() = default;
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  virtual ~MemoryPool() = default;

  /// Zeroed. The program that uses it calls os::reserve().
  virtual Result<os::Memory> allocate(uid_t uid, std::uint64_t size) = 0;

  /// Accepts a block from a program: one of ours, or our predecessor's.
  virtual Result<> adopt(uid_t uid, const os::Memory& memory) = 0;

  /// Whether a program's `claimed` memory is the block `known`.
  [[nodiscard]] virtual bool is_same(const os::Memory& known, const os::Memory& claimed) const = 0;

  /// Lifts the charges for blocks that are gone.
  virtual void collect() = 0;

 protected:
  static Failure refuse_foreign_memory() {
    return fail(Errc::permission_denied,
                "that is not writable memory from a node manager; allocate it there");
  }
};

}  // namespace porpoise::nodemgr
