#include "networkmgr/cli/accel_views.hpp"

#include <pwd.h>

#include "accel/client/inquiry.hpp"
#include "control/table.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::cli {
namespace {

Json empty_pool() {
  return {{"devices", Json::array()}, {"packages", Json::array()}, {"problems", Json::array()}};
}

void add_problem(Json& report, const Json& node, const std::string& text) {
  if (!text.empty()) {
    report["problems"].push_back({{"node", node}, {"text", text}});
  }
}

/// `device` is a DeviceStatus of proto/network.proto.
void add_device(Json& pool, const Json& node, const Json& device) {
  Json entry{{"device", fmt::format("{}:{}", plain(node), plain(device.at("index")))},
             {"node", node}};
  entry.update(device);
  pool["devices"].push_back(std::move(entry));
}

Json device_json(const local::DeviceStatus& device) {
  Json json{{"index", device.index},       {"name", device.name}, {"vendor", device.vendor},
            {"platform", device.platform}, {"type", device.type}, {"memory_bytes", device.memory}};
  if (device.borrower) {
    json["borrower"] = *device.borrower;
  }
  json.update({{"busy", device.is_busy},
               {"waiting", device.waiting},
               {"busy_ns", device.busy_nanoseconds}});
  for (const auto& [outcome, count] : device.outcomes) {
    json["outcomes"][outcome] = count;
  }
  return json;
}

/// Only workers have the manifests.
std::vector<std::string> signatures_of(const Session& session, const local::PackageRecord& package,
                                       const Inventories& inventories) {
  const auto lender =
      std::ranges::find_if(inventories, [](const auto& each) { return each.second.has_value(); });
  return lender != inventories.end() ? accel::detail::ask_worker<accel::Offer>(
                                           session, lender->first, accel::Probe{package.checksum})
                                           .value_or(accel::Offer())
                                           .signatures
                                     : std::vector<std::string>();
}

std::string user_text(uid_t user) {
  const passwd* const entry = ::getpwuid(user);
  return entry != nullptr ? printable(entry->pw_name, 40) : std::to_string(user);
}

std::string span_text(double nanoseconds) {
  return nanoseconds < 1e9 ? fmt::format("{:.1f} ms", nanoseconds / 1e6)
                           : fmt::format("{:.1f} s", nanoseconds / 1e9);
}

void print_problems(const Json& report) {
  for (const Json& problem : report.at("problems")) {
    fmt::print(stderr, "porpoise: node {}: {}\n", plain(problem.at("node")),
               plain(problem.at("text")));
  }
}

void print_devices(const Json& devices) {
  if (devices.empty()) {
    return fmt::print("No device is in the pool. An admin adds some with `porpoise accel lend`.\n");
  }
  control::Table table(
      {"DEVICE", "TYPE", "MEMORY", "STATE", "WAITING", "DONE", "BORROWER", "NAME"});
  for (const Json& device : devices) {
    table.add({device.at("device"), device.at("type"), size_text(device.at("memory_bytes")),
               device.at("busy") ? "busy" : "idle", plain(device.at("waiting")),
               std::to_string(device.at("outcomes").value("done", std::uint64_t{0})),
               device.contains("borrower") ? user_text(device.at("borrower")) : "-",
               device.at("name")});
  }
  table.print();
}

void print_packages(const Json& packages) {
  if (packages.empty()) {
    return fmt::print(
        "No package is installed. An admin adds one with `porpoise accel install`.\n");
  }
  control::Table table({"PACKAGE", "VERSION", "CHECKSUM", "KERNELS"});
  for (const Json& package : packages) {
    const Json& kernels = package.at("kernels");
    table.add({package.at("name"), package.at("version"),
               plain(package.at("checksum")).substr(0, 12),
               kernels.empty() ? "" : plain(kernels[0])});
    for (std::size_t index = 1; index < kernels.size(); ++index) {
      table.add({"", "", "", kernels[index]});
    }
  }
  table.print();
}

Json job_json(NodeId node, const accel::Job& job) {
  return {{"job", job.number},
          {"device", name_of(accel::DeviceId{node, job.device})},
          {"uid", job.user},
          {"from", number(job.from)},
          {"accelerator", job.accelerator},
          {"version", job.version},
          {"state", job.state},
          {"waited_ns", job.waited_nanoseconds},
          {"device_ns", job.device_nanoseconds}};
}

}  // namespace

Json pool_json(const Session& session, const local::PoolPlan& plan,
               const Inventories& inventories) {
  Json pool = empty_pool();
  for (const auto& [node, inventory] : inventories) {
    add_problem(pool, number(node),
                inventory ? inventory->status.problem : inventory.error().message());
    for (const local::DeviceStatus& device :
         inventory.value_or(accel::Inventory()).status.devices) {
      add_device(pool, number(node), device_json(device));
    }
  }
  for (const local::PackageRecord& package : plan.packages) {
    pool["packages"].push_back({{"name", package.name},
                                {"version", package.version},
                                {"checksum", package.checksum},
                                {"size", package.size},
                                {"kernels", signatures_of(session, package, inventories)}});
  }
  return pool;
}

Json pool_json(const Json& cluster_status) {
  Json pool = empty_pool();
  for (const Json& node : cluster_status.at("nodes")) {
    if (node.contains("pool") && node.at("running") == false) {
      add_problem(pool, node.at("node"), "it does not run; see `porpoise status`");
    } else if (node.contains("pool")) {
      add_problem(pool, node.at("node"), node.at("pool").at("problem"));
      for (const Json& device : node.at("pool").at("devices")) {
        add_device(pool, node.at("node"), device);
      }
    }
  }
  pool["packages"] = cluster_status.at("packages");
  for (Json& package : pool["packages"]) {
    package.erase("description");  // A node does not know it, and both must give one shape.
  }
  return pool;
}

void print_pool(const Json& pool) {
  print_devices(pool.at("devices"));
  fmt::print("\n");
  print_packages(pool.at("packages"));
  print_problems(pool);
}

Json jobs_json(const Inventories& inventories, bool with_ended) {
  Json report{{"jobs", Json::array()}, {"problems", Json::array()}};
  for (const auto& [node, inventory] : inventories) {
    if (!inventory) {
      add_problem(report, number(node), inventory.error().message());
      continue;
    }
    for (const accel::Job& job : with_ended ? inventory->ended_jobs : std::vector<accel::Job>()) {
      report["jobs"].push_back(job_json(node, job));
    }
    for (const accel::Job& job : inventory->jobs) {
      report["jobs"].push_back(job_json(node, job));
    }
  }
  return report;
}

void print_jobs(const Json& jobs) {
  control::Table table({"DEVICE", "JOB", "USER", "FROM", "STATE", "WAITED", "RAN", "ACCELERATOR"});
  for (const Json& job : jobs.at("jobs")) {
    table.add({job.at("device"), plain(job.at("job")), user_text(job.at("uid")),
               plain(job.at("from")), job.at("state"), span_text(job.at("waited_ns")),
               span_text(job.at("device_ns")),
               fmt::format("{} {}", plain(job.at("accelerator")), plain(job.at("version")))});
  }
  jobs.at("jobs").empty() ? fmt::print("No request is at a device.\n") : table.print();
  print_problems(jobs);
}

}  // namespace porpoise::cli
