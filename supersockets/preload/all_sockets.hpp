// The sockets of both kinds.
#pragma once

#include "supersockets/preload/datagram_socket.hpp"
#include "supersockets/preload/stream_socket.hpp"

namespace porpoise::sockets {

/// Visits free ones too, with no lock held.
template <class Visit>
void for_each_socket(Visit visit) {
  stream_sockets->for_each(visit);
  datagram_sockets->for_each(visit);
}

}  // namespace porpoise::sockets
