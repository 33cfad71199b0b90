// A trial with its figures, and their form for programs.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "bench/plan.hpp"

namespace porpoise::bench {

struct Measurement {
  Trial trial;
  Figures figures;
};

/// The trial's size, or nothing if its test has none.
std::string size_cell(const Trial& trial);

/// What every report starts with: the fabric, the adapter, and what copies.
nlohmann::ordered_json json_of(const AdapterInfo& adapter);
nlohmann::ordered_json json_of(const std::vector<Measurement>& measurements);

}  // namespace porpoise::bench
