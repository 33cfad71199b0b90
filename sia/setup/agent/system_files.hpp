// What an installation puts outside its prefix: units, rules, links, a group and a directory.
#pragma once

#include "sia/setup/agent/workshop.hpp"

namespace porpoise::sia {

/// A link to the prefix, by which later runs find it.
constexpr const char* kPrefixLink = "/var/lib/porpoise/prefix";
constexpr const char* kRuntimeDir = "/run/porpoise";

struct SystemFile {
  fs::path path{};
  std::string text{};
  fs::path target{};  ///< For a link.
};

/// For that record's roles and files. Links whose places are another's are left out.
std::vector<SystemFile> system_files(const fs::path& prefix, const Record& record);

/// Fails if the prefix cannot be written in those files, or if another Porpoise or SISCI has units.
Result<> check_system(const fs::path& prefix, const Record& record);

Result<> put_file(const SystemFile& file, Undo& undo);

/// Unless it was a link of ours, and the admin has put something else there.
void remove_system_file(const fs::path& path, const fs::path& prefix);

/// Makes the loader, systemd and udev read their files again.
Result<> announce_system_files();

/// The group, and the runtime directory that it owns.
Result<> provide_runtime_dir(bool is_for_group, Undo& undo);

/// The directory goes too, unless containers on this host still use it.
void remove_runtime_files(unsigned node, bool is_frontend);

/// Those of `porpoise sockets enable`, which would name a library that is gone.
void remove_drop_ins();

}  // namespace porpoise::sia
