// What concerns the whole process: its start and end, its children, and leaving it alone.
// Unless they say otherwise, these are called inside a section, with no lock held.
#pragma once

#include <pthread.h>

#include "supersockets/preload/epoll_set.hpp"
#include "supersockets/preload/thread.hpp"
#include "supersockets/reason.hpp"

namespace porpoise::sockets {

/// Held while a socket or a set is made, so that a fork finds none half made.
extern constinit Lock births;

/// Reads the settings and registers for forks, once.
void ensure_started();

/// Whether the library has left this process alone for good. From anywhere.
bool is_retired() noexcept;

/// Whether this is a child that got our memory without fork(), as by vfork(). It must change
/// nothing that describes descriptors. Costs a system call.
bool is_borrowed() noexcept;

/// Keeps the descriptor's socket, if it is one that we know, on TCP for good.
void pin_socket(int fd, Reason reason);

/// In such a child, does that. Returns whether it is one, so that the call is the kernel's.
inline bool pin_if_borrowed(int fd) {
  if (self.maybe_borrowed && is_borrowed()) [[unlikely]] {
    pin_socket(fd, Reason::inherited);
    return true;
  }
  return false;
}

/// Before a section, in a call that is a cancellation point.
inline void heed_cancellation() {
  if (has_threads()) {
    ::pthread_testcancel();
  }
}

/// Keeps the sockets in the descriptor's epoll set, if it is one, on TCP while they are in it.
void expose_set(int fd);

/// To wait on a set that came by fork is to use its sockets.
void adopt_if_inherited(const SetRef& set);

/// Before another program is started, which gets the sockets that are not close-on-exec.
void pin_inheritable_sockets();
void pin_all_sockets(Reason reason);

/// Before this program ends. It does what a dead broker no longer will.
void prepare_exit();

/// While one exists, all sockets are on TCP and the library has closed what descriptors it can.
class Vacancy {
 public:
  explicit Vacancy(Reason reason);
  Vacancy(const Vacancy&) = delete;
  Vacancy& operator=(const Vacancy&) = delete;
  ~Vacancy();
};
bool is_vacated() noexcept;

/// From now on every call goes straight to the kernel, and the library makes none of its own.
void retire(Reason reason);

}  // namespace porpoise::sockets
