// Calls to the network manager's Admin service.
#pragma once

#include "control/identity.hpp"
#include "networkmgr/admin/kit.hpp"

namespace porpoise::networkmgr {

Result<std::unique_ptr<AdminClient>> open_local_client(const std::filesystem::path& peers_dir);
Result<std::unique_ptr<AdminClient>> open_tls_client(const std::string& address,
                                                     const control::Identity& identity);

}  // namespace porpoise::networkmgr
