// Tables that outlive a node manager, and that its programs map.
#pragma once

#include <fcntl.h>

#include <filesystem>

#include "sisci/os/failure.hpp"
#include "sisci/os/region.hpp"

namespace porpoise::nodemgr {

/// `access` is O_RDWR, which makes the file if need be, or O_RDONLY.
inline Result<os::Memory> open_table(const std::filesystem::path& file, std::size_t size,
                                     int access) {
  os::Fd fd(::open(file.c_str(), access | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!fd) {
    return fail_errno(errno, "open {}", file.native());
  }
  // Allocated, since a store to a hole on a full disk is a SIGBUS.
  if (const int error =
          access == O_RDWR ? ::posix_fallocate(fd.get(), 0, static_cast<off_t>(size)) : 0) {
    return fail_errno(error, "allocate {}", file.native());
  }
  return os::Memory{.fd = os::share(std::move(fd)), .size = size};
}

}  // namespace porpoise::nodemgr
