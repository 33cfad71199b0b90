// libc's functions that wait for descriptors.
#include "supersockets/preload/calls/stand_ins.hpp"
#include "supersockets/preload/descriptors.hpp"
#include "supersockets/preload/epolling.hpp"
#include "supersockets/preload/polling.hpp"

namespace porpoise::sockets {
namespace {

Duration of_milliseconds(int timeout) {
  return timeout < 0 ? kNoLimit : std::chrono::milliseconds(timeout);
}

/// Nothing for one that the kernel refuses.
std::optional<Duration> of_timespec(const timespec* timeout) {
  if (timeout == nullptr) {
    return kNoLimit;
  }
  const bool is_valid =
      timeout->tv_sec >= 0 && timeout->tv_nsec >= 0 && timeout->tv_nsec < std::nano::den;
  return is_valid ? std::optional(to_duration(*timeout)) : std::nullopt;
}

/// This one may have more than a second in its microseconds.
std::optional<Duration> of_timeval(const timeval* timeout) {
  if (timeout == nullptr) {
    return kNoLimit;
  }
  const timespec exact{.tv_sec = std::min<time_t>(timeout->tv_sec, time_t{1} << 40) +
                                 timeout->tv_usec / std::micro::den,
                       .tv_nsec = timeout->tv_usec % std::micro::den * 1000};
  return timeout->tv_usec >= 0 && timeout->tv_sec >= 0 ? of_timespec(&exact) : std::nullopt;
}

int to_int(long result) { return static_cast<int>(to_libc(result)); }

}  // namespace

STAND_IN(int, poll, (pollfd * entries, nfds_t count, int timeout)) {
  KernelPoll kernel_poll;
  const auto result = serve_poll({entries, count}, of_milliseconds(timeout), nullptr, kernel_poll);
  return result ? to_int(*result) : next_poll(entries, count, timeout);
}
SAME_AS(poll, __poll);

STAND_IN(int, ppoll,
         (pollfd * entries, nfds_t count, const timespec* timeout, const sigset_t* mask)) {
  KernelPoll kernel_poll;
  const auto limit = of_timespec(timeout);
  const auto result =
      limit ? serve_poll({entries, count}, *limit, mask, kernel_poll) : std::nullopt;
  return result ? to_int(*result) : next_ppoll(entries, count, timeout, mask);
}

NEW_ENTRY(int, __poll_chk, (pollfd * entries, nfds_t count, int timeout, size_t room)) {
  require_fit(count, room / sizeof(pollfd));
  return our_poll(entries, count, timeout);
}

NEW_ENTRY(int, __ppoll_chk,
          (pollfd * entries, nfds_t count, const timespec* timeout, const sigset_t* mask,
           size_t room)) {
  require_fit(count, room / sizeof(pollfd));
  return our_ppoll(entries, count, timeout, mask);
}

STAND_IN(int, select, (int count, fd_set* in, fd_set* out, fd_set* urgent, timeval* timeout)) {
  KernelPoll kernel_poll;
  const auto limit = of_timeval(timeout);
  const bool counts_down = limit && *limit != kNoLimit && *limit != Duration::zero();
  const Time deadline = counts_down ? Clock::now() + *limit : Time();
  const auto result =
      limit ? serve_select({count, {in, out, urgent}}, *limit, nullptr, kernel_poll) : std::nullopt;
  if (!result) {
    return next_select(count, in, out, urgent, timeout);
  }
  if (counts_down) {
    const timespec left = to_timespec(std::max(deadline - Clock::now(), Duration::zero()));
    *timeout = {.tv_sec = left.tv_sec, .tv_usec = left.tv_nsec / 1000};
  }
  return to_int(*result);
}
SAME_AS(select, __select);

STAND_IN(int, pselect,
         (int count, fd_set* in, fd_set* out, fd_set* urgent, const timespec* timeout,
          const sigset_t* mask)) {
  KernelPoll kernel_poll;
  const auto limit = of_timespec(timeout);
  const auto result =
      limit ? serve_select({count, {in, out, urgent}}, *limit, mask, kernel_poll) : std::nullopt;
  return result ? to_int(*result) : next_pselect(count, in, out, urgent, timeout, mask);
}

STAND_IN(int, epoll_create, (int size)) {
  return track(with_room([&] { return next_epoll_create(size); }), Birth::epoll_set);
}

STAND_IN(int, epoll_create1, (int flags)) {
  return track(with_room([&] { return next_epoll_create1(flags); }), Birth::epoll_set);
}

STAND_IN(int, epoll_ctl, (int set, int operation, int fd, epoll_event* event)) {
  const auto result = serve_epoll_control(set, operation, fd, event);
  return result ? to_int(*result) : next_epoll_ctl(set, operation, fd, event);
}

STAND_IN(int, epoll_wait, (int set, epoll_event* events, int room, int timeout)) {
  const auto in_kernel = [&] { return next_epoll_wait(set, events, room, timeout); };
  return serve_epoll_wait({set, events, room, of_milliseconds(timeout), nullptr},
                          std::ref(in_kernel));
}

STAND_IN(int, epoll_pwait,
         (int set, epoll_event* events, int room, int timeout, const sigset_t* mask)) {
  const auto in_kernel = [&] { return next_epoll_pwait(set, events, room, timeout, mask); };
  return serve_epoll_wait({set, events, room, of_milliseconds(timeout), mask}, std::ref(in_kernel));
}

STAND_IN(int, epoll_pwait2,
         (int set, epoll_event* events, int room, const timespec* timeout, const sigset_t* mask)) {
  const auto in_kernel = [&] { return next_epoll_pwait2(set, events, room, timeout, mask); };
  const auto limit = of_timespec(timeout);
  return limit ? serve_epoll_wait({set, events, room, *limit, mask}, std::ref(in_kernel))
               : in_kernel();
}

}  // namespace porpoise::sockets
