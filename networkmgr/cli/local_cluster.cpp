#include "networkmgr/cli/local_cluster.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "networkmgr/cli/local_manager.hpp"
#include "networkmgr/cli/output.hpp"
#include "sisci/local/codec.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::cli {
namespace {

namespace fs = std::filesystem;

/// What a cluster was started with, so that a dead manager can be started again alike.
struct Record {
  static constexpr std::uint16_t kVersion = 1;

  std::uint16_t version = kVersion;
  std::uint32_t nodes = 2;
  std::uint32_t fabrics = 1;
  std::optional<std::uint64_t> user_quota{};
  bool managed = true;
  std::string fabric = "shm";
  bool eth_fallback = false;
  std::string encapsulation = "raw";

  friend bool operator==(const Record&, const Record&) = default;
  auto fields() {
    return std::tie(version, nodes, fabrics, user_quota, managed, fabric, eth_fallback,
                    encapsulation);
  }
};

std::optional<Record> load_record(const fs::path& dir) {
  std::ifstream in(dir / local::kShapeFile, std::ios::binary);
  const auto record = local::unpack<Record>({{std::istreambuf_iterator<char>(in), {}}});
  return record && record->version == Record::kVersion ? record : std::nullopt;
}

Result<> save_record(const fs::path& dir, const Record& record) {
  if (!(std::ofstream(dir / local::kShapeFile, std::ios::binary)
        << local::pack(record).bytes << std::flush)) {
    return fail_errno(errno, "write to {}", dir.native());
  }
  return {};
}

Record overlay(Record record, const ClusterShape& shape) {
  record.nodes = shape.nodes.value_or(record.nodes);
  record.fabrics = shape.fabrics.value_or(record.fabrics);
  record.user_quota = shape.user_quota ? shape.user_quota : record.user_quota;
  record.managed = shape.managed.value_or(record.managed);
  record.fabric = shape.fabric.value_or(record.fabric);
  record.eth_fallback = shape.eth_fallback.value_or(record.eth_fallback);
  record.encapsulation = shape.encapsulation.value_or(record.encapsulation);
  return record;
}

/// Keeps two commands from changing one cluster at once.
Result<os::Fd> lock_cluster(const fs::path& dir) {
  os::Fd fd(::open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!fd || ::flock(fd.get(), LOCK_EX) != 0) {
    return fail_errno(errno, "lock {}", dir.native());
  }
  return fd;
}

Result<std::vector<NodeId>> running_nodes(const fs::path& dir) {
  std::vector<NodeId> running;
  for (const NodeId node : local::list_nodes(dir).value_or(std::vector<NodeId>{})) {
    if (TRY(manager_runs(dir, node))) {
      running.push_back(node);
    }
  }
  return running;
}

/// The record to go by, which is then the one on disk.
Result<Record> settle_record(const fs::path& dir, const ClusterShape& shape, bool any_running) {
  const std::optional<Record> old = load_record(dir);
  if (old && overlay(*old, shape) == *old) {
    return *old;
  }
  if (any_running && old) {
    return fail(Errc::invalid_state,
                "a cluster that was started with other settings ({}, {}, {}) "
                "already runs in {}; stop it first with `porpoise local down`",
                counted(old->nodes, "node"), counted(old->fabrics, "fabric"), old->fabric,
                dir.native());
  }
  if (any_running) {
    return fail(Errc::invalid_state,
                "node managers that `porpoise local up` did not start run in {}; use them as they "
                "are, or set PORPOISE_RUNTIME_DIR to another folder for a cluster of your own",
                dir.native());
  }
  TRY(LocalManager::stop(dir));
  local::remove_cluster_files(dir);
  const Record fresh = overlay({}, shape);
  TRY(save_record(dir, fresh));
  return fresh;
}

std::vector<NodeId> nodes_of(const Record& record) {
  std::vector<NodeId> nodes;
  for (unsigned index = 0; index < record.nodes; ++index) {
    nodes.push_back(nth_node_id(index));
  }
  return nodes;
}

networkmgr::NewCluster cluster_for(const Record& record) {
  networkmgr::NewCluster cluster{.name = "local",
                                 .fabric = record.fabric,
                                 .fabrics = record.fabrics,
                                 .eth_fallback = record.eth_fallback,
                                 .encapsulation = record.encapsulation,
                                 .user_quota = record.user_quota};
  for (const NodeId node : nodes_of(record)) {
    cluster.hosts.push_back(fmt::format("node{}", number(node)));
  }
  return cluster;
}

std::vector<std::string> unmanaged_arguments(const Record& record, NodeId node) {
  std::string list;
  for (const NodeId each : nodes_of(record)) {
    list += fmt::format("{}{}", list.empty() ? "" : ",", number(each));
  }
  std::vector<std::string> arguments{"--node",          std::to_string(number(node)),
                                     "--nodes",         list,
                                     "--fabrics",       std::to_string(record.fabrics),
                                     "--fabric",        record.fabric,
                                     "--encapsulation", record.encapsulation};
  if (record.eth_fallback) {
    arguments.emplace_back("--eth-fallback");
  }
  if (record.user_quota) {
    arguments.insert(arguments.end(), {"--user-quota", std::to_string(*record.user_quota)});
  }
  return arguments;
}

/// Those of `nodes` that do not run. If one fails, none is left.
template <class Arguments>
Result<> start_nodes(const fs::path& dir, const std::vector<NodeId>& nodes, int lifeline,
                     Arguments arguments_for) {
  std::vector<std::pair<NodeId, StartingManager>> starting;
  for (const NodeId node : nodes) {
    if (!TRY(manager_lives(dir, node))) {
      starting.emplace_back(node,
                            TRY(spawn_node_manager(dir, node, arguments_for(node), lifeline)));
    }
  }
  for (auto& each : starting) {
    TRY(each.second.wait_until([&] { return node_manager_answers(dir, each.first); }));
  }
  for (auto& each : starting) {
    each.second.keep();
  }
  return {};
}

}  // namespace

Result<StartedCluster> start_cluster(const fs::path& runtime_dir, const ClusterShape& shape,
                                     int lifeline) {
  const fs::path dir = fs::absolute(runtime_dir);
  TRY(local::claim_runtime_dir(dir));
  const os::Fd lock = TRY(lock_cluster(dir));
  const Record record = TRY(settle_record(dir, shape, !TRY(running_nodes(dir)).empty()));
  if (!record.managed) {
    TRY(start_nodes(dir, nodes_of(record), lifeline,
                    [&](NodeId node) { return unmanaged_arguments(record, node); }));
    return StartedCluster{nodes_of(record)};
  }
  LocalManager manager = TRY(LocalManager::start(dir, cluster_for(record)));
  TRY(start_nodes(dir, manager.nodes(), lifeline, [&](NodeId node) {
    return std::vector<std::string>{"--config-dir", manager.folder_of(node)};
  }));
  std::string page = TRY(manager.await_nodes());
  return StartedCluster{manager.nodes(), std::move(page)};
}

Result<std::size_t> stop_cluster(const fs::path& runtime_dir) {
  if (std::error_code ignored; !fs::exists(runtime_dir, ignored)) {
    return 0;
  }
  const os::Fd lock = TRY(lock_cluster(runtime_dir));
  const std::vector<NodeId> running = TRY(running_nodes(runtime_dir));
  TRY(LocalManager::stop(runtime_dir));  // First, or it would raise the alarm.
  TRY(stop_managers(runtime_dir, running));
  local::remove_cluster_files(runtime_dir);
  return running.size();
}

Result<PrivateCluster> PrivateCluster::start(ClusterShape shape) {
  shape.managed = false;
  std::error_code error;
  const fs::path temporary = fs::temp_directory_path(error);
  std::string dir = (error ? "/tmp" : temporary) / "porpoise-XXXXXX";
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return fail_errno(errno, "make a pipe");
  }
  const os::Fd managers_end(ends[0]);
  os::Fd own_end(ends[1]);
  if (::mkdtemp(dir.data()) == nullptr) {
    return fail_errno(errno, "create a directory like {}", dir);
  }
  PrivateCluster cluster(dir, std::move(own_end));
  cluster.nodes_ = TRY(start_cluster(dir, shape, managers_end.get())).nodes;
  return cluster;
}

PrivateCluster::PrivateCluster(fs::path runtime_dir, os::Fd lifeline)
    : runtime_dir_(std::move(runtime_dir)), lifeline_(std::move(lifeline)) {}

PrivateCluster::~PrivateCluster() {
  if (lifeline_) {
    std::ignore = stop_cluster(runtime_dir_);
    ::rmdir(runtime_dir_.c_str());
  }
}

}  // namespace porpoise::cli
