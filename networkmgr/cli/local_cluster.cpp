#include "networkmgr/cli/local_cluster.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "networkmgr/cli/manager_process.hpp"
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

  friend bool operator==(const Record&, const Record&) = default;
  auto fields() { return std::tie(version, nodes, fabrics, user_quota); }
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
                "a cluster with other settings ({} nodes, {} fabrics) already runs in {}; stop it "
                "first with `porpoise local down`",
                old->nodes, old->fabrics, dir.native());
  }
  if (any_running) {
    return fail(Errc::invalid_state,
                "node managers that were started by hand run in {}; stop them first with `porpoise "
                "local down`",
                dir.native());
  }
  local::remove_cluster_files(dir);
  const Record fresh = overlay({}, shape);
  TRY(save_record(dir, fresh));
  return fresh;
}

std::vector<std::string> arguments_for(const Record& record, std::span<const NodeId> nodes) {
  std::string list;
  for (const NodeId node : nodes) {
    list += fmt::format("{}{}", list.empty() ? "" : ",", number(node));
  }
  std::vector<std::string> arguments{"--nodes", list, "--fabrics", std::to_string(record.fabrics)};
  if (record.user_quota) {
    arguments.insert(arguments.end(), {"--user-quota", std::to_string(*record.user_quota)});
  }
  return arguments;
}

}  // namespace

Result<std::vector<NodeId>> start_cluster(const fs::path& runtime_dir, const ClusterShape& shape,
                                          int lifeline) {
  const fs::path dir = fs::absolute(runtime_dir);
  TRY(local::claim_runtime_dir(dir));
  const os::Fd lock = TRY(lock_cluster(dir));
  const std::vector<NodeId> running = TRY(running_nodes(dir));
  const Record record = TRY(settle_record(dir, shape, !running.empty()));

  std::vector<NodeId> nodes;
  for (unsigned index = 0; index < record.nodes; ++index) {
    nodes.push_back(nth_node_id(index));
  }
  const std::vector<std::string> arguments = arguments_for(record, nodes);
  std::vector<StartingManager> starting;
  for (const NodeId node : nodes) {
    if (!std::binary_search(running.begin(), running.end(), node)) {
      starting.push_back(TRY(StartingManager::spawn(dir, node, arguments, lifeline)));
    }
  }
  for (StartingManager& manager : starting) {
    TRY(manager.wait_until_ready());
  }
  for (StartingManager& manager : starting) {
    manager.keep();
  }
  return nodes;
}

Result<std::size_t> stop_cluster(const fs::path& runtime_dir) {
  if (std::error_code ignored; !fs::exists(runtime_dir, ignored)) {
    return 0;
  }
  const os::Fd lock = TRY(lock_cluster(runtime_dir));
  const std::vector<NodeId> running = TRY(running_nodes(runtime_dir));
  TRY(stop_managers(runtime_dir, running));
  local::remove_cluster_files(runtime_dir);
  return running.size();
}

Result<PrivateCluster> PrivateCluster::start(const ClusterShape& shape) {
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
  cluster.nodes_ = TRY(start_cluster(dir, shape, managers_end.get()));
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
