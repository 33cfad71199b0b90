#include "control/pci/modules.hpp"

#include <sys/utsname.h>

#include <charconv>

#include "control/files.hpp"
#include "control/pci/chips.hpp"
#include "control/pci/sysfs.hpp"
#include "control/process.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::pci {
namespace {

std::uint32_t read_hexadecimal(const std::filesystem::path& file) {
  const std::string text = replace_all(read_line(file), "0x", "");
  std::uint32_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, 16);
  return value;
}

/// What one of kmod's programs says if it fails, or else nothing.
Result<std::string> try_kmod(control::Words words) {
  for (const char* folder : {"/usr/sbin/", "/sbin/"}) {
    if (!control::is_in_path(words[0]) && control::exists(folder + words[0])) {
      words[0] = folder + words[0];
      break;
    }
  }
  const control::Outcome outcome =
      TRY(control::run_program({.words = std::move(words), .environment = {"LC_ALL=C"}}));
  return outcome.status == 0 ? "" : printable(outcome.complaint(1));
}

Result<> check_trust(std::string_view module, const std::string& complaint) {
  const auto says = [&](const char* words) { return complaint.find(words) != std::string::npos; };
  // Lockdown answers with a plain EPERM.
  const bool is_locked_down =
      ::geteuid() == 0 && read_line("/sys/kernel/security/lockdown").starts_with("none [");
  if (says("Key was rejected") || says("Required key not available") ||
      (says("Operation not permitted") && is_locked_down)) {
    return fail(Errc::refused,
                "Secure Boot rejects the module {}, since it does not trust the key that signed it",
                module);
  }
  return {};
}

}  // namespace

std::vector<Chip> present_chips(const std::filesystem::path& sysfs) {
  std::vector<Chip> chips;
  const std::filesystem::path bus = sysfs / "bus/pci/devices";
  for (const std::string& address : list_folder(bus).value_or(std::vector<std::string>())) {
    const auto field = [&](const char* name, unsigned shift) {
      return static_cast<std::uint16_t>(read_hexadecimal(bus / address / name) >> shift);
    };
    const Identity identity{field("vendor", 0), field("device", 0), field("class", 8)};
    if (control::exists(ntb_device_folder(sysfs, address))) {
      chips.push_back(chip_of_ntb_device(identity));
    } else if (const auto chip = find_chip(identity)) {
      chips.push_back(*chip);
    }
  }
  return chips;
}

bool is_loaded(std::string_view module) {
  return control::exists(std::filesystem::path("/sys/module") / module / "initstate");
}

Result<> load_module(std::string_view module) {
  const std::string complaint = TRY(try_kmod({"modprobe", "--", std::string(module)}));
  TRY(check_trust(module, complaint));
  if (complaint.find("not found in directory") != std::string::npos) {
    utsname kernel{};
    ::uname(&kernel);
    return fail(Errc::not_found,
                "there is no module {} for Linux {}; install that kernel's headers and run `dkms "
                "autoinstall`, or run the installer again",
                module, kernel.release);
  }
  if (!complaint.empty()) {
    return fail(Errc::system, "cannot load {}: {}; `dmesg` may tell more", module, complaint);
  }
  return {};
}

// The kernel looks at the signature before it notices that it has a module of that name.
Result<> check_signature(std::string_view module) {
  const std::string file = TRY(control::output_of({"modinfo", "-n", std::string(module)}));
  return check_trust(module, TRY(try_kmod({"insmod", file.substr(0, file.find('\n'))})));
}

Result<> unload_module(std::string_view module) {
  if (!is_loaded(module)) {
    return {};
  }
  const std::string complaint = TRY(try_kmod({"rmmod", std::string(module)}));
  if (complaint.find("is in use") != std::string::npos) {
    return fail(Errc::id_in_use, "{} is in use; stop dis_nodemgr and the programs on the fabric",
                module);
  }
  if (!complaint.empty()) {
    return fail(Errc::system, "cannot unload {}: {}", module, complaint);
  }
  return {};
}

Result<> load_drivers(const std::vector<Chip>& chips) {
  for (const Chip& chip : chips) {
    if (!chip.module.empty() && !is_loaded(chip.module)) {
      TRY(load_module(chip.module));
    }
  }
  return load_module(kClientDriver);
}

}  // namespace porpoise::pci
