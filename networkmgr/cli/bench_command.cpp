// `porpoise bench`: measures two programs on two nodes.
#include <fmt/core.h>
#include <unistd.h>

#include <set>

#include "bench/measurement.hpp"
#include "bench/server.hpp"
#include "networkmgr/cli/bench_views.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/output.hpp"
#include "sisci/os/descriptor_limit.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::cli {
namespace {

using bench::Measurement;
using Seconds = std::chrono::duration<double>;
using Microseconds = std::chrono::duration<double, std::micro>;

struct Options : BenchWishes {
  std::optional<double> seconds;
  double rate = 10'000;
  std::optional<double> deadline_microseconds;
  bool check_all = false;
  bool json = false;
  bool serve = false;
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

Result<int> run_bench(const Options& options) {
  const auto trials = TRY(bench::plan(complete_request(options)));
  const BenchSetting setting = TRY(prepare_bench(options));
  const auto measurements = TRY(measure(trials, setting.placement));
  (options.json ? print_bench_json : print_bench_tables)(setting, measurements);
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
    fmt::print(stderr, "A trial for node {} did not finish: {}\n", number(leader), error.message());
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
