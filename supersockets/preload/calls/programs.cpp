// libc's functions that start other programs, confine this one, or end it.
#include <alloca.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <cstdarg>
#include <cstdio>

#include "supersockets/preload/descriptors.hpp"
#include "supersockets/preload/fork.hpp"
#include "supersockets/preload/interpose.hpp"
#include "supersockets/preload/process.hpp"

namespace porpoise::sockets {
namespace {

using Words = char* const*;

void before_spawn() { in_section(pin_inheritable_sockets); }

/// If the exec fails, the program goes on as before.
void before_exec() {
  before_spawn();
  in_section(prepare_exit);
}

/// Calls `run` with the listed arguments as an array, and with what follows their null.
template <class Run>
int with_listed(const char* first, va_list rest, Run run) {
  va_list counted;
  va_copy(counted, rest);
  std::size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(counted, const char*)) {
    ++count;
  }
  va_end(counted);
  // On the stack, since the child of a vfork could not give memory back.
  auto** words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (std::size_t index = 1; index < count; ++index) {
    words[index] = va_arg(rest, char*);
  }
  return run(words, rest);
}

}  // namespace

STAND_IN(int, execve, (const char* path, Words arguments, Words environment)) {
  before_exec();
  return next_execve(path, arguments, environment);
}

STAND_IN(int, execveat, (int at, const char* path, Words arguments, Words environment, int flags)) {
  before_exec();
  return next_execveat(at, path, arguments, environment, flags);
}

STAND_IN(int, fexecve, (int file, Words arguments, Words environment)) {
  before_exec();
  return next_fexecve(file, arguments, environment);
}

STAND_IN(int, execvpe, (const char* name, Words arguments, Words environment)) {
  before_exec();
  return next_execvpe(name, arguments, environment);
}

NEW_ENTRY(int, execv, (const char* path, Words arguments)) {
  return our_execve(path, arguments, environ);
}

NEW_ENTRY(int, execvp, (const char* name, Words arguments)) {
  return our_execvpe(name, arguments, environ);
}

NEW_ENTRY(int, execl, (const char* path, const char* first, ...)) {
  va_list rest;
  va_start(rest, first);
  const int result = with_listed(
      first, rest, [&](Words words, va_list /*rest*/) { return our_execv(path, words); });
  va_end(rest);
  return result;
}

NEW_ENTRY(int, execlp, (const char* name, const char* first, ...)) {
  va_list rest;
  va_start(rest, first);
  const int result = with_listed(
      first, rest, [&](Words words, va_list /*rest*/) { return our_execvp(name, words); });
  va_end(rest);
  return result;
}

NEW_ENTRY(int, execle, (const char* path, const char* first, ...)) {
  va_list rest;
  va_start(rest, first);
  const int result = with_listed(first, rest, [&](Words words, va_list after) {
    return our_execve(path, words, va_arg(after, Words));
  });
  va_end(rest);
  return result;
}

STAND_IN(int, posix_spawn,
         (pid_t * child, const char* path, const posix_spawn_file_actions_t* actions,
          const posix_spawnattr_t* attributes, Words arguments, Words environment)) {
  before_spawn();
  return next_posix_spawn(child, path, actions, attributes, arguments, environment);
}

STAND_IN(int, posix_spawnp,
         (pid_t * child, const char* name, const posix_spawn_file_actions_t* actions,
          const posix_spawnattr_t* attributes, Words arguments, Words environment)) {
  before_spawn();
  return next_posix_spawnp(child, name, actions, attributes, arguments, environment);
}

STAND_IN(int, posix_spawn_file_actions_adddup2,
         (posix_spawn_file_actions_t * actions, int fd, int target)) {
  keep_in_kernel(fd, Reason::inherited);
  return next_posix_spawn_file_actions_adddup2(actions, fd, target);
}

STAND_IN(int, system, (const char* command)) {
  before_spawn();
  return next_system(command);
}

STAND_IN(FILE*, popen, (const char* command, const char* mode)) {
  before_spawn();
  return next_popen(command, mode);
}

// A child that runs no fork handlers counts as a borrower for good.
STAND_IN(pid_t, _Fork, ()) {
  in_section([] { pin_all_sockets(Reason::inherited); });
  return next__Fork();
}

STAND_IN(int, clone, (int (*run)(void*), void* stack, int flags, void* argument, ...)) {
  va_list rest;
  va_start(rest, argument);
  const std::array more{va_arg(rest, void*), va_arg(rest, void*), va_arg(rest, void*)};
  va_end(rest);
  if ((flags & CLONE_VM) == 0) {
    in_section([] { pin_all_sockets(Reason::inherited); });
  }
  return next_clone(run, stack, flags, argument, more[0], more[1], more[2]);
}

// Ours must be registered first, so that the program's own handlers run outside of them.
STAND_IN(int, __register_atfork,
         (void (*before)(), void (*parent)(), void (*child)(), void* owner)) {
  in_section(ensure_started);
  return next___register_atfork(before, parent, child, owner);
}

STAND_IN(void, _exit, (int status)) {
  in_section(prepare_exit);
  next__exit.get()(status);
}
SAME_AS(_exit, _Exit);

STAND_IN(int, prctl, (int option, ...)) {
  va_list rest;
  va_start(rest, option);
  const std::array words{va_arg(rest, unsigned long), va_arg(rest, unsigned long),
                         va_arg(rest, unsigned long), va_arg(rest, unsigned long)};
  va_end(rest);
  // A filter that is null only asks whether the kernel has them.
  if (option == PR_SET_SECCOMP && (words[0] == SECCOMP_MODE_STRICT || words[1] != 0)) {
    in_section([] { retire(Reason::sandboxed); });
  }
  return next_prctl(option, words[0], words[1], words[2], words[3]);
}

}  // namespace porpoise::sockets
