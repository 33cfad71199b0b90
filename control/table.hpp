// Tables for people.
#pragma once

#include <string>
#include <vector>

namespace porpoise::control {

class Table {
 public:
  using Row = std::vector<std::string>;

  explicit Table(Row heads) : rows_{std::move(heads)} {}

  void add(Row row) { rows_.push_back(std::move(row)); }

  /// In aligned columns.
  [[nodiscard]] std::string text() const;
  void print() const;

 private:
  std::vector<Row> rows_;
};

}  // namespace porpoise::control
