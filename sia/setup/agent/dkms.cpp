#include "sia/setup/agent/dkms.hpp"

#include <sys/utsname.h>

#include <cstring>

#include "control/files.hpp"
#include "control/pci/modules.hpp"
#include "control/pci/sysfs.hpp"
#include "sia/setup/agent/builder.hpp"
#include "sia/setup/agent/prerequisites.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::sia {
namespace {

namespace pci = pci;

constexpr const char* kDkmsTree = "/var/lib/dkms/porpoise";
constexpr const char* kOldestKernel = "6.1";
constexpr std::uint64_t kSpaceForModules = std::uint64_t{128} << 20;

fs::path headers_of(const std::string& kernel) {
  return fs::path("/lib/modules") / kernel / "build";
}

Words dkms(const char* action, const std::string& version, const Words& more) {
  Words words{"dkms", action, "-m", "porpoise", "-v", version};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

/// Beside these folders, DKMS keeps a link for each kernel that has one of them installed.
Words registered_versions() {
  Words versions = names_in(kDkmsTree);
  std::erase_if(versions, [](const std::string& name) {
    return name.starts_with("kernel-") || name == "original_module";
  });
  return versions;
}

std::string version_installed_for(const std::string& kernel) {
  utsname host{};
  ::uname(&host);
  std::error_code ignored;
  const fs::path target = fs::read_symlink(
      fs::path(kDkmsTree) / fmt::format("kernel-{}-{}", kernel, host.machine), ignored);
  return target.empty() ? "" : *target.begin();
}

void remove_version(const std::string& version) {
  succeeds(dkms("remove", version, {"--all"}));
  std::error_code ignored;
  fs::remove_all(fs::path(kDkmsTree) / version, ignored);
  fs::remove_all("/usr/src/porpoise-" + version, ignored);
  fs::remove(kDkmsTree, ignored);
}

Result<> provide_headers(const std::string& kernel) {
  if (::strverscmp(kernel.c_str(), kOldestKernel) < 0) {
    return fail(Errc::not_supported,
                "the driver needs Linux {} or later, not {}; boot a newer kernel, or give "
                "--modules never",
                kOldestKernel, kernel);
  }
  Words packages = packages_for("kernel", kernel);
  const std::string headers = packages.front();
  // Headers that are there may have come from anywhere.
  Result<> provided = has_headers(kernel) ? Result<>() : provide_tools({headers});
  if (!provided && provided.error().code() == Errc::out_of_memory) {
    return provided;
  }
  if (!has_headers(kernel)) {
    return fail(Errc::not_found,
                "the headers of Linux {} are missing: there is no {}, and the package {} cannot be "
                "installed; install the headers, boot a kernel whose headers the distribution "
                "still has, or name a machine that has them with --build-host",
                kernel, headers_of(kernel).native(), headers);
  }
  packages.erase(packages.begin());
  add_new(packages, packages_for("modules"));
  return provide_tools(packages);
}

Result<> take_ntb_sources(const std::string& kernel, const fs::path& source) {
  if (contents_of(headers_of(kernel) / ".config").find("\nCONFIG_NTB=") != std::string::npos) {
    return {};
  }
  Words packages = packages_for("ntb-source", kernel);
  if (control::exists(fmt::format("/usr/src/linux-source-{}.tar.xz", series_of(kernel)))) {
    packages = {packages.back()};
  } else if (package_tool() == PackageTool::apt) {
    packages.front() = in_version_of(packages_for("kernel", kernel).front(), packages.front());
  }
  TRY(provide_tools(packages));
  tell_progress(fmt::format("Linux {} has no NTB core: taking it from its source", kernel));
  TRY(perform(
      "take the NTB core from the kernel's source",
      {.words = {source / "dkms/take-ntb-sources", "linux-" + series_of(kernel)}, .folder = source},
      until_the_lead_goes()));
  return {};
}

Bytes certificate_named_in(const std::string& dkms_output) {
  constexpr std::string_view kLabel = "Public certificate (MOK): ";
  for (const std::string& line : split(dkms_output, "\n")) {
    if (line.starts_with(kLabel)) {
      return contents_of(line.substr(kLabel.size()));
    }
  }
  return "";
}

Result<> explain_rejection(const Error& error, const Bytes& certificate) {
  if (certificate.empty() || !control::replace_file(kSignerFile, certificate)) {
    return fail(error.code(),
                "{}; give DKMS on the kernel build machine a key that this host trusts, as "
                "docs/install.md says",
                error.message());
  }
  return fail(error.code(),
              "{}; run `mokutil --import {}` there, reboot, and enrol the key at the console",
              error.message(), kSignerFile);
}

Result<> replace_driver(bool with_virtual_ntb) {
  const Result<> unloaded = driver_is_stale() ? pci::unload_module(pci::kClientDriver) : Result<>();
  if (!unloaded && unloaded.error().code() == Errc::id_in_use) {
    tell_note("needs a reboot: programs hold the old porpoise_ntb, which serves until then");
    return {};
  }
  TRY(unloaded);
  if (with_virtual_ntb) {
    TRY(pci::load_module("ntb_hw_ivshmem"));
  }
  return pci::load_drivers(pci::present_chips());
}

}  // namespace

Dkms::Dkms(const std::string& sources)
    : version_(fmt::format("{}+{}", this_release(), sources.substr(0, 8))) {}

Result<ModuleBundle> Dkms::build(const BuildModules& request) const {
  const std::string& kernel = request.kernel;
  TRY(need_space(scratch_folder(), kSpaceForModules, "the modules' build"));
  TRY(provide_headers(kernel));
  const fs::path trees = scratch_folder() / kernel;
  const fs::path source = trees / ("porpoise-" + version_);
  TRY(control::make_directory(trees / "dkms"));
  fs::copy(TRY(source_tree(request.sources)) / "driver", source, fs::copy_options::recursive);
  TRY(control::replace_file(source / "dkms.conf", replace_all(contents_of(source / "dkms.conf"),
                                                              "@PROJECT_VERSION@", version_)));
  TRY(take_ntb_sources(kernel, source));

  tell_progress(fmt::format("building the modules for Linux {}", kernel));
  Words where{"-k", kernel, "--sourcetree", trees, "--dkmstree", trees / "dkms"};
  const auto built = perform(fmt::format("build the modules for Linux {}", kernel),
                             {.words = dkms("build", version_, where)}, until_the_lead_goes());
  if (!built) {
    const control::Outcome log{
        .output = contents_of(trees / "dkms/porpoise" / version_ / "build/make.log")};
    tell_detail(log.output);
    return fail(built.error().code(), "{}\n{}", built.error().message(), log.complaint());
  }
  const fs::path archive = trees / "modules.tar.gz";
  where.insert(where.end(), {"--archive", archive});
  TRY(perform("pack the modules", {.words = dkms("mktarball", version_, where)}));
  return ModuleBundle{kernel, contents_of(archive), certificate_named_in(*built)};
}

bool Dkms::serves(const std::string& kernel) const {
  return version_installed_for(kernel) == version_;
}

Result<> Dkms::install(const ModuleBundle& bundle, Undo& undo) const {
  tell_progress(fmt::format("installing the modules for Linux {}", bundle.kernel));
  const fs::path archive = scratch_folder() / "modules.tar.gz";
  TRY(control::replace_file(archive, bundle.archive));
  const Words kernel{"-k", bundle.kernel, "--force"};
  undo.add([version = version_, kernel, former = version_installed_for(bundle.kernel),
            is_new = !has(registered_versions(), version_)]() -> Result<> {
    is_new ? remove_version(version) : void(succeeds(dkms("remove", version, kernel)));
    if (!former.empty() && former != version) {
      TRY(perform("put the old modules back", {.words = dkms("install", former, kernel)}));
    }
    return {};
  });
  TRY(perform("give DKMS the modules",
              {.words = {"dkms", "ldtarball", "--force", "--archive", archive}}));
  TRY(perform("install the modules", {.words = dkms("install", version_, kernel)}));
  return {};
}

void Dkms::remove_other_versions() const {
  for (const std::string& version : registered_versions()) {
    if (version != version_) {
      remove_version(version);
    }
  }
}

void Dkms::remove_all() {
  if (!pci::unload_module(pci::kClientDriver)) {
    tell_note("needs a reboot: programs hold porpoise_ntb, which stays loaded until then");
  }
  // Users first. Those that are the distribution's own stay.
  for (const char* module : {"ntb_hw_ivshmem", "ntb_hw_amd", "ntb_hw_epf", "ntb_hw_idt",
                             "ntb_hw_intel", "ntb_hw_switchtec", "switchtec", "ntb"}) {
    const std::string taints = pci::read_line(fs::path("/sys/module") / module / "taint");
    if (taints.find('O') != std::string::npos && !pci::is_loaded(pci::kClientDriver)) {
      std::ignore = pci::unload_module(module);
    }
  }
  for (const std::string& version : registered_versions()) {
    remove_version(version);
  }
}

std::string running_kernel() {
  utsname host{};
  ::uname(&host);
  return host.release;
}

bool has_headers(const std::string& kernel) {
  return control::exists(headers_of(kernel) / "Makefile");
}

Words kernels_to_serve() {
  Words kernels{running_kernel()};
  std::string newest = kernels.front();
  for (const std::string& kernel : names_in("/lib/modules")) {
    if (control::exists(fs::path("/lib/modules") / kernel / "kernel") &&
        ::strverscmp(kernel.c_str(), newest.c_str()) > 0) {
      newest = kernel;
    }
  }
  add_new(kernels, {newest});
  return kernels;
}

bool driver_is_stale() {
  const std::string name(pci::kClientDriver);
  const std::string loaded = pci::read_line(fs::path("/sys/module") / name / "srcversion");
  const Words on_disk =
      split(control::output_of({"modinfo", "-F", "srcversion", name}).value_or(""));
  return pci::is_loaded(name) && !has(on_disk, loaded);
}

Result<> load_new_driver(bool with_virtual_ntb, const Bytes& certificate) {
  Result<> loaded = replace_driver(with_virtual_ntb);
  // The old one may have stayed, but the next boot must take the new file.
  if (loaded) {
    loaded = pci::check_signature(pci::kClientDriver);
  }
  return !loaded && loaded.error().code() == Errc::refused
             ? explain_rejection(loaded.error(), certificate)
             : loaded;
}

}  // namespace porpoise::sia
