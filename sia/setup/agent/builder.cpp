#include "sia/setup/agent/builder.hpp"

#include <cstdio>
#include <thread>

#include "control/files.hpp"
#include "sia/setup/agent/prerequisites.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::sia {
namespace {

constexpr std::uint64_t kSpaceToBuild = std::uint64_t{512} << 20;
constexpr std::uint64_t kMemoryPerCompiler = std::uint64_t{1536} << 20;

unsigned compilers_at_once() {
  const auto memory =
      static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  return static_cast<unsigned>(std::clamp<std::uint64_t>(
      memory / kMemoryPerCompiler, 1, std::max(std::thread::hardware_concurrency(), 1U)));
}

/// Tells each tenth of the way, from the lines that NINJA_STATUS asks for.
control::Supervision with_progress() {
  control::Supervision watch = until_the_lead_goes();
  watch.on_progress = [told = 0L](const std::string& output) mutable {
    const std::size_t mark = output.rfind("\n[done ");
    const long tenths =
        mark == std::string::npos ? 0 : std::strtol(output.c_str() + mark + 7, nullptr, 10) / 10;
    if (std::exchange(told, tenths) != tenths) {
      tell_progress(fmt::format("building: {}0%", tenths));
    }
  };
  return watch;
}

/// Returns the build folder.
Result<fs::path> compile(const Build& request, const Words& options, Words packages) {
  TRY(need_space(scratch_folder(), kSpaceToBuild, "the build"));
  add_new(packages, packages_for("build"));
  // Another user may have them from elsewhere, so only the build can tell.
  if (::geteuid() == 0) {
    TRY(provide_tools(packages));
  }
  tell_progress("building");
  const fs::path source = TRY(source_tree(request.sources));
  Words words{"cmake", "-B", "build/release", "-G", "Ninja", "-DPORPOISE_EXAMPLES=OFF"};
  add_new(words, options);
  words.insert(words.end(), request.cmake_options.begin(), request.cmake_options.end());
  const auto built =
      perform("configure the build", {.words = words, .folder = source}, until_the_lead_goes())
          .and_then([&](const std::string&) {
            return perform("build",
                           {.words = {"ninja", "-j", std::to_string(compilers_at_once())},
                            .environment = {"NINJA_STATUS=[done %p] "},
                            .folder = source / "build/release"},
                           with_progress());
          });
  if (!built) {
    TRY(provide(packages));
    return fail(
        built.error().code(), "{}{}", built.error().message(),
        package_tool() != PackageTool::none
            ? ""
            : "\nInstall this distribution's equivalents of Debian's " + join(packages, " "));
  }
  return source / "build/release";
}

}  // namespace

Result<fs::path> source_tree(const Bytes& sources) {
  fs::path top = scratch_folder() / fmt::format("porpoise-{}", this_release());
  if (!control::exists(top)) {
    TRY(unpack(sources, scratch_folder()));
  }
  return top;
}

Result<> provide_tools(const Words& packages) {
  if (const Words installed = TRY(provide(packages)); !installed.empty()) {
    tell_note("these packages were installed for the build: " + join(installed, " "));
  }
  return {};
}

Result<Bundle> build_bundle(const Build& request) {
  const fs::path build = TRY(compile(request, {}, {}));
  const fs::path tree = scratch_folder() / "tree";
  TRY(perform("collect what was built",
              {.words = {"cmake", "--install", build, "--strip", "--prefix", tree}}));
  Bundle bundle;
  Words programs;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(tree)) {
    if (entry.is_regular_file() && !entry.is_symlink()) {
      constexpr std::uint64_t kBlock = 4096;
      bundle.unpacked_bytes += entry.file_size() + kBlock;
      if (contents_of(entry).starts_with("\177ELF")) {
        programs.push_back(entry.path());
      }
    }
  }
  bundle.packages = packages_with_libraries_of(programs, tree);
  const fs::path archive = scratch_folder() / "tree.tar.gz";
  TRY(perform("pack what was built", {.words = {"tar", "-czf", archive, "."}, .folder = tree}));
  bundle.archive = contents_of(archive);
  return bundle;
}

Result<Files> build_packages(const Build& request) {
  if (package_tool() == PackageTool::none) {
    return fail(Errc::not_supported,
                "this distribution has neither apt nor dnf; use --install-node instead");
  }
  const bool is_deb = package_tool() == PackageTool::apt;
  const Words tools = packages_for("packaging");
  TRY(provide_tools(tools));
  const fs::path build = TRY(compile(
      request, {is_deb ? "-DCMAKE_INSTALL_LIBDIR=lib" : "-DCMAKE_INSTALL_LIBDIR=lib64"}, tools));
  tell_progress("making the packages");
  const fs::path folder = scratch_folder() / "packages";
  TRY(perform("make the packages",
              {.words = {"cpack", "-G", is_deb ? "DEB" : "RPM", "-B", folder}, .folder = build},
              until_the_lead_goes()));
  Files packages;
  for (const std::string& name : names_in(folder)) {
    if (name.ends_with(is_deb ? ".deb" : ".rpm")) {
      packages[name] = contents_of(folder / name);
    }
  }
  return packages;
}

}  // namespace porpoise::sia
