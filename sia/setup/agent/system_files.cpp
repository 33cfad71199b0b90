#include "sia/setup/agent/system_files.hpp"

#include <sys/stat.h>

#include "control/systemd.hpp"
#include "sia/setup/agent/prefix.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"
#include "texts.h"

namespace porpoise::sia {
namespace {

SystemFile unit_file(const char* name, const char* model, const fs::path& prefix) {
  const std::string bin = replace_all(prefix / "bin", "%", "%%");
  return {fs::path(control::kUnitDir) / name, replace_all(model, "@bin@", bin)};
}

/// So that commands, manual pages and completion are found with no change to anybody's paths.
void add_links(const fs::path& prefix, const Record& record, std::vector<SystemFile>& files) {
  for (const std::string& file : record.files) {
    const fs::path link = fs::path("/usr/local") / file;
    std::error_code ignored;
    if ((file.starts_with("bin/") || file.starts_with("share/man/") ||
         file.starts_with("share/bash-completion/")) &&
        (!is_there(link) || fs::read_symlink(link, ignored) == prefix / file)) {
      files.push_back({.path = link, .target = prefix / file});
    }
  }
}

Result<> write_system_file(const SystemFile& file) {
  TRY(control::make_directory(file.path.parent_path()));
  if (file.target.empty()) {
    return control::replace_file(file.path, file.text);
  }
  ::unlink(file.path.c_str());
  if (::symlink(file.target.c_str(), file.path.c_str()) != 0) {
    return fail_errno(errno, "make the link {}", file.path.native());
  }
  return {};
}

}  // namespace

std::vector<SystemFile> system_files(const fs::path& prefix, const Record& record) {
  std::vector<SystemFile> files{
      {.path = kPrefixLink, .target = prefix},
      {"/etc/ld.so.conf.d/porpoise.conf", (prefix / "lib").native() + "\n"},
      {"/etc/tmpfiles.d/porpoise.conf",
       replace_all(texts::kTmpfiles, "@mode@", record.is_for_group ? "0750" : "0755")}};
  if (record.is_frontend) {
    files.push_back(unit_file("dis_networkmgr.service", texts::kNetworkmgrUnit, prefix));
  }
  if (record.is_node) {
    files.push_back(unit_file("dis_sisci.service", texts::kSisciUnit, prefix));
    files.push_back(unit_file("dis_nodemgr.service", texts::kNodemgrUnit, prefix));
    files.push_back(unit_file("dis_ipd.service", texts::kIpdUnit, prefix));
    files.push_back({"/etc/udev/rules.d/60-porpoise.rules", texts::kUdevRules});
  }
  if (record.has_virtual_ntb) {
    files.push_back({"/etc/modules-load.d/porpoise-virtual-ntb.conf", "ntb_hw_ivshmem\n"});
  }
  add_links(prefix, record, files);
  return files;
}

Result<> check_system(const fs::path& prefix, const Record& record) {
  if (const std::size_t at = prefix.native().find_first_of("\"'\\:#="); at != std::string::npos) {
    return fail(Errc::invalid_argument,
                "systemd and the loader cannot use a path with a {} in it; choose another --prefix",
                prefix.native()[at]);
  }
  for (const fs::path dir : control::kAllUnitDirs) {
    for (const char* name : {"dis_sisci.service", "dis_nodemgr.service", "dis_ipd.service",
                             "dis_networkmgr.service"}) {
      if (is_there(dir / name) && !has(record.outside, (dir / name).native())) {
        return fail(Errc::id_in_use,
                    "{} is not this installer's: it belongs to Porpoise's packages, or to another "
                    "SISCI; remove that first",
                    (dir / name).native());
      }
    }
  }
  return {};
}

Result<> put_file(const SystemFile& file, Undo& undo) {
  std::error_code ignored;
  const fs::path old_target = fs::read_symlink(file.path, ignored);
  if (old_target == "/dev/null") {
    return {};  // The admin has masked it.
  }
  const SystemFile old{file.path, old_target.empty() ? contents_of(file.path) : "", old_target};
  if (!is_there(file.path)) {
    undo.add_infallible([path = file.path, folders = missing_folders_above(file.path)] {
      ::unlink(path.c_str());
      remove_folders(folders);
    });
  } else if (old.text != file.text || old.target != file.target) {
    undo.add([old] { return write_system_file(old); });
  } else {
    return {};
  }
  return write_system_file(file);
}

void remove_system_file(const fs::path& path, const fs::path& prefix) {
  std::error_code ignored;
  if (!path.native().starts_with("/usr/local/") ||
      fs::read_symlink(path, ignored).native().starts_with(prefix.native())) {
    ::unlink(path.c_str());
  }
}

Result<> announce_system_files() {
  TRY(perform("update the loader's cache", {.words = {"ldconfig"}}));
  if (control::systemd_runs()) {
    TRY(perform("reload systemd", {.words = {"systemctl", "daemon-reload"}}));
    succeeds({"udevadm", "control", "--reload"});
  }
  return {};
}

Result<> provide_runtime_dir(bool is_for_group, Undo& undo) {
  if (!succeeds({"getent", "group", control::kGroup})) {
    TRY(perform("add the group porpoise", {.words = {"groupadd", "--system", control::kGroup}}));
    undo.add_infallible([] { succeeds({"groupdel", control::kGroup}); });
  }
  struct stat old {};
  const bool was_there = ::stat(kRuntimeDir, &old) == 0;
  undo.add_infallible([was_there, old] {
    std::ignore =
        was_there ? ::chmod(kRuntimeDir, old.st_mode) | ::chown(kRuntimeDir, old.st_uid, old.st_gid)
                  : ::rmdir(kRuntimeDir);
  });
  TRY(perform(fmt::format("make {}", kRuntimeDir),
              {.words = {"install", "-d", "-m", is_for_group ? "0750" : "0755", "-g",
                         control::kGroup, kRuntimeDir}}));
  return {};
}

void remove_runtime_files(unsigned node, bool is_frontend) {
  const fs::path peers = fs::path(kRuntimeDir) / local::kPeersDir;
  const std::string stem = local::node_file(static_cast<NodeId>(node), "");
  for (const fs::path& dir : {fs::path(kRuntimeDir), peers}) {
    for (const std::string& name : names_in(dir)) {
      if (name.starts_with(stem) || (is_frontend && name == control::kManagerSocket)) {
        ::unlink((dir / name).c_str());
      }
    }
  }
  if (!local::list_nodes(kRuntimeDir) && !is_there(peers / control::kManagerSocket)) {
    local::remove_cluster_files(kRuntimeDir);
    ::rmdir(kRuntimeDir);
  }
}

void remove_drop_ins() {
  for (const std::string& name : names_in(control::kUnitDir)) {
    const fs::path folder = fs::path(control::kUnitDir) / name;
    if (::unlink((folder / control::kSocketsDropIn).c_str()) == 0) {
      ::rmdir(folder.c_str());
      tell_note(fmt::format("{} is no longer accelerated", folder.stem().native()));
    }
  }
}

}  // namespace porpoise::sia
