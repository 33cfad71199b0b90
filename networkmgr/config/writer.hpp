// Writes cluster.toml, and edits it with the admin's comments and line endings left as they are.
#pragma once

#include "networkmgr/config/config.hpp"

namespace porpoise::networkmgr {

/// A commented file with the name, fabrics, manager, quota and nodes of `config`.
std::string first_config(const Config& config);

std::string with_node(const std::string& text, const NodeConfig& node);

// `node` comes from parsing `text`. A file can defeat these two, so parse what they return.

std::string without_node(const std::string& text, const NodeConfig& node);
/// The node keeps `id`.
std::string with_host(const std::string& text, const NodeConfig& node, NodeId id,
                      const std::string& host);

}  // namespace porpoise::networkmgr
