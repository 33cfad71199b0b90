#include "bench/tools/options.hpp"

#include <algorithm>
#include <map>

#include "sisci/os/parse.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::bench::tools {
namespace {

struct Switch {
  std::string_view name;
  std::string_view value;  // Empty if it takes none.
  std::string_view help;
};

constexpr std::array kSwitches = {
    Switch{"-rn", "NODE", "The node that the other program runs on"},
    Switch{"-server", "", "Wait for a client, for as long as it takes, and answer it"},
    Switch{"-client", "", "Measure, and print the figures"},
    Switch{"-adapterno", "N", "The adapter to use (0)"},
    Switch{"-size", "SIZE", "The largest size; or a list or a range, such as 8,64 or 4K:1M"},
    Switch{"-loops", "N", "Time this many operations at each size"},
    Switch{"-seconds", "S", "Or time each size for this long (0.2)"},
    Switch{"-pull", "", "Read from the server's memory, instead of writing to it"},
    Switch{"-json", "FILE", "Also write the figures to this file"},
    Switch{"-cpu", "N", "Run on this CPU only"},
    Switch{"-timeout", "S", "How many seconds a client waits for its server (30)"},
    Switch{"-help", "", "Print this"}};

// The switches that were typed, each with its value.
using Given = std::map<std::string_view, std::string_view>;

bool takes(const Tool& tool, const Switch& option) {
  return option.name != "-pull" || !tool.pull_test.empty();
}

Result<const Switch*> find_switch(const Tool& tool, std::string_view word) {
  std::string_view name = word.starts_with("--") ? word.substr(1) : word;
  name = name == "-h" ? "-help" : name;
  const auto* found = std::ranges::find(kSwitches, name, &Switch::name);
  if (found == kSwitches.end() || !takes(tool, *found)) {
    return fail(Errc::invalid_argument, "there is no option '{}': see `{} -help`", word, tool.name);
  }
  return found;
}

Result<Given> read_switches(const Tool& tool, std::span<const std::string_view> words) {
  Given given;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const Switch& option = *TRY(find_switch(tool, *word));
    if (option.value.empty()) {
      given[option.name] = {};
    } else if (++word == words.end() || word->empty()) {
      return fail(Errc::invalid_argument, "{0} needs a value: {0} {1}", option.name, option.value);
    } else {
      given[option.name] = *word;
    }
  }
  return given;
}

template <class Number>
Result<std::optional<Number>> number_of(const Given& given, std::string_view name, Bounds bounds) {
  if (!given.contains(name)) {
    return std::nullopt;
  }
  const std::string_view text = given.at(name);
  const std::optional<Number> value = number_in<Number>(text);
  const auto real = static_cast<double>(value.value_or(0));
  if (value && real >= bounds.least && real <= bounds.most) {
    return value;
  }
  return fail(Errc::invalid_argument, "{} takes a {} from {} to {}, not '{}'", name,
              std::is_integral_v<Number> ? "whole number" : "number", bounds.least, bounds.most,
              text);
}

Result<std::string> sizes_of(const Tool& tool, const Given& given) {
  std::size_t last = tool.last_size;
  if (given.contains("-size")) {
    const std::string_view text = given.at("-size");
    if (text.find_first_of(",:") != std::string_view::npos) {
      return std::string(text);
    }
    last = TRY(parse_size(text));
  }
  return fmt::format("{}:{}", std::min(tool.first_size, last), last);
}

Result<Parameters> parameters_of(const Given& given) {
  if (given.contains("-loops") && given.contains("-seconds")) {
    return fail(Errc::invalid_argument, "give -loops or -seconds, not both");
  }
  Parameters parameters;
  parameters.adapter =
      static_cast<AdapterNo>(TRY(number_of<unsigned>(given, "-adapterno", {0, 255})).value_or(0));
  parameters.operations = TRY(number_of<std::uint64_t>(given, "-loops", {1, 1e12})).value_or(0);
  if (const auto seconds = TRY(number_of<double>(given, "-seconds", kSecondsBounds))) {
    parameters.duration = std::chrono::duration<double>(*seconds);
  }
  return parameters;
}

Result<std::vector<Trial>> trials_of(const Tool& tool, const Given& given) {
  Request request{.kind = std::string(kSisciKind)};
  request.parameters = TRY(parameters_of(given));
  std::vector<Trial> trials;
  for (const std::string_view test : tool.unsized_tests) {
    if (!test.empty()) {
      request.test = test;
      trials.push_back(TRY(plan(request)).front());
    }
  }
  request.test = given.contains("-pull") ? tool.pull_test : tool.test;
  request.sizes = TRY(sizes_of(tool, given));
  std::ranges::move(TRY(plan(request)), std::back_inserter(trials));
  return trials;
}

}  // namespace

Result<Options> parse_options(const Tool& tool, std::span<const std::string_view> words) {
  const Given given = TRY(read_switches(tool, words));
  if (given.contains("-help")) {
    return Options{.help = true};
  }
  if (!given.contains("-rn") || given.contains("-server") == given.contains("-client")) {
    return fail(Errc::invalid_argument,
                "give -rn NODE, and either -server or -client: see `{} -help`", tool.name);
  }
  Options options{.role = given.contains("-client") ? Role::leader : Role::follower};
  options.partner = TRY(parse_node_id(given.at("-rn")));
  options.cpu = TRY(number_of<int>(given, "-cpu", {0, 65'535}));
  if (const auto seconds = TRY(number_of<unsigned>(given, "-timeout", {0, 86'400}))) {
    options.patience = std::chrono::seconds(*seconds);
  }
  options.json_file = given.contains("-json") ? given.at("-json") : "";
  options.trials = TRY(trials_of(tool, given));
  options.adapter = options.trials.front().parameters.adapter;
  return options;
}

std::string usage(const Tool& tool) {
  std::string text = fmt::format(
      "Usage: {} -rn NODE -server|-client [OPTION...]\n\n"
      "Measures {}.\nSizes double from {} to {}, and a wrong byte fails the run.\n\n",
      tool.name, tool.about, size_text(tool.first_size), size_text(tool.last_size));
  for (const Switch& option : kSwitches) {
    if (takes(tool, option)) {
      text +=
          fmt::format("  {:<14}{}\n", fmt::format("{} {}", option.name, option.value), option.help);
    }
  }
  return text + fmt::format(
                    "\nEither may start first, and the client's options decide what is measured:\n"
                    "  porpoise run --node 8 -- {0} -rn 4 -server\n"
                    "  porpoise run --node 4 -- {0} -rn 8 -client\n",
                    tool.name);
}

}  // namespace porpoise::bench::tools
