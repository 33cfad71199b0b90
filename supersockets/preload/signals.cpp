#include "supersockets/preload/signals.hpp"

#include <poll.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace porpoise::sockets {

// Without the attribute here too, the whole unity build would call __tls_get_addr().
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState self;

namespace {

using PlainHandler = void (*)(int);
using FullHandler = void (*)(int, siginfo_t*, void*);

/// The kernel knows which of the two handlers counts, by the wrapper that it has. So a signal
/// that meets a change runs the old handler or the new one, and resetting needs no note here.
struct Wrapped {
  std::atomic<PlainHandler> plain;
  std::atomic<FullHandler> full;
  struct sigaction installed;
};

constinit std::array<Wrapped, NSIG> wrapped{};
constinit std::atomic<SetAction> set_kernel_action = nullptr;

constexpr SignalBits bit_of(int signal) { return SignalBits{1} << (signal - 1); }

SignalBits bits_of(const sigset_t& set) {
  SignalBits bits = 0;
  std::memcpy(&bits, &set, sizeof bits);
  return bits;
}

void change_mask(int how, SignalBits bits) {
  sigset_t set{};
  std::memcpy(&set, &bits, sizeof bits);
  ::pthread_sigmask(how, &set, nullptr);
}

/// Returning from such a signal would only raise it again.
bool is_fault(int signal, const siginfo_t& info) {
  constexpr SignalBits kFaults = bit_of(SIGSEGV) | bit_of(SIGBUS) | bit_of(SIGILL) |
                                 bit_of(SIGFPE) | bit_of(SIGTRAP) | bit_of(SIGSYS);
  return (bit_of(signal) & kFaults) != 0 && info.si_code > 0;
}

/// Blocks the signal beyond this handler's return, and queues it again with all that it said.
void postpone(int signal, siginfo_t* info, ucontext_t& context) {
  const int error = errno;
  change_mask(SIG_BLOCK, bit_of(signal));
  if (::sigismember(&context.uc_sigmask, signal) == 0) {
    ::sigaddset(&context.uc_sigmask, signal);
    self.blocked_by_us |= bit_of(signal);
  }
  const struct sigaction& action = wrapped[static_cast<std::size_t>(signal)].installed;
  if ((static_cast<unsigned>(action.sa_flags) & SA_RESETHAND) != 0) {
    set_kernel_action.load()(signal, &action, nullptr);
  }
  ::syscall(SYS_rt_tgsigqueueinfo, ::getpid(), ::gettid(), signal, info);
  self.postponed |= bit_of(signal);
  self.sleep_limit = {};
  errno = error;
}

template <class Handler>
void on_signal(int signal, siginfo_t* info, void* context, Handler handler) {
  if (self.inside && !is_fault(signal, *info)) {
    postpone(signal, info, *static_cast<ucontext_t*>(context));
    return;
  }
  if ((self.postponed.load(std::memory_order_relaxed) | self.blocked_by_us) == 0) [[likely]] {
    handler();
    return;
  }
  // A section has just ended. It must do the unblocking itself, since our return would undo it.
  const SignalBits postponed = self.postponed.exchange(0);
  const SignalBits blocked = self.blocked_by_us.exchange(0);
  handler();
  self.postponed |= postponed;
  self.blocked_by_us |= blocked;
}

void wrap_plain(int signal, siginfo_t* info, void* context) {
  // On x86-64 old programs read the context from a plain handler's third argument.
  const auto handler = reinterpret_cast<FullHandler>(
      reinterpret_cast<void (*)()>(wrapped[static_cast<std::size_t>(signal)].plain.load()));
  on_signal(signal, info, context, [&] { handler(signal, info, context); });
}

void wrap_full(int signal, siginfo_t* info, void* context) {
  const FullHandler handler = wrapped[static_cast<std::size_t>(signal)].full.load();
  on_signal(signal, info, context, [&] { handler(signal, info, context); });
}

bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
         action.sa_sigaction != wrap_plain && action.sa_sigaction != wrap_full;
}

struct sigaction wrap(Wrapped& slot, struct sigaction action) {
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    slot.full = std::exchange(action.sa_sigaction, wrap_full);
  } else {
    slot.plain = action.sa_handler;
    action.sa_sigaction = wrap_plain;
    action.sa_flags |= SA_SIGINFO;
  }
  return slot.installed = action;
}

}  // namespace

int set_wrapped_action(SetAction kernel, int signal, const struct sigaction* action,
                       struct sigaction* former) {
  if (signal <= 0 || signal >= NSIG) {
    return kernel(signal, action, former);
  }
  set_kernel_action = kernel;
  Wrapped& slot = wrapped[static_cast<std::size_t>(signal)];
  const PlainHandler plain = slot.plain;
  const FullHandler full = slot.full;
  struct sigaction ours {};
  if (action != nullptr && has_handler(*action)) {
    ours = wrap(slot, *action);
    action = &ours;
  }
  const int result = kernel(signal, action, former);
  if (result == 0 && former != nullptr && former->sa_sigaction == wrap_plain) {
    former->sa_handler = plain;
    former->sa_flags &= ~SA_SIGINFO;
  } else if (result == 0 && former != nullptr && former->sa_sigaction == wrap_full) {
    former->sa_sigaction = full;
  }
  return result;
}

void deliver_postponed_signals() {
  self.postponed = 0;
  change_mask(SIG_UNBLOCK, self.blocked_by_us.exchange(0));
}

bool is_interrupted(const sigset_t* mask) noexcept {
  const SignalBits postponed = self.postponed.load(std::memory_order_relaxed);
  return postponed != 0 && (mask == nullptr || (postponed & ~bits_of(*mask)) != 0);
}

bool postponed_signals_restart() noexcept {
  for (int signal = 1; signal < NSIG; ++signal) {
    if ((self.postponed & bit_of(signal)) != 0 &&
        (wrapped[static_cast<std::size_t>(signal)].installed.sa_flags & SA_RESTART) == 0) {
      return false;
    }
  }
  return true;
}

void deliver_under(const sigset_t* mask) {
  if (mask != nullptr) {
    constexpr timespec kAtOnce{};
    ::ppoll(nullptr, 0, &kAtOnce, mask);
  }
}

}  // namespace porpoise::sockets
