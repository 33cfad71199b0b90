#include "supersockets/preload/settings.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>

#include <cstdlib>

#include "sisci/os/text.hpp"
#include "supersockets/wire.hpp"

namespace porpoise::sockets {
namespace {

constinit const Settings* loaded_settings = nullptr;

std::string variable(const char* name) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

void complain(const char* name, const std::string& expected) {
  const std::string line =
      std::string("libsupersockets: ignoring ") + name + ", which must be " + expected + "\n";
  std::ignore = ::write(STDERR_FILENO, line.data(), line.size());
}

std::optional<unsigned> number_variable(const char* name, unsigned highest, const char* unit) {
  const std::string text = variable(name);
  const auto value = number_in<unsigned>(text);
  if (text.empty() || (value && *value <= highest)) {
    return value;
  }
  complain(name, "from 0 to " + std::to_string(highest) + " " + unit);
  return std::nullopt;
}

bool is_owned_by_us(const std::string& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 && status.st_uid == ::geteuid();
}

std::string broker_file(std::string_view node) {
  return std::string("node-").append(node).append(".").append(kBrokerExtension);
}

/// Zero if there is none. It avoids opendir(), which calls malloc().
unsigned lowest_node_in(const std::string& directory) {
  const os::Fd fd(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  std::string entries(4096, '\0');
  unsigned lowest = 0;
  for (ssize_t size = 0; (size = ::getdents64(fd.get(), entries.data(), entries.size())) > 0;) {
    for (const char* at = entries.data(); at < entries.data() + size;) {
      const std::string_view name = at + offsetof(dirent64, d_name);
      const std::size_t first = name.find('-') + 1;
      const std::string_view digits = name.substr(first, name.find('.') - first);
      const unsigned node =
          name == broker_file(digits) ? number_in<unsigned>(digits).value_or(0) : 0;
      lowest = node != 0 && (lowest == 0 || node < lowest) ? node : lowest;
      at += reinterpret_cast<const dirent64*>(at)->d_reclen;
    }
  }
  return lowest;
}

}  // namespace

Settings Settings::from_environment() {
  Settings found;
  const std::string promote = variable("SSOCKS_PROMOTE");
  found.eager = ::strcasecmp(promote.c_str(), "eager") == 0;
  if (!found.eager && !promote.empty() && ::strcasecmp(promote.c_str(), "busy") != 0) {
    complain("SSOCKS_PROMOTE", "busy or eager");
  }
  if (const auto wait = number_variable("SSOCKS_EAGER_WAIT", 60'000, "milliseconds")) {
    found.eager_wait = std::chrono::milliseconds(*wait);
  }
  if (const auto spin = number_variable("SSOCKS_RX_POLL_TIME", 1'000'000, "microseconds")) {
    found.spin = std::chrono::microseconds(*spin);
  }
  found.rules = variable("SSOCKS_RULES");
  if (found.rules.size() > kMaxRulesBytes) {
    complain("SSOCKS_RULES", "at most 1024 bytes long; all connections stay on TCP");
    found.rules = "deny *";
  }
  found.runtime_dir = variable("PORPOISE_RUNTIME_DIR");
  found.session_dir = variable("XDG_RUNTIME_DIR");
  found.node = variable("PORPOISE_NODE");
  return found;
}

// The same choices as local::find_runtime_dir() and local::choose_node(), which need malloc().
std::string Settings::broker_path() const {
  std::string directory = runtime_dir;
  if (directory.empty()) {
    const std::string own = is_owned_by_us(session_dir)
                                ? session_dir + "/porpoise"
                                : "/tmp/porpoise-" + std::to_string(::geteuid());
    const bool has_own = ::geteuid() != 0 && is_owned_by_us(own) && lowest_node_in(own) != 0;
    directory = has_own ? own : "/run/porpoise";
  }
  const unsigned id =
      node.empty() ? lowest_node_in(directory) : number_in<unsigned>(node).value_or(0);
  return id != 0 ? directory + "/" + broker_file(std::to_string(id)) : "";
}

const Settings& settings() noexcept { return *loaded_settings; }

void load_settings() { loaded_settings = new Settings(Settings::from_environment()); }

}  // namespace porpoise::sockets
