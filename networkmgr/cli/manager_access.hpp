// How the command finds and calls the network manager.
#pragma once

#include "networkmgr/admin/kit.hpp"

namespace porpoise::cli {

using networkmgr::AdminClient;
using networkmgr::AdminKit;
using networkmgr::Json;

Result<const AdminKit*> admin_kit();

/// By its socket if it is on this host, or else by TLS. `not_found` if this user has neither way.
Result<std::unique_ptr<AdminClient>> find_manager();

constexpr std::chrono::seconds kAdminPatience{30};

/// One call, on a connection of its own.
Result<Json> ask_manager(std::string_view method, const Json& request);

/// The second has the neighbours, and has the programs count their traffic.
enum class Detail : std::uint8_t { brief, full };

/// A ClusterStatus, for which every node has just been asked.
Result<Json> fresh_status(AdminClient& manager, Detail detail = Detail::brief);

}  // namespace porpoise::cli
