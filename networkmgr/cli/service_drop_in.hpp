// The systemd drop-in that puts a service on SuperSockets. It loosens none of the service's limits.
#pragma once

#include "networkmgr/cli/preload.hpp"

namespace porpoise::cli {

/// As `systemctl show` prints them. None if systemd cannot be asked.
using UnitProperties = std::map<std::string, std::string>;

UnitProperties parse_properties(std::string_view text);

/// Fails if the service's sandbox would keep the library out, or kill the service for using it.
Result<std::string> drop_in_for(const UnitProperties& unit);

}  // namespace porpoise::cli
