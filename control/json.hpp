// Protobuf messages as JSON, for files and for programs.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <porpoise/error.hpp>

namespace google::protobuf {
class Message;
}

namespace porpoise::control {

/// Unlike Protobuf's own form, it has numbers as numbers, and fields under their own names even
/// when they are zero.
nlohmann::ordered_json to_json(const google::protobuf::Message& message);

std::string to_json_text(const google::protobuf::Message& message, int indent = -1);

/// Fields of later releases are passed over.
Result<> from_json(std::string_view text, google::protobuf::Message& message);

/// The field `version` of a JSON object. It fails if there is none, or if the text nests deeper or
/// has more values than any of ours.
std::optional<std::uint64_t> version_of(std::string_view text);

/// For a file whose message has a field `version`.
Result<> load_versioned(const std::filesystem::path& file, std::uint32_t version,
                        google::protobuf::Message& message);

}  // namespace porpoise::control
