// Building user space, in the scratch folder.
#pragma once

#include "sia/setup/agent/workshop.hpp"

namespace porpoise::sia {

/// Unpacks them if that has not been done, and returns their top folder.
Result<fs::path> source_tree(const Bytes& sources);

/// Installs what is missing for a build, and tells the admin, since an uninstall leaves it.
Result<> provide_tools(const Words& packages);

Result<Bundle> build_bundle(const Build& request);
Result<Files> build_packages(const Build& request);

}  // namespace porpoise::sia
