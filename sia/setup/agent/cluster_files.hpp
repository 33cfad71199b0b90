// A host's /etc/porpoise. The porpoise command makes and changes what is in it.
#pragma once

#include "sia/setup/agent/workshop.hpp"

namespace porpoise::sia {

Membership read_membership();

/// Either is undone down to the files that were there before.
Result<> create_cluster(const fs::path& porpoise, const Words& arguments, Undo& undo);
Result<> put_node_files(const Files& files, Undo& undo);

Result<Enrolment> enrol(const fs::path& porpoise, const Enrol& request);
void forget_key(unsigned node);

}  // namespace porpoise::sia
