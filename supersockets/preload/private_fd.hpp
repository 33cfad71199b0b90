// The library's own descriptors, which keep out of the program's way.
#pragma once

#include "supersockets/preload/table.hpp"

namespace porpoise::sockets {

/// It has a high number, cannot be closed by the program, and is closed in a forked child.
class PrivateFd {
 public:
  constexpr PrivateFd() = default;
  PrivateFd(const PrivateFd&) = delete;
  PrivateFd& operator=(const PrivateFd&) = delete;
  ~PrivateFd() { reset(); }

  /// Becomes a duplicate of `fd`, unless that is negative or there is no number to spare.
  bool copy_of(int fd);
  void reset();

  [[nodiscard]] int get() const noexcept { return fd_.load(std::memory_order_relaxed); }
  explicit operator bool() const noexcept { return get() >= 0; }

  static bool is_private(int fd) noexcept;
  static bool any_exists() noexcept;
  static void close_all_in_child();

  static constinit Lock lock;

 private:
  std::atomic<int> fd_ = -1;
};

}  // namespace porpoise::sockets
