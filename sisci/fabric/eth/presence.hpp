// How the holders of a shared segment know which of them are alive.
#pragma once

#include <fcntl.h>

#include "sisci/os/failure.hpp"
#include "sisci/os/fork.hpp"
#include "sisci/os/random.hpp"

namespace porpoise::fabric::eth {

/// A lock on one byte of a file that all of the node's sessions have open. The byte's offset names
/// the session, and the kernel drops the lock when that ends.
class Presence {
 public:
  explicit Presence(os::SharedFd file) : file_(std::move(file)) {}

  Result<> announce() const {
    if (flock byte = byte_of(life_, F_RDLCK); ::fcntl(file_.get(), F_OFD_SETLK, &byte) != 0) {
      return fail_errno(errno, "lock the node's table of eth peers");
    }
    return {};
  }

  [[nodiscard]] std::uint64_t life() const noexcept { return life_; }

  /// Whether a session other than this one lives under that name.
  [[nodiscard]] bool finds_other(std::uint64_t life) const noexcept {
    flock byte = byte_of(life, F_WRLCK);
    return ::fcntl(file_.get(), F_OFD_GETLK, &byte) != 0 || byte.l_type != F_UNLCK;
  }

 private:
  static flock byte_of(std::uint64_t life, short type) noexcept {
    flock byte{};
    byte.l_type = type;
    byte.l_start = static_cast<off_t>(life >> 2);
    byte.l_len = 1;
    return byte;
  }

  os::Lifeline file_;
  std::uint64_t life_ = os::random_number() | 1;
};

}  // namespace porpoise::fabric::eth
