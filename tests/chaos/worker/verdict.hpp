// What a worker tells the run that started it, a line at a time. tests/chaos/referee.py reads it.
#pragma once

#include <array>
#include <porpoise/types.hpp>
#include <string>

namespace porpoise::chaos {

/// One life of a worker, such as "fabric-8#3".
using Name = std::array<char, 32>;

/// Ends an exchange that a fault has spoilt.
struct Abandoned {};

void say(const std::string& line);

/// Ends the program.
[[noreturn]] void wrong(const std::string& what);

/// The run fails unless it has killed `peer`. Throws Abandoned.
[[noreturn]] void lost(const Name& peer, const std::string& how);

/// The run fails unless it has killed `peer`, or done something else that may cause a reset.
[[noreturn]] void reset(const Name& peer, bool needs_its_manager);

/// The run fails unless this storm has taken a link down or killed something. Throws Abandoned.
[[noreturn]] void cut_short();

/// The run fails unless it has killed `peer`, or the way may lose datagrams.
void dropped(const Name& peer, std::size_t datagrams);

/// That `bytes` are those of the stream `seed` from `offset` on.
void insist_on_pattern(ConstBytes bytes, std::uint64_t seed, std::uint64_t offset,
                       const char* what);

std::uint64_t bytes_checked();

}  // namespace porpoise::chaos
