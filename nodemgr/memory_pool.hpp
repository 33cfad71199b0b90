// The node's exportable memory, which all its adapters share.
#pragma once

#include "nodemgr/accounts.hpp"
#include "sisci/os/event_loop.hpp"

namespace porpoise::nodemgr {

/// Every block is a fresh, sealed memfd. A memfd cannot be taken back, so a block stays charged
/// until the kernel says that its last descriptor and mapping are gone.
class MemoryPool {
 public:
  static Result<std::unique_ptr<MemoryPool>> create(os::EventLoop& loop, Accounts& accounts);
  MemoryPool(Accounts& accounts, os::Fd inotify)
      : accounts_(accounts), inotify_(std::move(inotify)) {}

  /// Zeroed. The program that uses it backs it with pages, so that they are its own to pay for.
  Result<os::Memory> allocate(uid_t uid, std::uint64_t size);

  /// Accepts a block from a program: one of ours, or our predecessor's, which is charged to `uid`.
  Result<> adopt(uid_t uid, const os::Memory& memory);

  /// Whether a program's `claimed` memory is the block `known`.
  static bool is_same(const os::Memory& known, const os::Memory& claimed);

  /// Lifts the charges for blocks that are gone.
  void collect();

 private:
  Result<int> track(const os::Fd& memory);
  void recount();

  Accounts& accounts_;
  os::Fd inotify_;
  std::map<int, Accounts::Charge> charges_;  // By inotify watch.
  os::EventLoop::Watch watch_;
};

}  // namespace porpoise::nodemgr
