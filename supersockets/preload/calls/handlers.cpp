// libc's functions that install signal handlers.
#include "supersockets/preload/interpose.hpp"
#include "supersockets/preload/process.hpp"
#include "supersockets/preload/signals.hpp"

namespace porpoise::sockets {

STAND_IN(int, sigaction, (int signal, const struct sigaction* action, struct sigaction* former)) {
  // A borrower's handler must not take the place of its parent's.
  if (action != nullptr && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
      is_borrowed()) {
    return next_sigaction(signal, action, former);
  }
  return set_wrapped_action(next_sigaction.get(), signal, action, former);
}
SAME_AS(sigaction, __sigaction);

namespace {

/// libc alone knows the flags that these older functions use, so it goes first. Then we wrap what
/// it has installed.
template <class Install>
auto install_through(int signal, Install install) {
  const auto result = install();
  const int error = errno;
  struct sigaction action {};
  if (our_sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_DFL &&
      action.sa_handler != SIG_IGN) {
    our_sigaction(signal, &action, nullptr);
  }
  errno = error;
  return result;
}

template <class Install>
sighandler_t replace_handler(int signal, Install install) {
  struct sigaction former {};
  const int error = errno;
  our_sigaction(signal, nullptr, &former);
  errno = error;
  const sighandler_t result = install_through(signal, install);
  return result == SIG_ERR || result == SIG_HOLD ? result : former.sa_handler;
}

}  // namespace

STAND_IN(sighandler_t, signal, (int number, sighandler_t handler)) {
  return replace_handler(number, [&] { return next_signal(number, handler); });
}
SAME_AS(signal, bsd_signal);
SAME_AS(signal, ssignal);

STAND_IN(sighandler_t, sysv_signal, (int number, sighandler_t handler)) {
  return replace_handler(number, [&] { return next_sysv_signal(number, handler); });
}
SAME_AS(sysv_signal, __sysv_signal);

STAND_IN(sighandler_t, sigset, (int number, sighandler_t handler)) {
  return replace_handler(number, [&] { return next_sigset(number, handler); });
}

STAND_IN(int, siginterrupt, (int number, int interrupts)) {
  return install_through(number, [&] { return next_siginterrupt(number, interrupts); });
}

}  // namespace porpoise::sockets
