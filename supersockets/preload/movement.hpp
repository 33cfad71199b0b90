// Moves the bytes of one call on an attended socket: over the rings, over TCP, or some over each.
// The kernel is asked only in ways that do not block, so the call can change over at any byte.
#pragma once

#include "supersockets/preload/transfer.hpp"

namespace porpoise::sockets {

/// With the socket locked. They return as serve() does.
long receive(StreamSocket& socket, const Request& request, std::size_t size);
long send(StreamSocket& socket, const Request& request, std::size_t size);

}  // namespace porpoise::sockets
