#include "networkmgr/cli/service_drop_in.hpp"

#include <grp.h>

#include <algorithm>

#include "control/systemd.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::cli {
namespace {

// Those that a program which only uses TCP might do without.
constexpr const char* kLibrarysCalls =
    "connect epoll_create1 epoll_ctl eventfd2 fallocate fcntl getdents64 getpeername getsockname "
    "getsockopt gettid ioctl madvise membarrier memfd_create ppoll prlimit64 recvmsg "
    "rt_sigprocmask rt_tgsigqueueinfo sched_yield sendmsg socket";

std::string property(const UnitProperties& unit, const char* name) {
  const auto found = unit.find(name);
  return found != unit.end() ? found->second : "";
}

/// systemctl puts a word in double quotes if it needs to.
std::vector<std::string> quoted_words(std::string_view text) {
  std::vector<std::string> words(1);
  bool is_quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      is_quoted = !is_quoted;
    } else if (text[at] == ' ' && !is_quoted) {
      words.emplace_back();
    } else {
      words.back() += text[at] == '\\' && at + 1 < text.size() ? text[++at] : text[at];
    }
  }
  return words;
}

std::string unit_word(std::string text) {
  for (const auto& [letter, escaped] : {std::pair{"\\", "\\\\"}, {"\"", "\\\""}, {"%", "%%"}}) {
    text = replace_all(text, letter, escaped);
  }
  return '"' + text + '"';
}

/// Those of `wanted` that a list rules out. It allows its words, or after a ~ denies them.
std::string ruled_out(const std::string& list, std::string_view wanted) {
  const std::vector<std::string> listed = split(list, "~ ");
  std::vector<std::string> lacking = split(wanted);
  std::erase_if(lacking, [&](const std::string& name) {
    const bool is_listed = std::any_of(listed.begin(), listed.end(), [&](const std::string& each) {
      return each == name || each.starts_with(name + ":");
    });
    return list.empty() || is_listed != list.starts_with('~');
  });
  return join(lacking, " ");
}

bool is_in_a_home(const std::string& path) {
  return path.starts_with("/home/") || path.starts_with("/root/") || path.starts_with("/run/user/");
}

Result<> check_sandbox(const UnitProperties& unit) {
  const auto refuse = [&](std::string_view cause, std::string_view setting) {
    return fail(Errc::permission_denied,
                "{} {}; if you accept that, add `{}` with `systemctl edit {}`, and try again",
                property(unit, "Id"), cause, setting, property(unit, "Id"));
  };
  if (!ruled_out(property(unit, "RestrictAddressFamilies"), "AF_UNIX").empty()) {
    return refuse("may not use Unix sockets, and so cannot reach the node manager",
                  "RestrictAddressFamilies=AF_UNIX");
  }
  if (const std::string calls = ruled_out(property(unit, "SystemCallFilter"), kLibrarysCalls);
      !calls.empty()) {
    return refuse("forbids system calls that the library makes", "SystemCallFilter=" + calls);
  }
  const std::string library = preload_library();
  const std::string binds = property(unit, "BindReadOnlyPaths") + property(unit, "BindPaths");
  const std::string homes = property(unit, "ProtectHome");
  const bool is_hidden = !(property(unit, "RootDirectory") + property(unit, "RootImage")).empty() ||
                         (is_in_a_home(library) && (homes == "yes" || homes == "tmpfs"));
  if (is_hidden && binds.find(library) == std::string::npos) {
    return refuse("cannot see the library",
                  fmt::format("BindReadOnlyPaths={} /run/porpoise", library));
  }
  return {};
}

}  // namespace

UnitProperties parse_properties(std::string_view text) {
  UnitProperties unit;
  for (const std::string& line : split(text, "\n")) {
    if (const std::size_t sign = line.find('='); sign != std::string::npos) {
      unit[line.substr(0, sign)] = line.substr(sign + 1);
    }
  }
  return unit;
}

Result<std::string> drop_in_for(const UnitProperties& unit) {
  TRY(check_sandbox(unit));
  const auto present = [&](const std::string& name) {
    const std::string start = name + "=";
    std::string value;
    for (const std::string& setting : quoted_words(property(unit, "Environment"))) {
      if (setting.starts_with(start)) {
        value = setting.substr(start.size());
      }
    }
    return value;
  };
  std::string text =
      "# Written by `porpoise sockets enable`. `porpoise sockets disable` removes it.\n"
      "[Unit]\nAfter=dis_nodemgr.service\n\n[Service]\n";
  for (const auto& [name, value] : TRY(preload_variables(present))) {
    text += fmt::format("Environment={}\n", unit_word(fmt::format("{}={}", name, value)));
  }
  if (::getgrnam(control::kGroup) != nullptr) {
    text += fmt::format("SupplementaryGroups={}\n", control::kGroup);
  }
  // The loader maps nothing from a noexec mount. Alone, this line would forbid nothing.
  if (unit.empty() || !property(unit, "NoExecPaths").empty()) {
    text += fmt::format("ExecPaths={}\n", unit_word("-" + preload_library().native()));
  }
  return text;
}

}  // namespace porpoise::cli
