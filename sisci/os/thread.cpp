#include "sisci/os/thread.hpp"

#include <cerrno>

#include "sisci/os/failure.hpp"

namespace porpoise::os {
namespace {

using Body = std::function<void()>;

void* run_body(void* argument) {
  const std::unique_ptr<Body> body(static_cast<Body*>(argument));
  (*body)();
  return nullptr;
}

}  // namespace

Result<cpu_set_t> cpu_set_of(std::span<const int> cpus) {
  cpu_set_t set{};
  if (cpus.empty() && ::sched_getaffinity(0, sizeof set, &set) != 0) {
    return fail_errno(errno, "read this thread's CPU affinity");
  }
  for (const int cpu : cpus) {
    if (cpu < 0 || cpu >= CPU_SETSIZE) {
      return fail(Errc::invalid_argument, "there is no CPU {}; `lscpu` lists this host's", cpu);
    }
    CPU_SET(static_cast<std::size_t>(cpu), &set);
  }
  return set;
}

NoSignals::NoSignals() noexcept {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before_);
}

Result<Thread> Thread::start(const char* name, const cpu_set_t& cpus, Body body) {
  auto owned_body = std::make_unique<Body>(std::move(body));
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus);

  // The new thread inherits the mask, so no signal can reach it even for a moment.
  const NoSignals quiet;
  pthread_t thread{};
  const int error = ::pthread_create(&thread, &attributes, run_body, owned_body.get());
  ::pthread_attr_destroy(&attributes);

  if (error == EINVAL) {
    return fail(Errc::invalid_argument,
                "this process may use none of the CPUs chosen for library threads; `lscpu` lists "
                "this host's");
  }
  if (error != 0) {
    return fail(Errc::limit_reached, "cannot start the thread {}; raise `ulimit -u`", name);
  }
  std::ignore = owned_body.release();
  ::pthread_setname_np(thread, name);
  return Thread(thread);
}

void Thread::detach() noexcept {
  if (std::exchange(owned_, false)) {
    ::pthread_detach(thread_);
  }
}

Thread::~Thread() {
  if (is_current()) {
    detach();
  } else if (owned_) {
    ::pthread_join(thread_, nullptr);
  }
}

}  // namespace porpoise::os
