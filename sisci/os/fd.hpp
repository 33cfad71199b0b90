// Ownership of file descriptors.
#pragma once

#include <unistd.h>

#include <memory>
#include <string>
#include <utility>

namespace porpoise::os {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) noexcept : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  [[nodiscard]] int get() const noexcept { return fd_; }
  explicit operator bool() const noexcept { return fd_ >= 0; }

  /// A path that names what this descriptor refers to.
  [[nodiscard]] std::string proc_path() const { return "/proc/self/fd/" + std::to_string(fd_); }

  int release() noexcept { return std::exchange(fd_, -1); }
  void reset(int fd = -1) noexcept {
    if (const int old = std::exchange(fd_, fd); old >= 0) {
      ::close(old);
    }
  }

 private:
  int fd_ = -1;
};

/// A descriptor that a queued message and its owner can hold at the same time.
using SharedFd = std::shared_ptr<Fd>;

inline SharedFd share(Fd fd) { return std::make_shared<Fd>(std::move(fd)); }

}  // namespace porpoise::os
