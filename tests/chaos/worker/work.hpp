// The trades of a worker. Most call the same worker on another node, and serve whoever calls.
#pragma once

#include <porpoise/types.hpp>

#include "tests/chaos/worker/crew.hpp"

namespace porpoise::chaos {

/// Channels, segments, DMA and interrupts.
void start_fabric_work(Crew& crew, NodeId peer);

/// Plain TCP and UDP, for the preload library to move. An address is IPV4:PORT.
void start_socket_work(Crew& crew, const std::string& own, const std::string& peer);

/// Less of the same, for the kernel to carry over dis0.
void start_ip_work(Crew& crew, const std::string& own, const std::string& peer);

/// Requests to a pool of that many devices, which has the package in tests/chaos/package.
void start_pool_work(Crew& crew, std::size_t devices);

/// The child of a socket worker: it sends, and kills itself with the bytes still unread.
[[noreturn]] void say_last_words(const Name& name, const std::string& peer, std::uint64_t seed);

}  // namespace porpoise::chaos
