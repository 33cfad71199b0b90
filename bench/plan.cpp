#include "bench/plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/client.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::bench {
namespace {

using Sizes = std::vector<std::size_t>;

Result<> check_least_size(std::size_t size) {
  if (size < Payload::kMinSize) {
    return fail(Errc::invalid_argument, "a size of {} is too small to check: the least is {}",
                size_text(size), size_text(Payload::kMinSize));
  }
  return {};
}

Result<> append_range(Sizes& sizes, std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::size_t first = TRY(parse_size(text.substr(0, colon)));
  const std::size_t last =
      colon == std::string_view::npos ? first : TRY(parse_size(text.substr(colon + 1)));
  TRY(check_least_size(first));
  if (last < first) {
    return fail(Errc::invalid_argument, "the range {} runs backwards: write it like 8:1M", text);
  }
  for (std::size_t size = first; size < last; size += std::min(size, last - size)) {
    sizes.push_back(size);
  }
  sizes.push_back(last);
  return {};
}

Result<Sizes> parse_sizes(std::string_view text) {
  Sizes sizes;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    TRY(append_range(sizes, text.substr(start, end - start)));
    start = end + 1;
  }
  return sizes;
}

Failure refuse_choice(std::string_view what, std::string_view given,
                      std::vector<std::string_view> choices) {
  choices.erase(std::unique(choices.begin(), choices.end()), choices.end());
  return fail(Errc::invalid_argument, "there is no {} '{}': choose from {}", what, given,
              fmt::to_string(fmt::join(choices, ", ")));
}

Result<std::vector<const Test*>> select_tests(const Request& request) {
  std::vector<const Test*> selected;
  std::vector<std::string_view> kinds;
  std::vector<std::string_view> names;
  for (const Test& test : catalog()) {
    kinds.push_back(test.kind);
    const bool by_default = test.kind != kLimitsKind && test.kind != kSisciKind;
    if (request.kind.empty() ? by_default : test.kind == request.kind) {
      names.push_back(test.name);
      if (request.test.empty() || request.test == test.name) {
        selected.push_back(&test);
      }
    }
  }
  if (names.empty()) {
    return refuse_choice("benchmark", request.kind, kinds);
  }
  if (selected.empty()) {
    return refuse_choice(request.kind + " test", request.test, names);
  }
  return selected;
}

Result<Sizes> sizes_for(const Test& test, const Sizes& wanted, bool brief) {
  if (test.sizes.empty()) {
    return Sizes{Payload::kMinSize};
  }
  if (wanted.empty()) {
    return brief ? test.brief_sizes : test.sizes;
  }
  if (const std::size_t largest = std::ranges::max(wanted); largest > test.max_size) {
    return fail(Errc::invalid_argument, "{} is too large for `{} {}`, which takes at most {}",
                size_text(largest), test.kind, test.name, size_text(test.max_size));
  }
  return wanted;
}

Sizes segment_counts_for(const Test& test, const Request& request) {
  if (test.kind == kConnectKind && !request.segment_counts.empty()) {
    return request.segment_counts;
  }
  const std::size_t few = request.parameters.segments;
  return request.kind == kConnectKind ? Sizes{few, 1000} : Sizes{few};
}

Result<> check_bounds(std::string_view what, double value, Bounds bounds) {
  if (value >= bounds.least && value <= bounds.most) {
    return {};
  }
  return fail(Errc::invalid_argument, "{} must be from {} to {}, not {}", what, bounds.least,
              bounds.most, value);
}

Result<> check_numbers(const Parameters& parameters) {
  using std::chrono::microseconds;
  using std::chrono::seconds;
  TRY(check_least_size(parameters.size));
  TRY(check_bounds("the seconds", parameters.duration / seconds(1), kSecondsBounds));
  TRY(check_bounds("the rate", seconds(1) / parameters.period, kRateBounds));
  TRY(check_bounds("the deadline in microseconds", parameters.deadline / microseconds(1),
                   kDeadlineMicrosecondsBounds));
  TRY(check_bounds("the segments", static_cast<double>(parameters.segments), kSegmentsBounds));
  return check_bounds("the port", number(parameters.port), {kFirstRunPort, kLastRunPort});
}

}  // namespace

Result<std::vector<Trial>> plan(const Request& request) {
  const auto tests = TRY(select_tests(request));
  const Sizes wanted = TRY(parse_sizes(request.sizes));
  if (!wanted.empty() &&
      std::ranges::all_of(tests, [](const Test* test) { return test->sizes.empty(); })) {
    return fail(Errc::invalid_argument, "`{} {}` has no size to choose: leave the size out",
                request.kind, request.test);
  }
  std::vector<Trial> trials;
  for (const Test* test : tests) {
    const Sizes sizes = TRY(sizes_for(*test, wanted, request.kind.empty()));
    for (const std::size_t size : sizes) {
      for (const std::size_t segments : segment_counts_for(*test, request)) {
        Parameters parameters = request.parameters;
        parameters.size = size;
        parameters.segments = segments;
        Workload workload = TRY(test->make(parameters));
        trials.push_back({test, parameters, std::move(workload)});
      }
    }
  }
  return trials;
}

Result<> check_servable(std::string_view kind) {
  if (kind == kLimitsKind) {
    return fail(Errc::invalid_argument,
                "`limits` measures one host without Porpoise, so no server can take part: run it "
                "on each host, without --peer or --nodes");
  }
  return {};
}

Result<Trial> admit(const std::string& kind, const std::string& test,
                    const Parameters& parameters) {
  if (kind.empty() || test.empty()) {
    return fail(Errc::invalid_argument, "a trial needs both a kind and a test");
  }
  TRY(check_servable(kind));
  const Test* chosen = TRY(select_tests({.kind = kind, .test = test})).front();
  TRY(check_numbers(parameters));
  if (TRY(sizes_for(*chosen, {parameters.size}, false)).front() != parameters.size) {
    return fail(Errc::invalid_argument, "`{} {}` has no size to choose", kind, test);
  }
  Workload workload = TRY(chosen->make(parameters));
  return Trial{chosen, parameters, std::move(workload)};
}

Result<Figures> run(const Trial& trial, const Placement& placement) {
  auto figures = placement.server ? launch_with_server(trial, placement)
                                  : launch(trial.workload, trial.parameters, placement);
  if (!figures) {
    return fail(figures.error().code(), "{}: {}", title(trial), figures.error().message());
  }
  return figures;
}

std::string title(const Trial& trial) {
  std::string text = fmt::format("{} {}", trial.test->kind, trial.test->name);
  if (trial.test->kind == kConnectKind) {
    text += fmt::format(" ({} segments)", trial.parameters.segments);
  }
  return text;
}

}  // namespace porpoise::bench
