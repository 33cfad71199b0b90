// A network manager's directory, in one file.
#pragma once

#include <filesystem>
#include <porpoise/error.hpp>

#include "proto/network.pb.h"

namespace porpoise::networkmgr {

/// The manager may be running.
Result<proto::Change> back_up(const std::filesystem::path& dir, const std::filesystem::path& file);

/// The manager must not be running. A cluster that `dir` holds is replaced only with `force`, and
/// is then backed up beside it. Keys that it had revoked stay revoked.
Result<proto::Change> restore(const std::filesystem::path& file, const std::filesystem::path& dir,
                              bool force);

}  // namespace porpoise::networkmgr
