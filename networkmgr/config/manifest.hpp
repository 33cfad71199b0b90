// An accelerator package's manifest, as package.toml gives it.
#pragma once

#include "accel/format/manifest.hpp"

namespace porpoise::networkmgr {

/// The error has a line for each mistake: "FILE:LINE: problem; cure".
Result<accel::Manifest> parse_manifest(std::string_view text, const std::string& file);

}  // namespace porpoise::networkmgr
