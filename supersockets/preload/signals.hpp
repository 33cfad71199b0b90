// Wraps the program's signal handlers, so that none runs inside a section.
#pragma once

#include "supersockets/preload/thread.hpp"

namespace porpoise::sockets {

using SetAction = int (*)(int, const struct sigaction*, struct sigaction*);

/// sigaction(), of which `kernel` is libc's. The program never sees the wrapper.
int set_wrapped_action(SetAction kernel, int signal, const struct sigaction* action,
                       struct sigaction* former);

/// Whether a postponed signal ends a wait under `mask`, which is null for the thread's own.
bool is_interrupted(const sigset_t* mask = nullptr) noexcept;

/// Whether the handlers of all postponed signals have SA_RESTART.
bool postponed_signals_restart() noexcept;

/// After the section of an interrupted wait: runs the handlers that only `mask` lets through.
void deliver_under(const sigset_t* mask);

}  // namespace porpoise::sockets
