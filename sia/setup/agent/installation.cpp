#include "sia/setup/agent/installation.hpp"

#include "control/pci/modules.hpp"
#include "control/systemd.hpp"
#include "sia/setup/agent/cluster_files.hpp"
#include "sia/setup/agent/prerequisites.hpp"
#include "sia/setup/agent/system_files.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::sia {
namespace {

fs::path prefix_in_use() {
  std::error_code ignored;
  return fs::read_symlink(kPrefixLink, ignored);
}

fs::path prefix_for(const Survey& request) {
  if (!request.prefix.empty()) {
    return request.prefix;
  }
  return request.is_system && !prefix_in_use().empty() ? prefix_in_use() : kDefaultPrefix;
}

Words paths_of(const std::vector<SystemFile>& files) {
  Words paths;
  for (const SystemFile& file : files) {
    paths.push_back(file.path);
  }
  return paths;
}

std::vector<Service> units_of(const Record& record, const fs::path& prefix) {
  std::vector<Service> units;
  if (record.is_node) {
    units = {{"dis_ipd", prefix}, {"dis_nodemgr", prefix}, {"dis_sisci", prefix}};
  }
  if (record.is_frontend) {
    units.emplace_back("dis_networkmgr", prefix);
  }
  return units;
}

}  // namespace

Installation::Installation(const Survey& request)
    : request_(request),
      prefix_(prefix_for(request)),
      dkms_(request.sources),
      driver_loader_("dis_sisci", prefix_.path()),
      node_manager_("dis_nodemgr", prefix_.path()),
      ip_daemon_("dis_ipd", prefix_.path()),
      network_manager_("dis_networkmgr", prefix_.path()) {}

Result<> Installation::check_place() {
  TRY(prefix_.lock());
  record_ = committed_ = TRY(prefix_.read_record());
  if (!record_.is_system && !record_.release.empty()) {
    request_.is_system = false;
  }
  if (record_.is_system && !request_.is_system) {
    return fail(Errc::invalid_state,
                "the installation in {} has services; be root, and leave out "
                "--files-only",
                prefix_.path().native());
  }
  const fs::path other = prefix_in_use();
  if (request_.is_system && !other.empty() && other != prefix_.path() && Prefix(other).is_ours()) {
    return fail(Errc::id_in_use,
                "Porpoise is installed in {}; leave out --prefix, or --uninstall that first",
                other.native());
  }
  return request_.is_system ? check_system(prefix_.path(), record_) : Result<>();
}

void Installation::examine(Facts& facts) {
  const Result<> usable = check_place();
  facts.obstacle = usable ? "" : usable.error().message();
  facts.prefix = prefix_.path();
  facts.is_system = request_.is_system;
  facts.has_record = prefix_.is_ours();
  facts.installed = record_;
  facts.is_current =
      record_.is_complete && record_.sources == request_.sources &&
      std::all_of(record_.files.begin(), record_.files.end(),
                  [&](const std::string& file) { return is_there(prefix_.path() / file); });
  for (const std::string& kernel : facts.kernels) {
    if (dkms_.serves(kernel) && record_.is_complete) {
      facts.served_kernels.push_back(kernel);
    }
  }
  if (request_.is_system) {
    facts.membership = read_membership();
  }
}

Result<> Installation::stage(const Bundle& bundle) {
  Words packages = bundle.packages;
  if (request_.is_system) {
    add_new(packages, packages_for("run"));
  }
  // For anybody but root, the libraries are there if the programs run.
  if (::geteuid() == 0) {
    add_new(record_.packages, TRY(provide(packages)));
  }
  tell_progress("unpacking");
  const bool is_first = !prefix_.is_ours();
  const Result<> claimed = prefix_.claim(record_);
  if (is_first) {
    undo_.add_infallible([this] { prefix_.vacate({.folders = record_.folders}); });
  }
  TRY(claimed);
  undo_.add_infallible([this] { prefix_.clear_stage(); });
  auto files = prefix_.stage(bundle);
  if (!files) {
    TRY(provide(packages));
  }
  staged_files_ = TRY(std::move(files));
  return {};
}

Result<> Installation::note_intent(const Activate& request) {
  undo_.add([this, before = record_] { return prefix_.write_record(before); });
  record_.is_complete = false;
  record_.is_system = request_.is_system;
  record_.is_node |= request.as_node && request_.is_system;
  record_.is_frontend |= request.as_frontend && request_.is_system;
  record_.has_modules |= !request.modules.empty();
  record_.has_virtual_ntb |= request.with_virtual_ntb;
  record_.is_for_group = request.access.empty() ? record_.is_for_group : request.access == "group";
  for (const std::string& file : staged_files_) {
    if (is_there(prefix_.path() / file) && !has(record_.files, file)) {
      return fail(Errc::id_in_use, "{} is not Porpoise's, but would be replaced; move it away",
                  (prefix_.path() / file).native());
    }
  }
  add_new(record_.files, staged_files_);
  if (request_.is_system) {
    for (const SystemFile& file : system_files(prefix_.path(), record_)) {
      add_new(record_.outside, {file.path});
      add_new(record_.folders, missing_folders_above(file.path));
    }
  }
  return prefix_.write_record(record_);
}

Result<> Installation::activate(const Activate& request) {
  is_active_ = true;
  TRY(note_intent(request));
  // These run late in an undo, once the old files are back.
  for (const Service* service : {&ip_daemon_, &node_manager_, &network_manager_}) {
    if (request_.is_system && service->is_running()) {
      undo_.add([service] { return service->start(); });
    }
  }
  if (request_.is_system) {
    undo_.add(announce_system_files);
  }
  if (!staged_files_.empty()) {
    tell_progress(
        fmt::format("installing release {} in {}", this_release(), prefix_.path().native()));
    TRY(prefix_.swap_in(record_.files, undo_));
  }
  if (!request_.is_system) {
    return {};
  }
  TRY(put_system_files());
  if (!request.new_cluster.empty()) {
    TRY(create_cluster(prefix_.porpoise(), request.new_cluster, undo_));
  }
  if (!request.node_files.empty()) {
    TRY(put_node_files(request.node_files, undo_));
  }
  TRY(put_modules(request));
  return start_services(request);
}

Result<> Installation::put_system_files() {
  TRY(provide_runtime_dir(record_.is_for_group, undo_));
  for (const SystemFile& file : system_files(prefix_.path(), record_)) {
    TRY(put_file(file, undo_));
  }
  // An upgrade leaves a unit as the admin has set it.
  const bool was_installed = !committed_.release.empty();
  const Record gained{
      .is_node = record_.is_node && !(was_installed && committed_.is_node),
      .is_frontend = record_.is_frontend && !(was_installed && committed_.is_frontend)};
  for (const Service& unit : units_of(gained, prefix_.path())) {
    undo_.add([unit] { return unit.set_enabled(false); });
    TRY(unit.set_enabled(true));
  }
  return announce_system_files();
}

Result<> Installation::put_modules(const Activate& request) {
  if (request.modules.empty()) {
    return {};
  }
  add_new(record_.packages, TRY(provide(packages_for("modules"))));
  const bool was_loaded = pci::is_loaded(pci::kClientDriver);
  undo_.add([old = committed_, was_loaded] {
    if (!old.has_modules) {
      Dkms::remove_all();
    }
    return old.has_modules && was_loaded ? load_new_driver(old.has_virtual_ntb, "") : Result<>();
  });
  for (const ModuleBundle& bundle : request.modules) {
    TRY(dkms_.install(bundle, undo_));
  }
  if (driver_is_stale()) {
    TRY(ip_daemon_.stop());
    TRY(node_manager_.stop());
  }
  tell_progress("loading the modules");
  return load_new_driver(record_.has_virtual_ntb, request.modules.front().certificate);
}

Result<> Installation::start_service(const Service& service, bool restarts) {
  if (restarts) {
    TRY(service.stop());
  }
  if (!service.is_running()) {
    undo_.add([&service] { return service.stop(); });
    TRY(service.start());
  }
  return {};
}

Result<> Installation::start_services(const Activate& request) {
  const Membership membership = read_membership();
  const bool is_new_release = !staged_files_.empty();
  if (committed_.release.empty()) {
    undo_.add_infallible([node = membership.node, is_frontend = record_.is_frontend] {
      remove_runtime_files(node, is_frontend);
    });
  }
  if (record_.is_frontend && membership.has_cluster) {
    TRY(start_service(network_manager_, is_new_release));
  }
  if (record_.is_node && control::systemd_runs()) {
    const Result<> loaded = start_service(driver_loader_, false);
    if (record_.has_modules) {
      TRY(loaded);
    } else if (!loaded) {
      tell_note(
          "dis_sisci finds no modules for the NTB card; install them, or the node stays down");
    }
  }
  if (record_.is_node && membership.node != 0) {
    TRY(start_service(node_manager_, is_new_release || !request.node_files.empty()));
    TRY(start_service(ip_daemon_, is_new_release || !request.node_files.empty()));
  }
  return {};
}

Result<Record> Installation::commit() {
  Record next = record_;
  next.release = this_release();
  next.sources = request_.sources;
  next.is_complete = true;
  next.files = staged_files_.empty() ? next.files : staged_files_;
  next.outside = request_.is_system ? paths_of(system_files(prefix_.path(), next)) : Words();
  TRY(prefix_.write_record(next));
  undo_.forget();
  is_active_ = false;
  staged_files_.clear();
  prefix_.clear_stage();
  for (const std::string& path : record_.outside) {
    if (!has(next.outside, path)) {
      remove_system_file(path, prefix_.path());
    }
  }
  if (next.has_modules && dkms_.serves(running_kernel())) {
    dkms_.remove_other_versions();
  }
  if (next.has_modules && !has_headers(running_kernel())) {
    tell_note(
        "with no kernel headers, DKMS cannot build for a later kernel; after installing one, run "
        "--upgrade before you boot it");
  }
  return record_ = committed_ = next;
}

void Installation::go_back() {
  undo_.run();
  if (std::exchange(is_active_, false)) {
    tell_progress(committed_.release.empty()
                      ? "undone: Porpoise is not installed"
                      : fmt::format("undone: release {} is as it was", committed_.release));
  }
}

Result<> Installation::remove_from_system() {
  tell_progress("stopping the services");
  for (const Service& unit : units_of(record_, prefix_.path())) {
    TRY(unit.stop());
    std::ignore = unit.set_enabled(false);  // An earlier try may have removed its file.
  }
  if (record_.has_modules) {
    tell_progress("removing the modules");
    Dkms::remove_all();
  }
  remove_drop_ins();
  remove_runtime_files(read_membership().node, record_.is_frontend);
  for (const std::string& path : record_.outside) {
    if (path != kPrefixLink) {
      remove_system_file(path, prefix_.path());
    }
  }
  return announce_system_files();
}

void Installation::purge() const {
  tell_progress("removing the configuration, the keys and the logs");
  for (const fs::path& path :
       {control::config_dir(), node_manager_.log_file(), ip_daemon_.log_file(),
        network_manager_.log_file(), fs::path(kSignerFile)}) {
    fs::remove_all(path);
  }
  succeeds({"groupdel", control::kGroup});
}

Result<> Installation::uninstall(bool purges) {
  if (prefix_.is_ours()) {
    record_.is_complete = false;
    std::ignore = prefix_.write_record(record_);  // A full disk must not prevent this.
    if (record_.is_system) {
      TRY(remove_from_system());
    }
    tell_progress(fmt::format("removing {}", prefix_.path().native()));
    prefix_.vacate(record_);
    // Last, since a run that has to finish this one finds the prefix by it.
    if (record_.is_system) {
      remove_system_file(kPrefixLink, prefix_.path());
      remove_folders(record_.folders);
    }
    if (!names_in(prefix_.path()).empty()) {
      tell_note(
          fmt::format("{} stays, with files that are not Porpoise's", prefix_.path().native()));
    }
    if (!record_.packages.empty()) {
      tell_note("these packages were installed for Porpoise, and stay: " +
                join(record_.packages, " "));
    }
  }
  if (purges && request_.is_system) {
    purge();
  }
  return {};
}

}  // namespace porpoise::sia
