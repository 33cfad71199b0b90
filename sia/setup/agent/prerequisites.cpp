#include "sia/setup/agent/prerequisites.hpp"

#include <set>

#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"
#include "texts.h"

namespace porpoise::sia {
namespace {

Words followed_by(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

std::string query(const Words& words) {
  return control::run_program({.words = words}).value_or(control::Outcome()).output;
}

bool is_installed(const std::string& package) {
  if (package_tool() == PackageTool::dnf) {
    return control::output_of({"rpm", "--query", "--", package}).has_value();
  }
  return has(split(query({"dpkg-query", "--show", "--showformat", "${db:Status-Status}\n", "--",
                          package.substr(0, package.find('='))})),
             "installed");
}

Result<> install_packages(const Words& packages) {
  Words command{"dnf", "--assumeyes", "--setopt=install_weak_deps=False", "install", "--"};
  if (package_tool() == PackageTool::apt) {
    // One broken source fails the update, though the others may have all that is needed.
    succeeds({"apt-get", "-qq", "-o", "Acquire::Retries=1", "update"});
    command = {"apt-get",     "-qq",     "-o", "DPkg::Lock::Timeout=300", "--no-install-recommends",
               "--no-remove", "install", "--"};
  }
  TRY(perform(fmt::format("install {}", join(packages, " ")),
              {.words = followed_by(command, packages),
               .environment = {"DEBIAN_FRONTEND=noninteractive"}}));
  return {};
}

std::string package_with(const fs::path& library) {
  if (package_tool() == PackageTool::dnf) {
    return control::output_of({"rpm", "--query", "--queryformat", "%{NAME}", "--file", library})
        .value_or("");
  }
  // dpkg knows a file under /lib or under /usr/lib, but not under both.
  const std::string found = query(
      {"dpkg-query", "--search", "*" / library.parent_path().filename() / library.filename()});
  return found.substr(0, found.find(':'));
}

}  // namespace

PackageTool package_tool() {
  if (control::is_in_path("apt-get") && control::is_in_path("dpkg-query")) {
    return PackageTool::apt;
  }
  return control::is_in_path("dnf") ? PackageTool::dnf : PackageTool::none;
}

std::string series_of(const std::string& kernel) {
  const Words numbers = split(kernel, ".-+");
  return numbers.size() < 2 ? kernel : numbers[0] + "." + numbers[1];
}

Words packages_for(std::string_view purpose, const std::string& kernel) {
  Words packages;
  for (const std::string& line : split(texts::kPrerequisites, "\n")) {
    const Words columns = split(line);
    if (columns[0] != purpose) {
      continue;
    }
    const std::string& name = columns.at(package_tool() == PackageTool::dnf ? 2 : 1);
    if (name != "-") {
      packages.push_back(
          replace_all(replace_all(name, "SERIES", series_of(kernel)), "KERNEL", kernel));
    }
  }
  return packages;
}

Words missing_of(const Words& packages) {
  Words missing;
  for (const std::string& package : packages) {
    if (package_tool() != PackageTool::none && !is_installed(package)) {
      add_new(missing, {package});
    }
  }
  return missing;
}

std::string install_command(const Words& packages) {
  return fmt::format("{} install {}", package_tool() == PackageTool::dnf ? "dnf" : "apt-get",
                     join(packages, " "));
}

Result<Words> provide(const Words& packages) {
  const Words missing = missing_of(packages);
  if (missing.empty()) {
    return missing;
  }
  if (::geteuid() != 0) {
    return fail(Errc::permission_denied, "packages are missing; have root run `{}`",
                install_command(missing));
  }
  tell_progress("installing " + join(missing, " "));
  if (const Result<> installed = install_packages(missing); !installed) {
    return fail(installed.error().code(), "{}\nMake `{}` work there", installed.error().message(),
                install_command(missing));
  }
  return missing;
}

Words packages_with_libraries_of(const Words& programs, const fs::path& tree) {
  std::set<std::string> libraries;
  for (const std::string& word : split(query(followed_by({"ldd", "--"}, programs)))) {
    if (word.starts_with('/') && !word.starts_with(tree.native())) {
      libraries.insert(word);
    }
  }
  Words packages;
  for (const std::string& library : libraries) {
    if (const std::string package = package_with(library);
        !package.empty() && package.find(' ') == std::string::npos) {
      add_new(packages, {package});
    }
  }
  return packages;
}

std::string in_version_of(const std::string& model, const std::string& package) {
  const std::string pinned =
      package + "=" + query({"dpkg-query", "--show", "--showformat", "${Version}", "--", model});
  return !pinned.ends_with('=') && !query({"apt-cache", "show", "--", pinned}).empty() ? pinned
                                                                                       : package;
}

}  // namespace porpoise::sia
