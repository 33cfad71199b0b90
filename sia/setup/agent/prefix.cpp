#include "sia/setup/agent/prefix.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <thread>

#include "control/files.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::sia {
namespace {

constexpr const char* kRecordFile = "installed.json";
constexpr std::chrono::seconds kLockPatience{120};
constexpr std::uint64_t kSpareBytes = std::uint64_t{1} << 20;

Words files_under(const fs::path& folder, const fs::path& base) {
  Words files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink() || !entry.is_directory()) {
      files.push_back(entry.path().lexically_relative(base));
    }
  }
  std::sort(files.begin(), files.end());
  return files;
}

/// A file by a link, and a folder by an empty one with its owner and mode.
bool duplicate(const fs::path& from, const fs::path& to) {
  struct stat status {};
  if (::lstat(from.c_str(), &status) != 0) {
    return false;
  }
  if (!S_ISDIR(status.st_mode)) {
    return ::link(from.c_str(), to.c_str()) == 0;
  }
  return (::mkdir(to.c_str(), 0700) == 0 || errno == EEXIST) &&
         ::chown(to.c_str(), status.st_uid, status.st_gid) == 0 &&
         ::chmod(to.c_str(), status.st_mode & ALLPERMS) == 0;
}

/// Either may be absent. Doing it again undoes it.
Result<> exchange(const fs::path& one, const fs::path& other) {
  const auto moves = [](const fs::path& from, const fs::path& to, unsigned flags = 0) {
    return ::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags) == 0;
  };
  // NFS cannot exchange.
  const fs::path aside = fs::path(one) += ".aside";
  const bool is_done = !is_there(one)     ? moves(other, one)
                       : !is_there(other) ? moves(one, other)
                                          : moves(one, other, RENAME_EXCHANGE) ||
                                                (errno == EINVAL && moves(other, aside) &&
                                                 moves(one, other) && moves(aside, one));
  return is_done ? Result<>() : fail_errno(errno, "replace {}", other.native());
}

}  // namespace

Result<> Prefix::lock() {
  const fs::path file = own_folder() / "lock";
  const auto deadline = std::chrono::steady_clock::now() + kLockPatience;
  for (bool has_told = false; !lock_ && is_ours();) {
    os::Fd fd(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    struct flock whole {};
    whole.l_type = F_WRLCK;
    if (!fd) {
      return errno == ENOENT ? Result<>() : fail_errno(errno, "change {}", path_.native());
    }
    if (::fcntl(fd.get(), F_SETLK, &whole) == 0) {
      // Its last holder may have uninstalled.
      std::error_code ignored;
      lock_ = fs::equivalent(file, fd.proc_path(), ignored) ? std::move(fd) : os::Fd();
      continue;
    }
    ::fcntl(fd.get(), F_GETLK, &whole);
    if (std::chrono::steady_clock::now() > deadline) {
      return fail(Errc::id_in_use,
                  "another installer is at work in {}; wait for it, or end it with `kill {}`, upon "
                  "which it undoes its work",
                  path_.native(), whole.l_pid);
    }
    if (!std::exchange(has_told, true)) {
      tell_progress("waiting for another installer");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return {};
}

Result<Record> Prefix::read_record() const {
  Words names = names_in(path_);
  std::erase(names, "lost+found");
  if (!is_ours() && (!names.empty() || (is_there(path_) && !fs::is_directory(path_)))) {
    return fail(Errc::id_in_use,
                "{} holds files that this installer did not put there, perhaps another SISCI's; "
                "move them away, or choose another --prefix",
                path_.native());
  }
  const fs::path file = own_folder() / kRecordFile;
  if (!is_there(file)) {
    return Record();
  }
  try {
    const Json json = Json::parse(contents_of(file));
    if (json.at("version") != kRecordVersion) {
      return fail(Errc::version_mismatch,
                  "{} has version {}, and this installer reads version {}; use a newer archive",
                  file.native(), json.at("version").get<int>(), kRecordVersion);
    }
    return json.get<Record>();
  } catch (const Json::exception&) {
    return fail(Errc::invalid_argument,
                "{} is damaged; put back a copy, or take one from a host of the same kind",
                file.native());
  }
}

Result<> Prefix::write_record(const Record& record) const {
  return control::replace_file(own_folder() / kRecordFile, Json(record).dump(1) + "\n");
}

Result<> Prefix::claim(Record& record) {
  if (is_ours()) {
    return lock_
               ? Result<>()
               : fail(Errc::id_in_use,
                      "another installer has begun in {}; wait for it, or if the hosts share that "
                      "folder, give a --prefix on each one's own disk",
                      path_.native());
  }
  add_new(record.folders, missing_folders_above(own_folder()));
  TRY(control::make_directory(own_folder()));
  TRY(lock());
  return write_record(record);
}

Result<Words> Prefix::stage(const Bundle& bundle) const {
  clear_stage();
  TRY(need_space(path_, bundle.unpacked_bytes + kSpareBytes, "Porpoise"));
  TRY(unpack(bundle.archive, stage_folder()));
  for (const char* program : {"porpoise", "dis_ipd", "dis_nodemgr", "dis_networkmgr"}) {
    TRY(perform(fmt::format("run the new {}", program),
                {.words = {stage_folder() / "bin" / program, "--version"}}));
  }
  if (::syncfs(lock_.get()) != 0) {
    return fail_errno(errno, "write {} to its disk", path_.native());
  }
  return files_under(stage_folder(), stage_folder());
}

Result<> Prefix::carry_over(const std::string& top, const Words& own_files) const {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path_ / top)) {
    const std::string name = entry.path().lexically_relative(path_);
    const bool is_own = std::any_of(own_files.begin(), own_files.end(), [&](const auto& file) {
      return file == name || file.starts_with(name + "/");
    });
    if (is_own) {
      continue;
    }
    TRY(control::make_directory((stage_folder() / name).parent_path()));
    if (!duplicate(entry.path(), stage_folder() / name)) {
      return fail_errno(errno, "keep {}, which is not Porpoise's", entry.path().native());
    }
  }
  return {};
}

Result<> Prefix::swap_in(const Words& own_files, Undo& undo) const {
  // The programs come last, so that none is ever there without its libraries.
  Words tops = names_in(stage_folder());
  std::reverse(tops.begin(), tops.end());
  for (const std::string& top : tops) {
    if (is_there(path_ / top)) {
      TRY(carry_over(top, own_files));
    }
  }
  for (const std::string& top : tops) {
    const auto swap = [staged = stage_folder() / top, live = path_ / top] {
      return exchange(staged, live);
    };
    TRY(swap());
    undo.add(swap);
  }
  return {};
}

void Prefix::clear_stage() const {
  std::error_code ignored;
  fs::remove_all(stage_folder(), ignored);
}

void Prefix::vacate(const Record& record) {
  std::error_code ignored;
  for (const fs::path file : record.files) {
    fs::remove(path_ / file, ignored);
    for (fs::path up = file.parent_path(); !up.empty(); up = up.parent_path()) {
      ::rmdir((path_ / up).c_str());
    }
  }
  fs::remove_all(own_folder(), ignored);
  lock_.reset();
  remove_folders(record.folders);
}

Words missing_folders_above(const fs::path& path) {
  Words folders;
  for (fs::path up = path.parent_path(); !is_there(up); up = up.parent_path()) {
    folders.insert(folders.begin(), up);
  }
  return folders;
}

void remove_folders(const Words& parents_first) {
  std::for_each(parents_first.rbegin(), parents_first.rend(),
                [](const std::string& folder) { ::rmdir(folder.c_str()); });
}

}  // namespace porpoise::sia
