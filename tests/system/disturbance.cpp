#include "tests/system/disturbance.hpp"

#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <bit>
#include <span>

#include "sisci/os/fd.hpp"
#include "tests/rig/needs.hpp"
#include "tests/rig/procfs.hpp"
#include "tests/rig/syscall.hpp"
#include "tests/rig/wait.hpp"

namespace {

thread_local long allocation_count = 0;

}  // namespace

#ifndef PORPOISE_SANITIZED
// These take the place of glibc's for the whole process, operator new and the library included.
#pragma GCC visibility push(default)
extern "C" {

// glibc's own allocator, under the names that it keeps for this purpose.
void* glibc_malloc(std::size_t size) __asm__("__libc_malloc");
void* glibc_calloc(std::size_t count, std::size_t size) __asm__("__libc_calloc");
void* glibc_realloc(void* block, std::size_t size) __asm__("__libc_realloc");
void* glibc_memalign(std::size_t alignment, std::size_t size) __asm__("__libc_memalign");

void* malloc(std::size_t size) noexcept {
  ++allocation_count;
  return glibc_malloc(size);
}

void* calloc(std::size_t nmemb, std::size_t size) noexcept {
  ++allocation_count;
  return glibc_calloc(nmemb, size);
}

void* realloc(void* ptr, std::size_t size) noexcept {
  ++allocation_count;
  return glibc_realloc(ptr, size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  ++allocation_count;
  return glibc_memalign(alignment, size);
}

int posix_memalign(void** memptr, std::size_t alignment, std::size_t size) noexcept {
  *memptr = aligned_alloc(alignment, size);
  return *memptr != nullptr ? 0 : ENOMEM;
}
}
#pragma GCC visibility pop
#endif

namespace porpoise::test {
namespace {

// Reads a byte of every page of the program and its libraries.
void page_in_code() {
  const auto touch = [](dl_phdr_info* object, std::size_t /*size*/, void* /*data*/) {
    for (const auto& part : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (part.p_type != PT_LOAD) {
        continue;
      }
      const auto* start = std::bit_cast<const volatile char*>(object->dlpi_addr + part.p_vaddr);
      for (std::size_t offset = 0; offset < part.p_filesz; offset += 1024) {
        (void)start[offset];
      }
    }
    return 0;
  };
  ::dl_iterate_phdr(touch, nullptr);
}

[[gnu::noinline]] void page_in_stack() {
  std::array<volatile char, 65536> frame;
  for (volatile char& byte : frame) {
    byte = 0;
  }
}

// From now on, each system call of this thread waits until the returned descriptor lets it pass.
int hold_system_calls() {
  sock_filter ask{.code = BPF_RET | BPF_K, .jt = 0, .jf = 0, .k = SECCOMP_RET_USER_NOTIF};
  const sock_fprog filter{.len = 1, .filter = &ask};
  checked(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
  return static_cast<int>(checked(
      ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter),
      "seccomp"));
}

// Lets every call pass until the thread has ended, and returns those made while `watching`.
std::vector<int> pass_system_calls(int listener, const std::atomic<bool>& watching) {
  std::vector<int> calls;
  while (readable(listener, 2 * kPatience)) {
    seccomp_notif call{};
    if (::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) {
      continue;
    }
    if (watching) {
      calls.push_back(call.data.nr);
    }
    seccomp_notif_resp answer{
        .id = call.id, .val = 0, .error = 0, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
  }
  return calls;
}

}  // namespace

Disturbances disturbances_of(const std::function<void()>& warm_up,
                             const std::function<void()>& work) {
  Disturbances found;
  std::atomic<int> listener = -1;
  std::atomic<bool> watching = false;
  auto worker = in_background([&] {
    listener = hold_system_calls();
    page_in_code();
    page_in_stack();
    warm_up();
    const long faults = page_faults();
    const long allocations = allocation_count;
    watching = true;
    work();
    watching = false;
    found.allocations = allocation_count - allocations;
    found.page_faults = page_faults() - faults;
  });
  if (!eventually([&] { return listener >= 0; })) {
    throw std::runtime_error("the seccomp filter was not installed");
  }
  found.system_calls = pass_system_calls(os::Fd(listener).get(), watching);
  worker.join();
  return found;
}

}  // namespace porpoise::test
