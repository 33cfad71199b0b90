#include "bench/measurement.hpp"

#include <nlohmann/json.hpp>
#include <porpoise/copy.hpp>

namespace porpoise::bench {
namespace {

using Json = nlohmann::ordered_json;

Json result_of(const Measurement& measurement) {
  const auto& [trial, figures] = measurement;
  Json json = {{"kind", trial.test->kind}, {"test", trial.test->name}};
  if (!trial.test->sizes.empty()) {
    json["size"] = trial.parameters.size;
  }
  if (trial.test->kind == kConnectKind) {
    json["segments"] = trial.parameters.segments;
  }
  json["operations"] = figures.operations;
  if (const auto& latency = figures.latency) {
    json["latency_ns"] = {{"median", latency->median.count()},
                          {"p99", latency->p99.count()},
                          {"p99.9", latency->p99_9.count()},
                          {"p99.99", latency->p99_99.count()},
                          {"max", latency->max.count()}};
  }
  if (const auto& throughput = figures.throughput) {
    json["operations_per_second"] = throughput->operations_per_second;
    json["bytes_per_second"] = throughput->bytes_per_second;
  }
  if (figures.missed_deadlines) {
    json["real_time"] = trial.parameters.real_time;
    json["period_ns"] = trial.parameters.period.count();
    json["deadline_ns"] = trial.parameters.deadline.count();
    json["missed_deadlines"] = *figures.missed_deadlines;
  }
  return json;
}

}  // namespace

std::string size_cell(const Trial& trial) {
  return trial.test->sizes.empty() ? "" : size_text(trial.parameters.size);
}

Json json_of(const AdapterInfo& adapter) {
  return {{"fabric", adapter.fabric},
          {"adapter", number(adapter.number)},
          {"dma", adapter.dma_engine ? "engine" : "cpu"},
          {"copy_method", copy_method()}};
}

Json json_of(const std::vector<Measurement>& measurements) {
  Json results = Json::array();
  for (const Measurement& measurement : measurements) {
    results.push_back(result_of(measurement));
  }
  return results;
}

}  // namespace porpoise::bench
