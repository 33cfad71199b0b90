#include "supersockets/preload/private_fd.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

#include <algorithm>

namespace porpoise::sockets {

constinit Table table;
constinit Lock PrivateFd::lock;

namespace {

constinit Object own_marker(Kind::own);
constinit Forever<std::vector<PrivateFd*>> private_fds;

/// We stay below FD_SETSIZE while we can: a larger table in the kernel would break programs that
/// pass select() their descriptor limit with an ordinary fd_set.
int lowest_acceptable_number() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const auto ceiling = static_cast<int>(std::min<rlim_t>(limit.rlim_cur, FD_SETSIZE));
  for (int fd = ceiling - 1; fd >= ceiling - std::max(ceiling / 8, 8) && fd > STDERR_FILENO; --fd) {
    if (table.find(fd) == nullptr && ::fcntl(fd, F_GETFD) < 0) {
      return fd;
    }
  }
  return ceiling;
}

}  // namespace

bool PrivateFd::copy_of(int fd) {
  reset();
  const std::lock_guard hold(lock);
  const int copy = fd >= 0 ? ::fcntl(fd, F_DUPFD_CLOEXEC, lowest_acceptable_number()) : -1;
  if (copy < 0) {
    return false;
  }
  if (copy >= Table::kSize || table.find(copy) != nullptr) {
    ::close(copy);
    return false;
  }
  table.set(copy, &own_marker);
  private_fds->push_back(this);
  fd_ = copy;
  return true;
}

void PrivateFd::reset() {
  if (*this) {
    const std::lock_guard hold(lock);
    std::erase(private_fds.value, this);
    table.set(fd_, nullptr);
    ::close(fd_.exchange(-1));
  }
}

bool PrivateFd::is_private(int fd) noexcept { return table.find(fd) == &own_marker; }

bool PrivateFd::any_exists() noexcept {
  const std::lock_guard hold(lock);
  return !private_fds->empty();
}

void PrivateFd::close_all_in_child() {
  while (!private_fds->empty()) {
    private_fds->back()->reset();
  }
}

}  // namespace porpoise::sockets
