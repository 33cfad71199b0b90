// Moving a connection from its rings back to TCP. tests/models/sockets.pml is the model.
//
//   either end:   announce_leaving()
//   each reader:  freeze(), which tells the writer where TCP must go on
//   each writer:  replay() what was not consumed
//
// All steps can be repeated. The program and its broker may both take the first two; replay() is
// the broker's, and the program's once the broker is dead, or too slow for a close.
#pragma once

#include "supersockets/reason.hpp"
#include "supersockets/stream/end.hpp"

namespace porpoise::sockets {

/// How long an end waits for the far end's offset when neither the link nor Ethernet brings it.
constexpr std::chrono::seconds kDeadLinkPatience{10};

/// Stops this end's writes, and asks the far end to do the same. False if the link is dead.
bool announce_leaving(const End& end, Reason reason) noexcept;

/// Why the connection is leaving, by this end's account or else the far end's.
Reason leaving_reason(const End& end) noexcept;

/// Ends the outgoing ring after the last write. Only for who knows that none is under way.
void settle_sent(const End& end) noexcept;

/// Ends the incoming ring where it has been read to, and returns that offset.
std::uint64_t freeze(const End& end) noexcept;

inline bool is_frozen(const End& end) noexcept {
  return (end.near->consumed.load(std::memory_order_relaxed) & kFrozen) != 0;
}

/// The bytes that the far end has announced and this one has not consumed.
std::uint64_t unconsumed(const End& end) noexcept;

/// Does for a far end without a broker what can be done from here, should its program be asleep.
void act_for_far_end(const End& end) noexcept;

enum class Replay : std::uint8_t { done, awaits_reader, awaits_room, impossible };

/// Of the program and its broker, the one that is not the caller.
enum class Other : std::uint8_t { dead, alive };

/// Puts this end's unconsumed bytes on TCP. After `impossible` the connection must be reset.
Replay replay(const End& end, int socket, Other other = Other::dead) noexcept;

/// How many bytes a finished replay has sent.
std::uint64_t replayed_bytes(const End& end) noexcept;

/// Gives up on the bytes that are not on TCP, so that neither end takes the gap for data.
void abort_stream(const End& end, int socket) noexcept;

}  // namespace porpoise::sockets
