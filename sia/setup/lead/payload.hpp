// What the archive has unpacked.
#pragma once

#include "sia/setup/protocol/messages.hpp"

namespace porpoise::sia {

struct Payload {
  Bytes program{};  ///< This one, for the hosts to run as agents.
  Bytes sources{};
  std::string checksum{};  ///< The sources' SHA-256.
};

/// Such as "porpoise-1.2.0.tar.gz".
std::string tarball_name();

/// Reads the files beside this program. It removes them if they are the archive's temporary ones.
Result<Payload> take_payload();

}  // namespace porpoise::sia
