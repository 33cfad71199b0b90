// The distribution's packages, through apt or dnf.
#pragma once

#include "sia/setup/agent/workshop.hpp"

namespace porpoise::sia {

enum class PackageTool : std::uint8_t { none, apt, dnf };

PackageTool package_tool();

/// `purpose` is a word in the first column of cmake/prerequisites.txt.
Words packages_for(std::string_view purpose, const std::string& kernel = "");

/// None on a distribution whose packages we do not know.
Words missing_of(const Words& packages);

/// Installs those that are missing, and returns them. A name may end in "=VERSION" for apt.
Result<Words> provide(const Words& packages);

/// For a user to type.
std::string install_command(const Words& packages);

/// Those that hold the shared libraries which `programs` load from outside `tree`.
Words packages_with_libraries_of(const Words& programs, const fs::path& tree);

/// `package`, pinned to the version of the installed `model` if apt has that.
std::string in_version_of(const std::string& model, const std::string& package);

/// Such as "6.1" for "6.1.0-18-amd64".
std::string series_of(const std::string& kernel);

}  // namespace porpoise::sia
