// The commands that look at a cluster: status, topology, counters and events.
#include <array>
#include <thread>

#include "networkmgr/cli/cluster_view.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/status_views.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

constexpr std::chrono::milliseconds kWatchPeriod{250};

/// False once nobody reads.
bool show_now(const std::string& text) {
  return std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0;
}

int watch_status(bool as_json) {
  const bool redraws = !as_json && ::isatty(STDOUT_FILENO) != 0;
  ClusterView view;
  for (std::string shown;; std::this_thread::sleep_for(kWatchPeriod)) {
    const Json status = view.look();
    const std::string text = as_json ? json_text(status, -1) : status_text(status);
    if (std::exchange(shown, text) != text && !show_now(redraws   ? "\033[H\033[2J" + text
                                                        : as_json ? text
                                                                  : text + "\n")) {
      return 1;
    }
  }
}

Result<int> show_status(bool as_json) {
  const Json status = ClusterView().look();
  if (status.at("nodes").empty()) {
    fmt::print(stderr, "porpoise: {}\n", plain(status.at("problems").at(0)));
  }
  if (as_json) {
    print_json(status);
  } else if (!status.at("nodes").empty()) {
    fmt::print("{}", status_text(status));
  }
  return status.at("healthy") ? 0 : 1;
}

Json only(const Json& object, std::initializer_list<const char*> keys) {
  Json part = Json::object();
  for (const char* key : keys) {
    part[key] = object.value(key, Json());
  }
  return part;
}

Result<int> show_topology(bool as_json) {
  const Json status = TRY(fresh_status(*TRY(find_manager()), Detail::full));
  Json topology = only(status, {"state", "fabrics", "links", "nodes"});
  for (Json& node : topology["nodes"]) {
    node = only(node, {"node", "host", "label", "condition", "adapters"});
    for (Json& adapter : node["adapters"]) {
      adapter =
          only(adapter, {"adapter", "device", "cards", "neighbours", "interface", "strangers"});
    }
  }
  as_json ? print_json(topology) : fmt::print("{}", topology_text(status));
  return status.at("state") == "UP" ? 0 : 1;
}

Result<int> show_counters(bool as_json) {
  const Json status = TRY(fresh_status(*TRY(find_manager()), Detail::full));
  Json counters = only(status, {"nodes"});
  for (Json& node : counters["nodes"]) {
    node = only(node, {"node", "running", "adapters", "sockets", "refusals"});
    for (Json& adapter : node["adapters"]) {
      adapter = only(adapter, {"adapter", "bytes", "flaps", "errors", "cards", "frames", "drops"});
    }
  }
  as_json ? print_json(counters) : fmt::print("{}", counters_text(status));
  return 0;
}

std::string event_text(const Json& event) {
  const std::int64_t milliseconds = event.at("time_ms");
  const std::time_t seconds = milliseconds / 1000;
  std::tm parts{};
  std::array<char, 32> time{};
  std::ignore = std::strftime(time.data(), time.size(), "%F %T", ::localtime_r(&seconds, &parts));
  return fmt::format("{}.{:03}  {:8}  {}\n", time.data(), milliseconds % 1000,
                     plain(event.at("kind")), plain(event.at("text")));
}

Result<int> show_events(unsigned last, bool follows, bool as_json) {
  const auto manager = TRY(find_manager());
  Json list = TRY(manager->call("ListEvents", {{"last", last}}, kAdminPatience));
  if (as_json && !follows) {
    print_json(list);
    return 0;
  }
  for (Json after = 0;; std::this_thread::sleep_for(kWatchPeriod)) {
    for (const Json& event : list.at("events")) {
      after = event.at("sequence");
      if (!show_now(as_json ? json_text(event, -1) : event_text(event))) {
        return 1;
      }
    }
    if (!follows) {
      return 0;
    }
    // It rides out a restart of the manager.
    list = manager->call("ListEvents", {{"after", after}}, kAdminPatience)
               .value_or(Json{{"events", Json::array()}});
  }
}

}  // namespace

void add_watch_commands(CLI::App& app) {
  CLI::App& status = *app.add_subcommand("status", "Show the cluster's state, nodes and links");
  const CLI::Option* watch =
      status.add_flag("--watch")->description("Show it again at each change");
  status.footer(
      "The state is UP, REDUCED, DEGRADED, UNSTABLE or FAILED. Unless it is UP, the exit status is "
      "1.");
  set_reporting_action(status, [watch](bool as_json) {
    return watch->count() != 0 ? watch_status(as_json) : show_status(as_json);
  });

  CLI::App& topology =
      *app.add_subcommand("topology", "Show each fabric's links, and who hears whom");
  topology.footer("In a mesh of ten nodes or more, each node listens to four others.");
  set_reporting_action(topology, show_topology);

  CLI::App& counters = *app.add_subcommand("counters", "Show the links' and sockets' counters");
  counters.footer("MOVED counts channels, copies and sockets, but not stores through a mapping.");
  set_reporting_action(counters, show_counters);

  CLI::App& events = *app.add_subcommand("events", "Show what has happened to the cluster");
  const auto last = std::make_shared<unsigned>(50);
  events.add_option("--last", *last, "How many of the newest; 0 for all (default: 50)")
      ->type_name("N");
  const CLI::Option* follow = events.add_flag("--follow")->description("Go on showing new ones");
  set_reporting_action(events, [last, follow](bool as_json) {
    return show_events(*last, follow->count() != 0, as_json);
  });
}

}  // namespace porpoise::cli
