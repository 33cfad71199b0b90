// What `porpoise bench` prints.
#pragma once

#include "bench/measurement.hpp"
#include "networkmgr/cli/bench_setting.hpp"

namespace porpoise::cli {

void print_bench_json(const BenchSetting& setting,
                      const std::vector<bench::Measurement>& measurements);
void print_bench_tables(const BenchSetting& setting,
                        const std::vector<bench::Measurement>& measurements);

}  // namespace porpoise::cli
