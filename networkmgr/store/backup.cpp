#include "networkmgr/store/backup.hpp"

#include "control/dates.hpp"
#include "control/files.hpp"
#include "control/json.hpp"
#include "control/sha256.hpp"
#include "networkmgr/config/writer.hpp"
#include "networkmgr/store/journal.hpp"
#include "networkmgr/store/registry.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::networkmgr {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t kBackupVersion = 1;
constexpr std::size_t kLargestPart = std::size_t{32} << 20;

// The nodes' keys are on the nodes. In this order, a certificate is never there without its key.
constexpr std::array kKeptFiles{"ca.key",    "ca.pem",    "manager.key", "manager.pem",
                                "admin.key", "admin.pem", kEventsFile};

std::string checksum_of(const proto::Backup& backup) {
  std::string all = backup.state().SerializeAsString();
  for (const char* name : kKeptFiles) {
    all += backup.files().contains(name) ? control::sha256_hex(backup.files().at(name)) : "-";
  }
  return control::sha256_hex(all);
}

proto::Change saying(const std::string& text) {
  proto::Change change;
  change.add_changes(printable(text, PATH_MAX));
  return change;
}

std::string with_successor(const std::string& text, const std::string& host,
                           const proto::NodeRecord& successor) {
  for (const NodeConfig& node : parse_config(text, "").value_or(Config()).nodes) {
    if (node.host == host && host != successor.host()) {
      return with_host(text, node, static_cast<NodeId>(successor.node()), successor.host());
    }
  }
  return text;
}

/// Notes each node that only `these` have.
void note_nodes(const proto::ManagerState& these, const proto::ManagerState& others,
                std::string_view remark, proto::Change& change) {
  for (const proto::NodeRecord& node : these.nodes()) {
    if (std::none_of(others.nodes().begin(), others.nodes().end(),
                     [&](const auto& each) { return each.node() == node.node(); })) {
      change.add_changes(fmt::format("node {} ({}) {}", node.node(), node.host(), remark));
    }
  }
}

bool has_authority(const proto::Backup& backup) {
  return backup.files().contains(control::kAuthorityFile);
}

/// A node that has been replaced since the backup keeps the host and the key that it has now.
void keep_revocations(const proto::ManagerState& present, proto::ManagerState& restored) {
  const auto& revoked = present.revoked_keys();
  for (proto::NodeRecord& node : *restored.mutable_nodes()) {
    const auto same = std::find_if(present.nodes().begin(), present.nodes().end(),
                                   [&](const auto& each) { return each.node() == node.node(); });
    if (same != present.nodes().end() &&
        std::count(revoked.begin(), revoked.end(), node.key()) != 0) {
      const std::string host = node.host();
      node = *same;
      restored.set_configuration(with_successor(restored.configuration(), host, node));
    }
  }
  std::set<std::string> all(revoked.begin(), revoked.end());
  all.insert(restored.revoked_keys().begin(), restored.revoked_keys().end());
  restored.mutable_revoked_keys()->Assign(all.begin(), all.end());
  restored.set_generation(std::max(restored.generation(), present.generation()) + 1);
}

/// Copies each file, and does not read it, since any may be the one that is damaged.
Result<fs::path> set_aside(const fs::path& dir) {
  fs::path aside = dir / "before-restore";
  for (int number = 2; control::exists(aside); ++number) {
    aside = dir / fmt::format("before-restore-{}", number);
  }
  TRY(control::make_directory(aside, control::Secrecy::secret));
  std::vector<fs::path> names(kKeptFiles.begin(), kKeptFiles.end());
  names.insert(names.end(), {kConfigFile, kStateFile, "nodes"});
  for (const fs::path& name : names) {
    std::error_code error;
    if (control::exists(dir / name)) {
      fs::copy(dir / name, aside / name, fs::copy_options::recursive, error);
    }
    if (error) {
      return fail_errno(error.value(), "copy {}", (dir / name).native());
    }
  }
  return aside;
}

Result<> unpack_backup(proto::Backup& backup, const fs::path& dir, proto::Change& change) {
  const auto authority = backup.files().find(control::kAuthorityFile);
  const bool is_same_cluster =
      control::read_file(dir / control::kAuthorityFile, control::kLargestPem).value_or("") ==
      (authority != backup.files().end() ? authority->second : "");
  if (std::error_code ignored; !is_same_cluster) {
    fs::remove_all(dir / "nodes", ignored);
  } else if (proto::ManagerState present;
             control::load_versioned(dir / kStateFile, kStateVersion, present)) {
    keep_revocations(present, *backup.mutable_state());
    note_nodes(present, backup.state(), "is not in the backup; add it again", change);
    note_nodes(backup.state(), present, "had been removed, and is back; remove it again", change);
  }
  for (const std::string name : kKeptFiles) {
    if (backup.files().contains(name)) {
      TRY(control::replace_file(
          dir / name, backup.files().at(name),
          name.ends_with(".key") ? control::Secrecy::secret : control::Secrecy::open));
    }
  }
  TRY(control::replace_file(dir / kStateFile, control::to_json_text(backup.state(), 1)));
  return control::replace_file(dir / kConfigFile, backup.state().configuration());
}

}  // namespace

Result<proto::Change> back_up(const fs::path& dir, const fs::path& file) {
  if (!control::exists(dir / kStateFile)) {
    return fail(Errc::not_found,
                "{} holds no cluster; run this on the network manager's host, or give --config-dir",
                dir.native());
  }
  if (proto::Backup older;
      control::exists(file) &&
      (!control::load_versioned(file, kBackupVersion, older) || older.checksum().empty())) {
    return fail(Errc::id_in_use, "{} exists, and is not an older backup; choose another name",
                file.native());
  }
  proto::Backup backup;
  backup.set_version(kBackupVersion);
  backup.set_made(control::unix_seconds());
  TRY(control::load_versioned(dir / kStateFile, kStateVersion, *backup.mutable_state()));
  for (const char* name : kKeptFiles) {
    if (control::exists(dir / name)) {
      std::string contents = TRY(control::read_file(dir / name, kLargestPart));
      contents.resize(contents.rfind('\n') + 1);  // An event may be half written.
      (*backup.mutable_files())[name] = std::move(contents);
    }
  }
  backup.set_checksum(checksum_of(backup));
  TRY(control::replace_file(file, control::to_json_text(backup, 1), control::Secrecy::secret));
  proto::Change change = saying(fmt::format(
      "{} holds the cluster's {} nodes{}", file.native(), backup.state().nodes_size(),
      has_authority(backup) ? ", its events and its authority's key" : " and its events"));
  if (std::error_code ignored; !fs::is_empty(dir / kPackagesDir, ignored) && !ignored) {
    change.MergeFrom(saying(fmt::format("it holds no accelerator packages; copy {} too",
                                        (dir / kPackagesDir).native())));
  }
  return change;
}

Result<proto::Change> restore(const fs::path& file, const fs::path& dir, bool force) {
  proto::Backup backup;
  TRY(control::load_versioned(file, kBackupVersion, backup));
  if (backup.checksum() != checksum_of(backup)) {
    return fail(Errc::invalid_argument, "{} is damaged, or is not a backup", file.native());
  }
  if (!has_authority(backup) && dir == control::kSystemConfigDir) {
    return fail(Errc::invalid_argument,
                "{} is of a `porpoise local up` cluster, which has no place in {}; give another "
                "--config-dir",
                file.native(), dir.native());
  }
  TRY(control::make_directory(dir));
  os::Fd lock = TRY(lock_directory(dir));
  proto::Change change =
      saying(fmt::format("{} is as it was on {}, with {} nodes", dir.native(),
                         control::date_text(backup.made()), backup.state().nodes_size()));
  if (control::exists(dir / kConfigFile) || control::exists(dir / kStateFile) ||
      control::exists(dir / "ca.key")) {
    if (!force) {
      return fail(Errc::id_in_use, "{} holds a cluster; give --force to replace it", dir.native());
    }
    change.MergeFrom(saying("what it held is kept in " + TRY(set_aside(dir)).native()));
  }
  TRY(unpack_backup(backup, dir, change));
  lock.reset();
  change.MergeFrom(TRY(Registry::open(dir)).first_change());
  return change;
}

}  // namespace porpoise::networkmgr
