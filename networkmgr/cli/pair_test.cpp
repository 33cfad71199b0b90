// `porpoise test`: every pair of nodes that a fabric joins, one after another.
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/manager_access.hpp"
#include "networkmgr/cli/output.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

constexpr std::chrono::seconds kPairPatience{120};
constexpr std::uint64_t kUsualTestBytes = std::uint64_t{16} << 20;

struct PairChoice {
  std::optional<NodeId> node;
  std::optional<unsigned> adapter;
  std::optional<std::uint64_t> bytes;
};

/// TestRequests.
std::vector<Json> pairs_of(const Json& status, const PairChoice& choice) {
  std::vector<Json> pairs;
  const auto add = [&](unsigned from, unsigned to, unsigned adapter) {
    const unsigned wanted = choice.node ? static_cast<unsigned>(*choice.node) : from;
    if (from < to && (from == wanted || to == wanted) &&
        choice.adapter.value_or(adapter) == adapter) {
      pairs.push_back({{"from", from},
                       {"to", to},
                       {"adapter", adapter},
                       {"bytes", choice.bytes.value_or(kUsualTestBytes)}});
    }
  };
  for (const Json& fabric : status.at("fabrics")) {
    const bool is_mesh = fabric.at("topology") == "mesh";
    for (const Json& one : status.at(is_mesh ? "nodes" : "links")) {
      if (is_mesh) {
        for (const Json& other : status.at("nodes")) {
          add(one.at("node"), other.at("node"), fabric.at("adapter"));
        }
      } else if (one.at("adapter") == fabric.at("adapter")) {
        add(one.at("node"), one.at("peer"), one.at("adapter"));
      }
    }
  }
  return pairs;
}

std::string figures_text(const Json& pair) {
  if (pair.contains("error")) {
    return "FAILED: " + plain(pair.at("error"));
  }
  const auto figure = [&](const char* key, double unit) {
    return pair.at(key).get<double>() / unit;
  };
  return fmt::format("{:7.2f} µs {:8.2f} µs {:7.0f} MB/s {:7.0f} MB/s  ok",
                     figure("latency_ns", 1e3), figure("latency_p99_ns", 1e3),
                     figure("bytes_per_second", 1e6), figure("bytes_per_second_back", 1e6));
}

Result<int> test_pairs(const PairChoice& choice, bool as_json) {
  const auto manager = TRY(find_manager());
  std::vector<Json> pairs = pairs_of(TRY(fresh_status(*manager)), choice);
  if (pairs.empty() && (choice.node || choice.adapter)) {
    return fail(Errc::not_found, "no link fits those options; `porpoise topology` lists them");
  }
  // With JSON, the progress goes beside it.
  std::FILE* const progress = as_json ? stderr : stdout;
  const std::size_t width = 2 * std::to_string(pairs.size()).size() + 1;
  fmt::print(
      progress,
      "{:{}}   FROM    TO  ADAPTER     LATENCY         99%        THERE         BACK  DATA\n", "",
      width);
  std::size_t failures = 0;
  for (std::size_t done = 0; Json & pair : pairs) {
    const Result<Json> result = manager->call("TestLink", pair, kPairPatience);
    if (!result && result.error().code() == Errc::no_node_manager) {
      return Failure(result.error());
    }
    pair.update(result ? *result : Json{{"error", result.error().message()}});
    pair["passed"] = result.has_value();
    failures += result ? 0U : 1U;
    fmt::print(progress, "{:>{}}  {:>5} {:>5}  {:>7}  {}\n",
               fmt::format("{}/{}", ++done, pairs.size()), width, plain(pair.at("from")),
               plain(pair.at("to")), plain(pair.at("adapter")), figures_text(pair));
    std::ignore = std::fflush(progress);
  }
  if (as_json) {
    print_json({{"passed", pairs.size() - failures}, {"failed", failures}, {"pairs", pairs}});
  } else {
    fmt::print("\n{} passed, and {} failed.\n", counted(pairs.size() - failures, "pair"), failures);
  }
  return failures == 0 ? 0 : 1;
}

}  // namespace

void add_test_command(CLI::App& app) {
  CLI::App& test =
      *app.add_subcommand("test", "Test the latency, bandwidth and data of every linked pair");
  const auto choice = std::make_shared<PairChoice>();
  add_node_option(test, choice->node, "Only the pairs that have this node");
  test.add_option("--adapter", choice->adapter, "Only this fabric")->type_name("N");
  add_parsed(test, "--size", choice->bytes, parse_size,
             "How much to send and check each way, up to 4G (default: 16M)")
      ->type_name("SIZE");
  test.footer("Other traffic goes on meanwhile. Latency is one way, for 8 bytes over a channel.");
  set_reporting_action(test, [choice](bool as_json) { return test_pairs(*choice, as_json); });
}

}  // namespace porpoise::cli
