// The installer's part on each host.
#pragma once

namespace porpoise::sia {

/// Serves the lead on standard input and output. However that ends, it undoes what was not
/// committed, and removes the folder that this program lies in.
int serve_lead();

}  // namespace porpoise::sia
