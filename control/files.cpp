#include "control/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>

#include "sisci/os/failure.hpp"

namespace porpoise::control {
namespace {

namespace fs = std::filesystem;

Result<> write_draft(const fs::path& draft, std::string_view contents, mode_t mode) {
  ::unlink(draft.c_str());
  const os::Fd fd(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!fd || ::fchmod(fd.get(), mode) != 0) {
    return fail_errno(errno, "create a file in {}", draft.parent_path().native());
  }
  return write_all(fd.get(), contents, draft);
}

mode_t mode_for(const fs::path& file, Secrecy secrecy) {
  if (secrecy == Secrecy::secret) {
    return 0600;
  }
  struct stat status {};
  return ::stat(file.c_str(), &status) == 0 ? status.st_mode & 0777 : 0644;
}

}  // namespace

fs::path config_dir() {
  const char* const chosen = ::secure_getenv(kConfigDirVariable);
  return chosen != nullptr && *chosen != 0 ? chosen : kSystemConfigDir;
}

Result<std::string> read_file(const fs::path& file, std::size_t limit) {
  const os::Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd && errno == ENOENT) {
    return fail(Errc::not_found, "there is no file {}", file.native());
  }
  std::string contents;
  std::array<char, 16384> piece{};
  while (contents.size() <= limit) {
    const ssize_t size = fd ? ::read(fd.get(), piece.data(), piece.size()) : -1;
    if (size == 0) {
      return contents;
    }
    if (size < 0) {
      return fail_errno(errno, "read {}", file.native());
    }
    contents.append(piece.data(), static_cast<std::size_t>(size));
  }
  return fail(Errc::limit_reached, "{} is larger than the limit of {}", file.native(),
              size_text(limit));
}

Result<> flush_to_disk(const fs::path& path) {
  const os::Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd || ::fsync(fd.get()) != 0) {
    return fail_errno(errno, "write {} to its disk", path.native());
  }
  return {};
}

Result<> write_all(int fd, std::string_view contents, const fs::path& name) {
  while (!contents.empty()) {
    const ssize_t size = ::write(fd, contents.data(), contents.size());
    if (size < 0) {
      return fail_errno(errno, "write {}", name.native());
    }
    contents.remove_prefix(static_cast<std::size_t>(size));
  }
  return {};
}

Result<> replace_file(const fs::path& file, std::string_view contents, Secrecy secrecy,
                      Durability survives) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(file, error), error);
  if (error) {
    return fail_errno(error.value(), "write {}", file.native());
  }
  if (control::exists(target) && !fs::is_regular_file(target, error)) {
    return fail(Errc::invalid_argument, "{} is not an ordinary file", file.native());
  }
  const fs::path draft = target.parent_path() / ("." + target.filename().native() + ".new");
  const bool is_durable = survives == Durability::power_loss;
  Result<> outcome = write_draft(draft, contents, mode_for(target, secrecy));
  if (outcome && is_durable) {
    outcome = flush_to_disk(draft);
  }
  if (outcome && ::rename(draft.c_str(), target.c_str()) != 0) {
    outcome = fail_errno(errno, "replace {}", file.native());
  }
  if (!outcome) {
    ::unlink(draft.c_str());
    return outcome;
  }
  return is_durable ? flush_to_disk(target.parent_path()) : Result<>();
}

Result<> make_directory(const fs::path& dir, Secrecy secrecy) {
  std::error_code error;
  if (fs::create_directories(dir, error) && secrecy == Secrecy::secret) {
    fs::permissions(dir, fs::perms::owner_all, error);
  }
  return error ? fail_errno(error.value(), "create {}", dir.native()) : Result<>();
}

bool exists(const fs::path& file) { return ::access(file.c_str(), F_OK) == 0; }

}  // namespace porpoise::control
