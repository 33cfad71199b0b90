// What the commands' output has in common.
#pragma once

#include <nlohmann/json.hpp>

namespace porpoise::cli {

using Json = nlohmann::ordered_json;

/// With no `indent`, on one line.
std::string json_text(const Json& json, int indent = 2);
void print_json(const Json& json);

/// A string without its quotes, or any other value as JSON has it.
std::string plain(const Json& value);

/// With a capital and a full stop.
std::string sentence(std::string text);

/// Such as "1 node" or "2 nodes".
std::string counted(std::size_t count, std::string_view noun);

}  // namespace porpoise::cli
