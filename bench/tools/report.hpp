// What a tool's client prints. Each row appears as soon as it is measured.
#pragma once

#include "bench/measurement.hpp"
#include "bench/tools/partner.hpp"

namespace porpoise::bench::tools {

void print_heading(const Tool& tool, NodeId here, const Partner& server);

/// The `first` also brings the names of the columns.
void print_row(const Measurement& measurement, bool first);

/// Says how to read a table that `last` ends.
void print_notes(const Measurement& last, const Partner& server);

std::string json_report(const Tool& tool, NodeId here, const Partner& server,
                        const std::vector<Measurement>& measurements);

}  // namespace porpoise::bench::tools
