// Finds what would make a socket behave differently on the rings.
#pragma once

#include "sisci/os/fd.hpp"
#include "supersockets/endpoint.hpp"

namespace porpoise::sockets {

/// Whether an option that is set on the socket, or that it inherited, needs the kernel.
bool has_option_that_needs_tcp(int socket);

/// Whether setting this option leaves a lease as it is.
bool is_harmless_option(int level, int name);

/// Whether it needs the kernel and cannot be read back, so that setting it must be remembered.
bool is_hidden_option(int level, int name);

/// Whether the process has an io_uring, or an epoll set that was made behind libc's back.
bool has_foreign_event_loop();

/// A UDP socket with which the broker can see where the peer's address leads. None for loopback.
os::Fd make_probe(const Route& route);

}  // namespace porpoise::sockets
