#include "provider/api/wait_object.hpp"

#include <sys/epoll.h>

#include "sisci/os/failure.hpp"

namespace porpoise::provider {

os::Deadline deadline_after(int milliseconds) noexcept {
  return milliseconds < 0 ? os::Deadline::max()
                          : os::Clock::now() + std::chrono::milliseconds(milliseconds);
}

WaitObject::~WaitObject() {
  if (bell_) {
    const Progress::Lock lock(progress_);
    progress_.alarm().strike(*bell_);
  }
}

int WaitObject::set_up(fi_wait_obj kind) {
  kind_ = kind;
  if (kind == FI_WAIT_FD) {
    const Result<> made = make_descriptor();
    return made ? 0 : refuse(made.error());
  }
  if (kind != FI_WAIT_NONE && kind != FI_WAIT_UNSPEC && kind != FI_WAIT_YIELD) {
    return refuse(FI_ENOSYS, "the wait object must be FI_WAIT_NONE, _UNSPEC, _YIELD or _FD");
  }
  return 0;
}

Result<> WaitObject::make_descriptor() {
  bell_ = TRY(os::Doorbell::create());
  epoll_ = os::Fd(::epoll_create1(EPOLL_CLOEXEC));
  for (const int member : {bell_->descriptor(), progress_.descriptor()}) {
    epoll_event event{.events = EPOLLIN, .data = {}};
    if (!epoll_ || ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, member, &event) != 0) {
      return fail_errno(errno, "make a descriptor to wait on");
    }
  }
  return {};
}

int WaitObject::wait(Progress::Lock& lock, const std::function<bool()>& done, int milliseconds,
                     int on_timeout) {
  if (kind_ == FI_WAIT_NONE) {
    return refuse(FI_EINVAL, "cannot wait on what was opened with FI_WAIT_NONE");
  }
  const Result<bool> is_done = progress_.wait(lock, done, deadline_after(milliseconds));
  if (!is_done) {
    return refuse(is_done.error());
  }
  return *is_done ? 0 : on_timeout;
}

int WaitObject::try_wait(const std::function<bool()>& done) {
  if (!bell_) {
    return refuse(FI_EINVAL, "fi_trywait() needs what was opened with FI_WAIT_FD");
  }
  return progress_.arm(*bell_, done) ? 0 : -FI_EAGAIN;
}

int WaitObject::control(int command, void* argument) const noexcept {
  if (command == FI_GETWAITOBJ) {
    *static_cast<fi_wait_obj*>(argument) = kind_;
    return 0;
  }
  if (command == FI_GETWAIT && epoll_) {
    *static_cast<int*>(argument) = epoll_.get();
    return 0;
  }
  return command == FI_GETWAIT ? -FI_ENODATA : -FI_ENOSYS;
}

}  // namespace porpoise::provider
