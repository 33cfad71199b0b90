// What the stand-ins share.
#pragma once

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "supersockets/preload/interpose.hpp"

namespace porpoise::sockets {

extern "C" [[noreturn]] void __chk_fail();  // NOLINT(readability-identifier-naming): libc's.

/// What the fortified twins do first.
inline void require_fit(std::size_t wanted, std::size_t room) {
  if (wanted > room) [[unlikely]] {
    __chk_fail();
  }
}

}  // namespace porpoise::sockets
