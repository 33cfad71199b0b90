#include "sia/setup/agent/survey.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "control/pci/modules.hpp"
#include "control/pci/sysfs.hpp"
#include "control/systemd.hpp"
#include "sia/setup/agent/dkms.hpp"
#include "sia/setup/agent/prerequisites.hpp"
#include "sia/setup/agent/system_files.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::sia {
namespace {

std::string os_release(const std::string& key) {
  const char* const file = is_there("/etc/os-release") ? "/etc/os-release" : "/usr/lib/os-release";
  for (const std::string& line : split(contents_of(file), "\n")) {
    if (line.starts_with(key + "=")) {
      return join(split(line.substr(key.size() + 1), "\"'"), "");
    }
  }
  return "";
}

/// Names a file, among all machines. Empty if there is none.
std::string identity_of(const char* file) {
  struct stat status {};
  if (::stat(file, &status) != 0) {
    return "";
  }
  return fmt::format("{} {} {}", pci::read_line("/proc/sys/kernel/random/boot_id"), status.st_dev,
                     status.st_ino);
}

}  // namespace

Facts survey_host(const Words& names_to_look_up) {
  utsname host{};
  ::uname(&host);
  Facts facts{
      .system = fmt::format("{}, {}", os_release("PRETTY_NAME"), host.machine),
      .platform = fmt::format("{}-{}-{}", os_release("ID"), os_release("VERSION_ID"), host.machine),
      .kernels = kernels_to_serve(),
      .shm_domain = identity_of(kRuntimeDir),
      .has_systemd = control::systemd_runs(),
      .missing_to_build = missing_of(packages_for("build"))};
  for (const pci::Chip& chip : pci::present_chips()) {
    facts.cards.push_back(chip.family + " " + chip.name);
  }
  for (const std::string& name : names_to_look_up) {
    if (!control::output_of({"getent", "--no-idn", "ahosts", name})) {
      facts.unknown_names.push_back(name);
    }
  }
  return facts;
}

std::string host_identity() { return identity_of("/etc"); }

}  // namespace porpoise::sia
