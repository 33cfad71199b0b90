#include "sisci/os/standstill.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <filesystem>
#include <fstream>
#include <thread>

namespace porpoise::os {
namespace {

constexpr std::chrono::milliseconds kStandstillLimit{100};

// Sanitizers would object to reading a buffer's neighbours, or to memcpy doing so.
__attribute__((no_sanitize("address", "thread"))) std::uint64_t peek(
    const std::byte* place) noexcept {
  return *reinterpret_cast<const volatile std::uint64_t*>(place);
}

Fd open_userfaultfd() {
  // Without privilege, a system call that writes the pages meanwhile fails instead of waiting.
  for (const int scope : {0, UFFD_USER_MODE_ONLY}) {
    if (Fd fd(static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | scope))); fd) {
      return fd;
    }
  }
  return {};
}

/// Closing the descriptor lets the writers go on.
Fd protect_from_writes(Bytes pages) {
  Fd fd = open_userfaultfd();
  const uffdio_range range{reinterpret_cast<std::uintptr_t>(pages.data()), pages.size()};
  uffdio_api api{.api = UFFD_API, .features = 0, .ioctls = 0};
  uffdio_register watch{.range = range, .mode = UFFDIO_REGISTER_MODE_WP, .ioctls = 0};
  if (!fd || ::ioctl(fd.get(), UFFDIO_API, &api) != 0 ||
      ::ioctl(fd.get(), UFFDIO_REGISTER, &watch) != 0) {
    return {};
  }
  for (std::size_t at = 0; at < pages.size(); at += page_size()) {
    peek(&pages[at]);  // Only a page that is present can be protected.
  }
  uffdio_writeprotect protect{.range = range, .mode = UFFDIO_WRITEPROTECT_MODE_WP};
  return ::ioctl(fd.get(), UFFDIO_WRITEPROTECT, &protect) == 0 ? std::move(fd) : Fd();
}

bool is_running(const std::filesystem::path& task) {
  std::string status;
  std::getline(std::ifstream(task / "stat"), status, '\0');
  const std::size_t name_end = status.rfind(") ");
  // D is a page fault too, after which the thread makes its store at once.
  return name_end != std::string::npos &&
         (status[name_end + 2] == 'R' || status[name_end + 2] == 'D');
}

bool others_sleep() {
  const std::string self = std::to_string(::gettid());
  std::error_code error;
  for (std::filesystem::directory_iterator task("/proc/self/task", error), end; task != end;
       task.increment(error)) {
    if (task->path().filename() != self && is_running(task->path())) {
      return false;
    }
  }
  return !error;
}

bool await_others_sleeping() {
  const auto deadline = std::chrono::steady_clock::now() + kStandstillLimit;
  while (!others_sleep()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

}  // namespace

Standstill::Standstill(Bytes pages)
    : write_protection_(protect_from_writes(pages)),
      reached_(write_protection_ || await_others_sleeping()) {}

bool replace_keeping_content(Bytes pages, Region& fresh) noexcept {
  const auto copy = [&](std::size_t from, std::size_t to) {
    for (std::size_t at = from; at < to; at += sizeof(std::uint64_t)) {
      *reinterpret_cast<std::uint64_t*>(fresh.data() + at) = peek(&pages[at]);
    }
  };
  // The pages that may hold neighbours come last, closest to the move.
  copy(page_size(), pages.size());
  copy(0, page_size());
  return fresh.move_over(pages.data());
}

}  // namespace porpoise::os
