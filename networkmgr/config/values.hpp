// TOML files and the values in them, as all of ours have them.
#pragma once

#include "networkmgr/config/nesting.hpp"
#include "networkmgr/config/reader.hpp"

namespace porpoise::networkmgr {

/// Nothing if there is a mistake.
inline std::optional<toml::table> parse_toml(std::string_view text, Mistakes& mistakes) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    mistakes.add(1, "the file is in UTF-16; save it as UTF-8");
    return std::nullopt;
  }
  if (const auto line = line_of_excess_dot(text)) {
    mistakes.add(*line, fmt::format("keys and numbers have more than {} dots by here; put names "
                                    "and addresses in quotes",
                                    kMostDots));
    return std::nullopt;
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    mistakes.add(error.source().begin.line,
                 fmt::format("{}; mend the TOML at column {}", error.description(),
                             error.source().begin.column));
    return std::nullopt;
  }
}

/// `key` holds the version of the file's format.
inline bool has_version(const toml::table& root, std::string_view key, std::uint32_t wanted,
                        Mistakes& mistakes) {
  const toml::node* const version = root.get(key);
  if (version == nullptr || !version->is_integer()) {
    mistakes.add(
        version != nullptr ? line_of(*version) : 1,
        fmt::format("the format's version is missing; begin the file with {} = {}", key, wanted));
    return false;
  }
  const std::int64_t found = version->as_integer()->get();
  if (found != wanted) {
    mistakes.add(
        line_of(*version),
        fmt::format("the file has {0} {1}, and this release reads {0} {2}; upgrade Porpoise", key,
                    found, wanted));
  }
  return found == wanted;
}

inline Result<std::string> as_text(const toml::node& node) {
  if (!node.is_string()) {
    return fail(Errc::invalid_argument, "this must be text; put it in quotes");
  }
  return node.as_string()->get();
}

inline Result<std::string> as_line(const toml::node& node, std::size_t limit) {
  std::string text = TRY(as_text(node));
  if (text.size() > limit || printable(text, limit) != text) {
    return fail(Errc::invalid_argument,
                "this may have at most {} bytes, and no control character; write a short line",
                limit);
  }
  return text;
}

template <class Number>
auto as_number(std::int64_t lowest, std::int64_t highest) {
  return [=](const toml::node& node) -> Result<Number> {
    const std::optional<std::int64_t> value = node.value_exact<std::int64_t>();
    if (!value || *value < lowest || *value > highest) {
      return fail(Errc::invalid_argument, "write a whole number from {} to {}, without quotes",
                  lowest, highest);
    }
    return Number(*value);
  };
}

template <class Keyword>
auto as_keyword(std::span<const std::string_view> names) {
  return [names](const toml::node& node) -> Result<Keyword> {
    const std::string word = lower_case(TRY(as_text(node)));
    std::string choices;
    for (const std::string_view& name : names) {
      if (name == word) {
        return static_cast<Keyword>(&name - names.data());
      }
      choices += fmt::format("{}\"{}\"", choices.empty() ? "" : ", ", name);
    }
    return fail(Errc::invalid_argument, "\"{}\" is not known; write one of {}", printable(word, 40),
                choices);
  };
}

}  // namespace porpoise::networkmgr
