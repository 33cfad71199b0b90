// The network manager's directory: the configuration in force, the nodes' ids and keys, and the
// folders that admins copy to the nodes. A change takes effect by one rename, that of state.json.
#pragma once

#include "networkmgr/config/plan.hpp"
#include "networkmgr/store/authority.hpp"
#include "networkmgr/store/lenders.hpp"
#include "networkmgr/store/shelf.hpp"

namespace porpoise::networkmgr {

constexpr const char* kStateFile = "state.json";
constexpr std::uint32_t kStateVersion = 1;

/// Keeps managers and commands out of `dir` while the descriptor is open. `id_in_use` if it is
/// held.
Result<os::Fd> lock_directory(const std::filesystem::path& dir);

class Registry {
 public:
  /// Puts cluster.toml in force. If that is wrong, the last good one is, and problem() says why.
  static Result<Registry> open(const std::filesystem::path& dir);

  /// Fills a directory that has no configuration yet.
  static Result<proto::Change> create(const std::filesystem::path& dir, const std::string& text);

  [[nodiscard]] const std::filesystem::path& dir() const { return dir_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const proto::ManagerState& state() const { return state_; }
  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] Shelf& shelf() { return shelf_; }
  /// What opening has changed.
  [[nodiscard]] const proto::Change& first_change() const { return first_change_; }

  /// Null for a node that is not in the cluster.
  [[nodiscard]] const proto::NodeRecord* record(NodeId node) const;
  [[nodiscard]] proto::Assignment assignment(NodeId node) const;
  /// The authority's, the manager's and the admin's.
  [[nodiscard]] const std::map<std::string, std::int64_t>& expiries() const { return expiries_; }

  /// From now on, a configuration must pass `vet` too.
  void vet_with(std::function<Result<>(const Config&)> vet) { vet_ = std::move(vet); }

  // ---- If one of these fails, all is as it was.

  Result<proto::Change> apply(const proto::ConfigText& request);
  Result<proto::Change> add_node(const proto::NodeRequest& request);
  Result<proto::Change> remove_node(const proto::NodeRequest& request);
  Result<proto::Change> replace_node(const proto::NodeRequest& request);
  /// One node's certificate, or with no name all, as far as they expire before `deadline`.
  Result<proto::Change> renew(const std::string& name, std::int64_t deadline = INT64_MAX);
  Result<proto::Change> lend(Loan loan, const proto::LendRequest& request);

  /// In memory, until the next change or save().
  void note_joined(NodeId node);
  [[nodiscard]] Result<> save() const;

 private:
  /// A change that is being made.
  struct Draft {
    proto::ManagerState state{};
    Plan plan{};
    std::map<NodeId, std::string> new_keys{};
    proto::Change change{};
    bool replaces_a_node = false;
  };

  Registry(std::filesystem::path dir, os::Fd lock)
      : dir_(std::move(dir)), lock_(std::move(lock)), shelf_(dir_) {}

  [[nodiscard]] std::filesystem::path config_file() const { return dir_ / kConfigFile; }
  [[nodiscard]] Result<NodeId> node_named(const std::string& name) const;
  /// The file's own nodes, which may lack ids. Fails if the file has edits that are not in force.
  [[nodiscard]] Result<Config> editable_config() const;

  /// Takes `text` if it has `nodes` nodes, and one with `host` if that is not empty.
  Result<proto::Change> take_edit(const std::string& text, std::size_t nodes,
                                  const std::string& host, std::optional<NodeId> replaced = {});
  Result<Draft> draft(const std::string& text, const std::string& file,
                      std::optional<NodeId> replaced = {});
  Result<> enrol(const NodeConfig& node, bool needs_new_key, Draft& draft);
  Result<proto::Change> commit(Draft draft, bool writes_config);
  /// For a draft whose configuration is the one in force.
  Result<proto::Change> commit_records(Draft draft);

  Result<> open_authority();
  Result<> write_folders(const Draft& draft) const;

  std::filesystem::path dir_;
  os::Fd lock_;
  Shelf shelf_;
  std::optional<Authority> authority_;
  std::map<std::string, std::int64_t> expiries_;
  proto::ManagerState state_;
  Plan plan_;
  std::function<Result<>(const Config&)> vet_;
  std::string problem_;
  proto::Change first_change_;
};

}  // namespace porpoise::networkmgr
