// `porpoise bench`: measures two programs on two nodes.
#include <fmt/core.h>
#include <unistd.h>

#include <porpoise/copy.hpp>
#include <set>

#include "bench/client.hpp"
#include "bench/measurement.hpp"
#include "bench/server.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/local_cluster.hpp"
#include "networkmgr/cli/output.hpp"
#include "networkmgr/cli/table.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/descriptor_limit.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::cli {
namespace {

using bench::Measurement;
using Seconds = std::chrono::duration<double>;
using Microseconds = std::chrono::duration<double, std::micro>;

struct Options {
  bench::Request request;
  std::vector<std::string> nodes;
  std::optional<std::string> peer;
  std::vector<int> cpus;
  unsigned adapter = 0;
  std::optional<double> seconds;
  double rate = 10'000;
  std::optional<double> deadline_microseconds;
  bool check_all = false;
  bool json = false;
  bool serve = false;
};

struct Setting {
  std::optional<PrivateCluster> private_cluster;
  bench::Placement placement;
  AdapterInfo adapter;
};

bench::Request complete_request(const Options& options) {
  bench::Request request = options.request;
  bench::Parameters& parameters = request.parameters;
  // A 99.99th percentile needs tens of thousands of samples.
  const double usual_seconds = request.kind == bench::kStreamKind ? 3 : 0.2;
  parameters.duration = Seconds(options.seconds.value_or(usual_seconds));
  parameters.adapter = static_cast<AdapterNo>(options.adapter);
  parameters.scrutiny = options.check_all ? bench::Scrutiny::every_byte : bench::Scrutiny::ends;
  parameters.period = Seconds(1 / options.rate);
  parameters.deadline =
      Microseconds(options.deadline_microseconds.value_or(Microseconds(parameters.period).count()));
  return request;
}

// This program's node and one other, where the cluster has two.
Result<bench::Placement> place_on_running_cluster() {
  const auto session = TRY(Session::open());
  const std::vector<NodeId> nodes = session.nodes();
  const auto other = std::ranges::find_if(nodes, [&](NodeId id) { return id != session.node(); });
  return bench::Placement{.leader_node = session.node(),
                          .follower_node = other == nodes.end() ? session.node() : *other};
}

Result<> find_or_start_cluster(Setting& setting) {
  const auto running = place_on_running_cluster();
  if (running) {
    setting.placement = *running;
    return {};
  }
  if (running.error().code() != Errc::no_node_manager) {
    return Failure(running.error());
  }
  fmt::print(stderr, "No cluster is running, so this run starts a private one.\n");
  const auto& cluster = setting.private_cluster.emplace(TRY(PrivateCluster::start()));
  setting.placement = {.runtime_dir = cluster.runtime_dir(),
                       .leader_node = cluster.nodes().front(),
                       .follower_node = cluster.nodes().back()};
  return {};
}

// Each host has only its own managers' sockets.
Result<bool> follower_is_elsewhere(const Setting& setting) {
  if (setting.private_cluster) {
    return false;
  }
  const std::vector<NodeId> here = TRY(local::list_nodes(local::find_runtime_dir()));
  return !std::ranges::binary_search(here, setting.placement.follower_node);
}

Result<> place_with_server(const Options& options, Setting& setting) {
  TRY(bench::check_servable(options.request.kind));
  if (options.cpus.size() > 1) {
    return fail(
        Errc::invalid_argument,
        "name one CPU here, and the other on node {} with `porpoise bench --serve --cpus N`",
        number(setting.placement.follower_node));
  }
  setting.placement.server = TRY(bench::find_server(setting.placement, setting.adapter.number));
  return {};
}

Result<> choose_nodes(const Options& options, Setting& setting) {
  bench::Placement& placement = setting.placement;
  if (options.peer) {
    placement.follower_node = TRY(parse_node_id(*options.peer));
    placement.leader_node = TRY(Session::open()).node();
    return {};
  }
  std::vector<NodeId> nodes;
  for (const std::string& text : options.nodes) {
    nodes.push_back(TRY(parse_node_id(text)));
  }
  TRY(find_or_start_cluster(setting));
  if (!nodes.empty()) {
    placement.leader_node = nodes.front();
    placement.follower_node = nodes.back();
  } else if (options.request.kind == bench::kLimitsKind && TRY(follower_is_elsewhere(setting))) {
    placement.follower_node = placement.leader_node;  // They are this host's limits.
  }
  return {};
}

Result<Setting> prepare(const Options& options) {
  const bench::Cpus cpus = TRY(bench::choose_cpus(options.cpus));
  Setting setting;
  TRY(choose_nodes(options, setting));
  setting.placement.cpus = cpus;
  setting.adapter =
      TRY(bench::inspect_path(setting.placement, static_cast<AdapterNo>(options.adapter)));
  setting.placement.can_map = setting.adapter.can_map;
  if (options.peer || TRY(follower_is_elsewhere(setting))) {
    TRY(place_with_server(options, setting));
  }
  return setting;
}

void show_progress(const std::string& text) {
  if (::isatty(STDERR_FILENO) != 0) {
    fmt::print(stderr, "\r\x1b[K{}", text);
  }
}

Result<std::vector<Measurement>> measure(const std::vector<bench::Trial>& trials,
                                         const bench::Placement& placement) {
  std::vector<Measurement> measurements;
  std::set<std::string> unmapped;
  for (const bench::Trial& trial : trials) {
    if (placement.shares_cpu() && trial.workload.waiting == bench::Waiting::spinning) {
      fmt::print(stderr, "Note: `{}` spins, so on one CPU each message waits for the scheduler.\n",
                 title(trial));
    }
    show_progress(fmt::format("[{}/{}] {} {}", measurements.size() + 1, trials.size(), title(trial),
                              size_cell(trial)));
    const auto figures = bench::run(trial, placement);
    show_progress("");
    if (!figures && figures.error().code() == Errc::not_supported && !placement.can_map) {
      unmapped.insert(title(trial));
      continue;
    }
    const bench::Figures measured = TRY(figures);
    measurements.push_back({trial, measured});
  }
  if (measurements.empty() && !unmapped.empty()) {
    return fail(Errc::not_supported,
                "that test needs mapped memory, which this fabric does not have; try `dma`, "
                "`channel` or `interrupt`");
  }
  for (const std::string& test : unmapped) {
    fmt::print(stderr, "Note: `{}` is left out, since this fabric cannot map.\n", test);
  }
  return measurements;
}

void print_figures_json(const Setting& setting, const std::vector<Measurement>& measurements) {
  const bench::Placement& placement = setting.placement;
  const auto& server = placement.server;
  Json json = bench::json_of(setting.adapter);
  json["private_cluster"] = setting.private_cluster.has_value();
  json["nodes"] = {number(placement.leader_node), number(placement.follower_node)};
  json["cpus"] = {placement.cpus.leader, server ? server->cpu : placement.cpus.follower};
  json["server"] = server.has_value();
  if (server) {
    json["server_copy_method"] = server->copy_method;
  }
  json["results"] = bench::json_of(measurements);
  print_json(json);
}

void print_latencies(const std::vector<Measurement>& measurements) {
  using bench::time_text;
  Table table{{"LATENCY", "SIZE", "MEDIAN", "99%", "99.9%", "99.99%", "MAX"}};
  bool any = false;
  for (const auto& [trial, figures] : measurements) {
    if (const auto& latency = figures.latency) {
      table.add({title(trial), size_cell(trial), time_text(latency->median),
                 time_text(latency->p99), time_text(latency->p99_9), time_text(latency->p99_99),
                 time_text(latency->max)});
      any = true;
    }
  }
  if (any) {
    fmt::print("\n");
    table.print();
    fmt::print("Ping-pongs are timed one way; streams and connections in whole.\n");
  }
}

void print_deadlines(const std::vector<Measurement>& measurements) {
  for (const auto& [trial, figures] : measurements) {
    if (figures.missed_deadlines) {
      fmt::print("Stream of {} every {}, timed there and back: {} of {} missed the {} deadline.\n",
                 size_cell(trial), bench::time_text(trial.parameters.period),
                 *figures.missed_deadlines, figures.operations,
                 bench::time_text(trial.parameters.deadline));
    }
  }
}

void print_throughputs(const std::vector<Measurement>& measurements) {
  Table table{{"THROUGHPUT", "SIZE", "BANDWIDTH", "RATE"}};
  bool any = false;
  for (const auto& [trial, figures] : measurements) {
    if (const auto& throughput = figures.throughput) {
      table.add(
          {title(trial), size_cell(trial), bandwidth_text(*throughput), rate_text(*throughput)});
      any = true;
    }
  }
  if (any) {
    fmt::print("\n");
    table.print();
  }
}

std::string copies_text(const bench::Placement& placement) {
  if (placement.server && placement.server->copy_method != copy_method()) {
    return fmt::format("{} copies here and {} there", copy_method(), placement.server->copy_method);
  }
  return fmt::format("{} copies", copy_method());
}

void print_tables(const Setting& setting, const std::vector<Measurement>& measurements) {
  const bench::Placement& placement = setting.placement;
  fmt::print("Node {} to node {} on adapter {}, fabric {}; {}; {}.\n",
             number(placement.leader_node), number(placement.follower_node),
             number(setting.adapter.number), setting.adapter.fabric, cpus_text(placement),
             copies_text(placement));
  print_latencies(measurements);
  print_deadlines(measurements);
  print_throughputs(measurements);
  if (std::ranges::any_of(measurements, [](const Measurement& measurement) {
        return measurement.trial.test->uses_dma();
      })) {
    fmt::print("{}\n", bench::dma_text(setting.adapter));
  }
}

Result<int> run_bench(const Options& options) {
  const auto trials = TRY(bench::plan(complete_request(options)));
  const Setting setting = TRY(prepare(options));
  const auto measurements = TRY(measure(trials, setting.placement));
  (options.json ? print_figures_json : print_tables)(setting, measurements);
  return 0;
}

Result<int> run_server(const Options& options) {
  // By default not the first CPU, which a leader on this same host would take.
  const int cpu = TRY(bench::choose_cpus(options.cpus)).follower;
  auto server = TRY(bench::Server::open(cpu));
  fmt::print("Serving on CPU {} until stopped. On another node, run: porpoise bench --peer {}\n",
             cpu, number(server.node()));
  std::fflush(stdout);
  TRY(server.run([](NodeId leader, const Error& error) {
    fmt::print(stderr, "A trial for node {} failed: {}\n", number(leader), error.message());
  }));
  return 0;
}

std::string help_footer() {
  std::string text = "Kinds and their tests:\n";
  for (const bench::Test& test : bench::catalog()) {
    text += fmt::format("  {:<10} {:<11} {}\n", test.kind, test.name, test.about);
  }
  return text + R"(
Two pinned processes run on the cluster that is up, or else on a private one.
For a node on another host, start `porpoise bench --serve` there, as the same user.
A wrong byte fails the run. Timed messages above 64 bytes are checked at both ends,
and untimed ones between them in full; copies and DMA are checked in full after
each burst.

Examples:
  porpoise bench                                   a short run of the C++ API
  porpoise bench latency --sizes 8:4K              a sweep in which the size doubles
  porpoise bench dma push --size 64M --json
  porpoise bench sisci memcpy --sizes 64:1M        through the C API
  porpoise bench channel --nodes 4,12 --cpus 2,3
  porpoise bench channel --peer 8                  against the server on node 8
  porpoise bench stream --real-time --rate 20000 --deadline 10 --seconds 60
  porpoise bench connect --segments 10,10000)";
}

// Unlike CLI::Range, this refuses "nan" and words its bounds briefly.
CLI::Validator between(bench::Bounds bounds) {
  const auto check = [least = bounds.least, most = bounds.most](const std::string& text) {
    double value = 0;
    const bool fits = CLI::detail::lexical_cast(text, value) && value >= least && value <= most;
    return fits ? "" : fmt::format("'{}' is not a number from {} to {}", text, least, most);
  };
  return {check, ""};
}

void add_common_options(CLI::App& command, Options& options) {
  bench::Request& request = options.request;
  command.add_option("KIND", request.kind,
                     "What to measure; by default, a little of each C++ kind");
  command.add_option("TEST", request.test, "Only this test of that kind");
  command.add_option("--size,--sizes", request.sizes, "Such as 64K, 8,64,1K or the sweep 8:1M")
      ->type_name("SIZES");
  command.add_option("--seconds", options.seconds, "How long to time each test (0.2; stream: 3)")
      ->check(between(bench::kSecondsBounds));
  command.add_option("--nodes", options.nodes, "The two programs' nodes, such as 4,8")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  command.add_option("--peer", options.peer, "Use the server on this node as the other program")
      ->type_name("NODE")
      ->excludes("--nodes");
  command.add_flag("--serve", options.serve, "Be the other program for any node, until stopped");
  command.add_option("--cpus", options.cpus, "Their CPUs, such as 2,3; or one for both")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  command.add_option("--adapter", options.adapter, "The adapter to use (0)")
      ->check(between({0, 255}));
  command.add_flag("--check-all", options.check_all, "Check timed messages in every byte too");
  command.add_flag("--pause", request.parameters.pause,
                   "Use the CPU's pause instruction when spinning on mapped memory");
  command.add_flag("--json", options.json, "Print JSON, for programs");
}

// Options in a group belong to the kind that the group is named after.
void add_options_of_kinds(CLI::App& command, Options& options) {
  const std::string stream(bench::kStreamKind);
  command.add_option("--rate", options.rate, "Messages a second (10000)")
      ->check(between(bench::kRateBounds))
      ->group(stream);
  command
      .add_option("--deadline", options.deadline_microseconds,
                  "Microseconds in which the echo must be back (one period)")
      ->check(between(bench::kDeadlineMicrosecondsBounds))
      ->group(stream);
  command
      .add_flag("--real-time", options.request.parameters.real_time,
                "Lock memory and never sleep; wants two CPUs")
      ->group(stream);
  command
      .add_option("--segments", options.request.segment_counts,
                  "How many segments are present (10,1000)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(between(bench::kSegmentsBounds))
      ->type_name("N,...")
      ->group(std::string(bench::kConnectKind));
}

Result<> refuse_misuse_of_server(const CLI::App& command, const Options& options) {
  if (options.cpus.size() > 1) {
    return fail(Errc::invalid_argument, "a server runs one program, so name one CPU");
  }
  for (const CLI::Option* option : command.get_options()) {
    const std::string name = option->get_name();
    if (option->count() > 0 && name != "--serve" && name != "--cpus") {
      return fail(Errc::invalid_argument, "--serve takes only --cpus: give {} on the other node",
                  name);
    }
  }
  return {};
}

Result<> refuse_misuse(const CLI::App& command, const Options& options) {
  if (options.nodes.size() > 2 || options.cpus.size() > 2) {
    return fail(Errc::invalid_argument, "two programs run, so name at most two nodes and two CPUs");
  }
  const std::string& kind = options.request.kind;
  for (const CLI::Option* option : command.get_options()) {
    const std::string& group = option->get_group();
    const bool has_owner = group == bench::kStreamKind || group == bench::kConnectKind;
    if (option->count() > 0 && has_owner && !kind.empty() && kind != group) {
      return fail(Errc::invalid_argument, "{} belongs to `porpoise bench {}`", option->get_name(),
                  group);
    }
  }
  return {};
}

}  // namespace

void add_bench_command(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("bench", "Measure latency and bandwidth between nodes");
  const auto options = std::make_shared<Options>();
  add_common_options(command, *options);
  add_options_of_kinds(command, *options);
  command.footer(help_footer());
  set_action(command, [&command, options]() -> Result<int> {
    TRY((options->serve ? refuse_misuse_of_server : refuse_misuse)(command, *options));
    os::raise_descriptor_limit();  // Each segment takes a descriptor in the program that owns it.
    return (options->serve ? run_server : run_bench)(*options);
  });
}

}  // namespace porpoise::cli
