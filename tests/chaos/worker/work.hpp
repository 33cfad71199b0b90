// The two trades of a worker. Each calls the same worker on another node, and serves whoever calls.
#pragma once

#include <porpoise/types.hpp>

#include "tests/chaos/worker/crew.hpp"

namespace porpoise::chaos {

/// Channels, segments, DMA and interrupts.
void start_fabric_work(Crew& crew, NodeId peer);

/// Plain TCP, for the preload library to move. An address is IPV4:PORT.
void start_socket_work(Crew& crew, const std::string& own, const std::string& peer);

/// The child of a socket worker: it sends, and kills itself with the bytes still unread.
[[noreturn]] void say_last_words(const Name& name, const std::string& peer, std::uint64_t seed);

}  // namespace porpoise::chaos
