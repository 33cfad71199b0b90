// What the installer asks when it is not given --batch.
#pragma once

#include "sia/setup/lead/options.hpp"

namespace porpoise::sia {

/// Only what the command line has left open.
Result<> ask_questions(Options& options);

/// Fails unless the admin agrees. Where nothing can be lost, the Enter key is enough.
Result<> confirm(bool is_destructive);

/// From the terminal, unseen.
Result<std::string> ask_password(const std::string& prompt);

}  // namespace porpoise::sia
