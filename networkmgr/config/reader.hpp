// Takes values from a TOML table, and collects what is wrong with it.
#pragma once

#include <toml++/toml.h>

#include <algorithm>
#include <numeric>

#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::networkmgr {

class Mistakes {
 public:
  explicit Mistakes(std::string file) : file_(std::move(file)) {}

  void add(std::size_t line, const std::string& text) {
    by_line_.emplace(std::max<std::size_t>(line, 1), printable(text, 300));
  }

  [[nodiscard]] std::size_t count() const { return by_line_.size(); }

  [[nodiscard]] Result<> verdict() const {
    constexpr std::size_t kMostShown = 8;
    std::string lines;
    std::size_t shown = 0;
    for (auto next = by_line_.begin(); next != by_line_.end() && shown < kMostShown; ++next) {
      lines +=
          fmt::format("{}{}:{}: {}", shown++ == 0 ? "" : "\n", file_, next->first, next->second);
    }
    if (shown < by_line_.size()) {
      lines += fmt::format("\nand {} more", by_line_.size() - shown);
    }
    return shown == 0 ? Result<>() : fail(Errc::invalid_argument, "{}", lines);
  }

 private:
  std::string file_;
  std::multimap<std::size_t, std::string> by_line_;
};

inline std::size_t line_of(const toml::node& node) { return node.source().begin.line; }

inline std::size_t edit_distance(std::string_view one, std::string_view other) {
  std::vector<std::size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : one) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t changed = diagonal + (letter == other[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({changed, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

/// A value that is absent or wrong leaves its variable alone. Any key that was not asked for by the
/// time that this is destroyed is a mistake.
class TableReader {
 public:
  /// `table` may be null. `place` is such as "[cluster]".
  TableReader(const toml::table* table, std::string place, Mistakes& mistakes)
      : table_(table), place_(std::move(place)), mistakes_(mistakes) {}
  TableReader(const TableReader&) = delete;
  TableReader& operator=(const TableReader&) = delete;

  ~TableReader() {
    if (table_ == nullptr) {
      return;
    }
    for (const auto& [key, value] : *table_) {
      if (std::count(known_.begin(), known_.end(), key.str()) == 0) {
        const std::string shown = printable(key.str(), 60);
        mistakes_.add(key.source().begin.line,
                      fmt::format("{} has no key '{}'; {}", place_, shown, advice_on(shown)));
      }
    }
  }

  const toml::node* find(std::string_view key) {
    known_.push_back(key);
    return table_ != nullptr ? table_->get(key) : nullptr;
  }

  /// `parse` takes a node and returns a Result.
  template <class Variable, class Parse>
  void read(std::string_view key, Variable& variable, Parse parse) {
    if (const toml::node* node = find(key)) {
      if (auto parsed = parse(*node)) {
        variable = std::move(*parsed);
      } else {
        mistakes_.add(line_of(*node), fmt::format("{}: {}", key, parsed.error().message()));
      }
    }
  }

  TableReader table(std::string_view key) {
    const toml::node* node = find(key);
    if (node != nullptr && !node->is_table()) {
      mistakes_.add(line_of(*node), fmt::format("{0} must be a table; write [{0}]", key));
    }
    return {node != nullptr ? node->as_table() : nullptr, fmt::format("[{}]", key), mistakes_};
  }

  std::vector<const toml::table*> tables(std::string_view key, std::size_t limit) {
    const toml::node* node = find(key);
    if (node == nullptr) {
      return {};
    }
    if (!node->is_array_of_tables()) {
      mistakes_.add(line_of(*node),
                    fmt::format("there can be several of {0}; begin each with [[{0}]]", key));
      return {};
    }
    std::vector<const toml::table*> all;
    for (const toml::node& each : *node->as_array()) {
      if (all.size() == limit) {
        mistakes_.add(line_of(each), fmt::format("there may be at most {} of [[{}]]; remove the "
                                                 "rest",
                                                 limit, key));
        break;
      }
      all.push_back(each.as_table());
    }
    return all;
  }

 private:
  [[nodiscard]] std::string advice_on(const std::string& key) const {
    std::string all;
    for (const std::string_view known : known_) {
      if (edit_distance(lower_case(key), known) <= (known.size() + 1) / 3) {
        return fmt::format("write '{}' if you mean that", known);
      }
      all += fmt::format("{}{}", all.empty() ? "" : ", ", known);
    }
    return "its keys are " + all;
  }

  const toml::table* table_;
  std::string place_;
  Mistakes& mistakes_;
  std::vector<std::string_view> known_;
};

}  // namespace porpoise::networkmgr
