// What the porpoise command and the installer both know of systemd.
#pragma once

#include "control/files.hpp"

namespace porpoise::control {

constexpr const char* kUnitDir = "/etc/systemd/system";
/// In a service's folder UNIT.d there. It sorts behind the override.conf of `systemctl edit`.
constexpr const char* kSocketsDropIn = "porpoise-sockets.conf";
/// It owns the runtime directory.
constexpr const char* kGroup = "porpoise";

/// As sd_booted(3).
inline bool systemd_runs() { return exists("/run/systemd/system"); }

/// Where unit files can be, with the folder that wins first.
constexpr const char* kAllUnitDirs[] = {kUnitDir, "/usr/local/lib/systemd/system",
                                        "/usr/lib/systemd/system", "/lib/systemd/system"};

}  // namespace porpoise::control
