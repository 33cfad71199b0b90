// Messages between the lead and an agent: a length, then CBOR, in which a string can be any bytes.
#pragma once

#include "sia/setup/protocol/messages.hpp"

namespace porpoise::sia {

/// The argument with which this program is an agent.
constexpr const char* kAgentFlag = "--serve";
/// An agent prints this before its first message. A login script may have printed anything.
constexpr std::string_view kAgentGreeting = "porpoise-setup: serving\n";

/// An agent's message is an object with one of these keys.
namespace said {
constexpr const char* kProgress = "progress";
constexpr const char* kNote = "note";      ///< For the summary.
constexpr const char* kDetail = "detail";  ///< For the log alone.
constexpr const char* kReply = "reply";
constexpr const char* kError = "error";
}  // namespace said

/// What is malformed gives no object.
Json parse_cbor(const Bytes& bytes);

Result<> send_message(int fd, const Json& message);

/// `closed` at the end of the stream, and `cancelled` once `interrupt` is readable.
Result<Json> receive_message(int fd, int interrupt = -1);
Result<Bytes> receive_bytes(int fd, std::size_t size, int interrupt = -1);

}  // namespace porpoise::sia
