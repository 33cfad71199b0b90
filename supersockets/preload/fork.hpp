// The handlers around fork(). The child keeps what it knows of descriptors, but has no lease, no
// broker and none of the library's own descriptors.
#pragma once

namespace porpoise::sockets {

void before_fork();
void after_fork_in_parent();
void after_fork_in_child();

}  // namespace porpoise::sockets
