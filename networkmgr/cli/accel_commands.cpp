// `porpoise accel`, and those of its commands that any user may give. They ask the workers.

#include "accel/client/catalog.hpp"
#include "accel/client/inquiry.hpp"
#include "networkmgr/cli/accel_views.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/manager_access.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::cli {
namespace {

using accel::DeviceId;

struct PoolSurvey {
  Session session;
  local::PoolPlan plan;
  Inventories inventories;
};

Result<PoolSurvey> survey_pool() {
  SessionOptions where;
  local::PoolPlan plan = TRY(accel::detail::Catalog::open(where)).plan();
  Session session = TRY(Session::open(where));
  const accel::detail::Background background(TRY(os::cpu_set_of({})));
  Inventories inventories = accel::detail::survey(session, background, plan);
  return PoolSurvey{std::move(session), std::move(plan), std::move(inventories)};
}

Result<Json> describe_pool() {
  const Result<PoolSurvey> pool = survey_pool();
  if (pool && (!pool->plan.lenders.empty() || !find_manager())) {
    return pool_json(pool->session, pool->plan, pool->inventories);
  }
  // On a host that is no node, or with no worker to name the kernels.
  const Result<Json> status =
      find_manager().and_then([](const auto& manager) { return fresh_status(*manager); });
  if (status) {
    return pool_json(*status);
  }
  return pool ? Result<Json>(pool_json(pool->session, pool->plan, {})) : Failure(pool.error());
}

int show(const Json& report, bool as_json, void (*print)(const Json&)) {
  (as_json ? print_json : print)(report);
  return report.at("problems").empty() ? 0 : 1;
}

Result<DeviceId> parse_device(std::string_view text) {
  const std::size_t colon = std::min(text.find(':'), text.size());
  const auto index = number_in<std::uint8_t>(text.substr(std::min(colon + 1, text.size())));
  if (!index) {
    return fail(Errc::invalid_argument, "write a device as NODE:NUMBER, such as 8:0");
  }
  const NodeId node = TRY(parse_node_id(text.substr(0, colon)));
  return DeviceId{node, *index};
}

struct DeviceChoice {
  std::optional<DeviceId> device;
  std::optional<NodeId> node;

  /// Those of the pool's devices that it names.
  [[nodiscard]] Result<std::map<DeviceId, local::DeviceStatus>> in(const PoolSurvey& pool) const {
    const std::optional<NodeId> only = device ? device->node : node;
    std::map<DeviceId, local::DeviceStatus> named;
    for (const auto& [lender, inventory] : pool.inventories) {
      TRY(only == lender && !inventory ? Failure(inventory.error()) : Result<>());
      for (const auto& status : inventory.value_or(accel::Inventory()).status.devices) {
        if (const DeviceId id{lender, status.index};
            only.value_or(lender) == lender && device.value_or(id) == id) {
          named[id] = status;
        }
      }
    }
    if (named.empty()) {
      return fail(Errc::no_device, "the pool has no {}device; see `porpoise accel list`",
                  only ? "such " : "");
    }
    return named;
  }
};

std::shared_ptr<DeviceChoice> add_device_choice(CLI::App& command, const std::string& by_default) {
  auto choice = std::make_shared<DeviceChoice>();
  CLI::Option* const device = add_parsed(command, "DEVICE", choice->device, parse_device,
                                         fmt::format("Such as 8:0 (default: {})", by_default));
  add_node_option(command, choice->node, "Among this node's devices")->excludes(device);
  return choice;
}

Result<std::vector<DeviceId>> borrow(const DeviceChoice& choice) {
  const PoolSurvey pool = TRY(survey_pool());
  const auto named = TRY(choice.in(pool));
  const auto [device, status] = *std::ranges::min_element(named, {}, [](const auto& each) {
    const std::optional<uid_t> borrower = each.second.borrower;
    return std::tuple(borrower.has_value(), borrower != ::geteuid(),
                      each.second.waiting + (each.second.is_busy ? 1 : 0));
  });
  TRY(accel::detail::ask_worker<accel::Done>(pool.session, device.node,
                                             accel::Borrow{device.index}));
  return std::vector{device};
}

Result<std::vector<DeviceId>> give_back(const DeviceChoice& choice) {
  const PoolSurvey pool = TRY(survey_pool());
  std::vector<DeviceId> returned;
  for (const auto& [device, status] : TRY(choice.in(pool))) {
    if (choice.device || status.borrower == ::geteuid()) {
      TRY(accel::detail::ask_worker<accel::Done>(pool.session, device.node,
                                                 accel::GiveBack{device.index}));
      returned.push_back(device);
    }
  }
  if (returned.empty()) {
    return fail(Errc::not_found,
                "user {} has borrowed no device{}; to return another user's, name the device",
                ::geteuid(), choice.node ? " there" : "");
  }
  return returned;
}

void set_borrowing_action(CLI::App& command, const std::string& by_default, const char* done,
                          Result<std::vector<DeviceId>> (*act)(const DeviceChoice&)) {
  const auto choice = add_device_choice(command, by_default);
  set_reporting_action(command, [choice, done, act](bool as_json) -> Result<int> {
    Json names = Json::array();
    std::string text;
    for (const DeviceId device : TRY(act(*choice))) {
      names.push_back(name_of(device));
      text += fmt::format("Device {} is {}.\n", name_of(device), done);
    }
    as_json ? print_json({{"devices", names}}) : fmt::print("{}", text);
    return 0;
  });
}

void add_jobs_command(CLI::App& accel) {
  CLI::App& jobs = *accel.add_subcommand("jobs", "Show the requests that are at the devices");
  const CLI::Option* const all = jobs.add_flag("--all")->description("And each node's last 100");
  set_reporting_action(jobs, [all](bool as_json) -> Result<int> {
    return show(jobs_json(TRY(survey_pool()).inventories, all->count() != 0), as_json, print_jobs);
  });
}

}  // namespace

void add_accel_commands(CLI::App& app) {
  CLI::App& accel = *app.add_subcommand("accel", "Share OpenCL devices across the cluster");
  accel.require_subcommand(1);
  set_reporting_action(
      *accel.add_subcommand("list", "Show the pool's devices and packages"),
      [](bool as_json) -> Result<int> { return show(TRY(describe_pool()), as_json, print_pool); });
  add_jobs_command(accel);
  set_borrowing_action(*accel.add_subcommand("borrow", "Have a device for yourself alone"),
                       "the least loaded", "yours alone, until `porpoise accel return`", borrow);
  set_borrowing_action(*accel.add_subcommand("return", "Give a borrowed device back to the pool"),
                       "all of yours", "back in the pool", give_back);
  add_accel_admin_commands(accel);
  accel.footer(
      "Example:\n  porpoise accel lend --node 8\n  porpoise accel install examples/accel/math");
}

}  // namespace porpoise::cli
