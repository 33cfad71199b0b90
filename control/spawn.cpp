#include "control/spawn.hpp"

#include <fcntl.h>

#include "control/process.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::control {

Result<pid_t> spawn_detached(std::vector<std::string> words, const std::filesystem::path& log,
                             int input, std::vector<std::string> environment) {
  os::Fd file;
  if (!log.empty()) {
    file.reset(::open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0644));
    if (!file) {
      return fail_errno(errno, "write {}", log.native());
    }
  }
  const int output = file ? file.get() : STDERR_FILENO;
  return launch({.words = std::move(words),
                 .environment = std::move(environment),
                 .folder = "/",
                 .input = input,
                 .output = output,
                 .errors = output});
}

}  // namespace porpoise::control
