// How a tool's client and server find each other.
//
// A server listens on a port that stands for its tool and its client's node, and only until that
// client has come. So other tools and other pairs of nodes never get in the way.
#pragma once

#include "bench/tools/options.hpp"

namespace porpoise::bench::tools {

struct Partner {
  /// Carries the trials' orders and outcomes, as in protocol.hpp.
  Channel channel;
  AdapterInfo adapter;
  /// Both programs are confined to the same one.
  bool shares_cpu = false;
};

/// A client that waits in vain looks for a server of another tool that waits for its node. If
/// there is one, the user has mixed them up, and both fail.
Result<Partner> find_partner(const Session& session, const Tool& tool, const Options& options);

}  // namespace porpoise::bench::tools
