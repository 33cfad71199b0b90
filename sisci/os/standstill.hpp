// Replacing pages of a running program without losing a store.
#pragma once

#include "sisci/os/region.hpp"
#include "sisci/os/thread.hpp"

namespace porpoise::os {

/// Keeps other threads from writing some pages, as far as the kernel allows. With userfaultfd,
/// writers wait until this ends. Without, it only picks a moment at which all of them sleep.
/// While it lasts, its own thread must not write the pages, and so must not allocate.
class Standstill {
 public:
  explicit Standstill(Bytes pages);

  /// False if neither way worked.
  [[nodiscard]] bool reached() const noexcept { return reached_; }

 private:
  NoSignals no_signals_;
  Fd write_protection_;
  bool reached_;
};

/// Copies `pages` into `fresh`, which is as large, and puts that in their place. Allocates nothing.
/// False, with errno set, if they stay as they are.
bool replace_keeping_content(Bytes pages, Region& fresh) noexcept;

}  // namespace porpoise::os
