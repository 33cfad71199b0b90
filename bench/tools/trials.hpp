// Runs trials between a tool's two programs, each side in its own program's process.
#pragma once

#include "bench/tools/partner.hpp"

namespace porpoise::bench::tools {

/// The client's part in one trial.
Result<Figures> lead_trial(const Session& session, Partner& server, const Trial& trial);

/// Tells the server that all went well, and waits until it has heard.
Result<> dismiss(Partner& server);

/// The server's part in all trials, until it is dismissed.
Result<> follow_trials(const Session& session, Partner& client);

}  // namespace porpoise::bench::tools
