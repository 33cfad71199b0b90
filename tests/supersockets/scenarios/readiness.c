// poll, select and epoll.
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "tests/supersockets/scenarios/harness.h"

SCENARIO(each_arrival_is_an_edge) {
  const struct Pair pair = warm_pair();
  const int set = new_set(pair.b, EPOLLIN | EPOLLET);
  say(pair.a, "1");
  EXPECT(next_events(set, PATIENCE), EPOLLIN);
  EXPECT(next_events(set, MOMENT), 0);
  say(pair.a, "2");
  EXPECT(next_events(set, PATIENCE), EPOLLIN);
  EXPECT(next_events(set, 0), 0);
  EXPECT(epoll_ctl(set, EPOLL_CTL_MOD, pair.b, &(struct epoll_event){EPOLLIN | EPOLLET, {0}}), 0);
  EXPECT(next_events(set, 0), EPOLLIN);
}

SCENARIO(promotion_neither_repeats_an_edge_nor_loses_one) {
  const struct Pair pair = cold_pair();
  const int set = new_set(pair.b, EPOLLIN | EPOLLOUT | EPOLLET);
  EXPECT(next_events(set, 0), EPOLLOUT);
  for (int on_rings = 0; on_rings < 50;) {
    const unsigned long long before = tcp_bytes(pair.a);
    say(pair.a, "x");
    CHECK(next_events(set, PATIENCE) == (EPOLLIN | EPOLLOUT));
    nap(1);
    CHECK(next_events(set, 0) == 0);
    hear(pair.b, "x");
    on_rings += !accelerated || tcp_bytes(pair.a) == before;
  }
}

SCENARIO(a_level_is_reported_each_time_by_each_set) {
  const struct Pair pair = warm_pair();
  const int sets[] = {new_set(pair.b, EPOLLIN), new_set(pair.b, EPOLLIN | EPOLLOUT)};
  say(pair.a, "x");
  for (int round = 0; round < 2; ++round) {
    EXPECT(next_events(sets[0], PATIENCE), EPOLLIN);
    EXPECT(next_events(sets[1], PATIENCE), EPOLLIN | EPOLLOUT);
  }
}

static long wait_a_while(int set) { return next_events(set, 500); }
static long wait_for_event(int set) { return next_events(set, PATIENCE); }

SCENARIO(one_shot_wakes_one_waiter_until_armed_again) {
  const struct Pair pair = warm_pair();
  const int set = new_set(pair.b, EPOLLIN | EPOLLONESHOT);
  struct Task waiters[3];
  for (int index = 0; index < 3; ++index) {
    start_sleeper(&waiters[index], wait_a_while, set);
  }
  say(pair.a, "x");
  EXPECT(join_task(&waiters[0]) + join_task(&waiters[1]) + join_task(&waiters[2]), EPOLLIN);
  close(pair.a);
  EXPECT(next_events(set, MOMENT), 0);
  struct epoll_event again = {EPOLLIN | EPOLLONESHOT, {0}};
  EXPECT(epoll_ctl(set, EPOLL_CTL_MOD, pair.b, &again), 0);
  EXPECT(next_events(set, PATIENCE), EPOLLIN);
  EXPECT(next_events(set, 0), 0);
}

SCENARIO(a_one_shot_loop_gets_promoted) {
  const struct Pair pair = cold_pair();
  const int set = new_set(pair.b, EPOLLIN | EPOLLONESHOT);
  for (int on_rings = 0; on_rings < 50;) {
    const unsigned long long before = tcp_bytes(pair.a);
    say(pair.a, "x");
    CHECK(next_events(set, PATIENCE) == EPOLLIN && next_events(set, 0) == 0);
    hear(pair.b, "x");
    MUST(epoll_ctl(set, EPOLL_CTL_MOD, pair.b, &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {0}}));
    on_rings += !accelerated || tcp_bytes(pair.a) == before;
  }
}

static long poll_for_input(int fd) { return events_within(fd, POLLIN, PATIENCE); }

SCENARIO(a_nested_set_wakes_the_outer_wait) {
  for (int by_epoll = 0; by_epoll < 2; ++by_epoll) {
    const struct Pair pair = warm_pair();
    const int inner = new_set(pair.b, EPOLLIN);
    struct Task outer;
    start_sleeper(&outer, by_epoll ? wait_for_event : poll_for_input,
                  by_epoll ? new_set(inner, EPOLLIN) : inner);
    say(pair.a, "x");
    EXPECT(join_task(&outer), POLLIN);
    EXPECT(next_events(inner, 0), EPOLLIN);
    hear(pair.b, "x");
    EXPECT(events_within(inner, POLLIN, 0), 0);
  }
}

SCENARIO(a_socket_added_during_a_wait_wakes_it) {
  for (int has_member = 0; has_member < 2; ++has_member) {
    const struct Pair pair = warm_pair();
    const int set = has_member ? new_set(warm_pair().a, EPOLLIN) : MUST(epoll_create1(0));
    const unsigned long long before = tcp_bytes(pair.a);
    struct Task waiter;
    start_sleeper(&waiter, wait_for_event, set);
    say(pair.a, "x");
    MUST(watch(set, pair.b, EPOLLIN));
    EXPECT(join_task(&waiter), EPOLLIN);
    CHECK(!accelerated || tcp_bytes(pair.a) == before);
  }
}

SCENARIO(a_waiter_from_before_the_promotion_still_wakes) {
  long (*const waits[])(int) = {poll_for_input, read_some, wait_for_event};
  for (int kind = 0; kind < 3; ++kind) {
    const struct Pair pair = cold_pair();
    struct Task waiter;
    start_sleeper(&waiter, waits[kind], kind == 2 ? new_set(pair.a, EPOLLIN) : pair.a);
    for (int on_rings = 0; on_rings < 50;) {
      const unsigned long long before = tcp_bytes(pair.a);
      say(pair.a, "one way");
      hear(pair.b, "one way");
      on_rings += !accelerated || tcp_bytes(pair.a) == before;
    }
    say(pair.b, "x");
    EXPECT(join_task(&waiter), 1);
  }
}

SCENARIO(a_threaded_program_that_polls_gets_promoted) {
  const struct Pair pair = cold_pair();
  struct Task bystander;
  start_sleeper(&bystander, read_some, kernel_pair().a);
  EXPECT(events_within(pair.b, POLLIN, 1), 0);
  warm_up(pair);
}

SCENARIO(a_registration_lasts_until_the_last_close) {
  const struct Pair pair = warm_pair();
  const int set = new_set(pair.b, EPOLLIN);
  const int copy = MUST(dup(pair.b));
  close(pair.b);
  say(pair.a, "x");
  EXPECT(next_events(set, PATIENCE), EPOLLIN);
  close(copy);
  EXPECT(next_events(set, 0), 0);

  const struct Pair other = warm_pair();
  MUST(watch(set, other.b, EPOLLIN));
  say(other.a, "x");
  close(other.b);
  EXPECT(next_events(set, MOMENT), 0);
}

SCENARIO(a_busy_socket_starves_nothing) {
  struct sockaddr_in address;
  int ends[2];
  MUST(pipe(ends));
  const struct Pair pairs[] = {warm_pair(), warm_pair()};
  const int timer = MUST(timerfd_create(CLOCK_MONOTONIC, 0));
  const int all[] = {pairs[0].b, pairs[1].b, ends[0], timer, listen_on_loopback(&address)};
  const int set = MUST(epoll_create1(0));
  for (int index = 0; index < 5; ++index) {
    MUST(epoll_ctl(set, EPOLL_CTL_ADD, all[index], &(struct epoll_event){EPOLLIN, {.fd = index}}));
  }
  say(pairs[0].a, "x");
  struct epoll_event event;
  for (int count = 0; count < 1000; ++count) {
    CHECK(epoll_wait(set, &event, 1, 0) == 1);
  }
  say(pairs[1].a, "x");
  say(ends[1], "x");
  MUST(timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL));
  connect_to(&address);
  nap(5);
  int served = 0;
  for (int count = 0; count < 20; ++count) {
    CHECK(epoll_wait(set, &event, 1, 0) == 1);
    served |= 1 << event.data.fd;
  }
  EXPECT(served, 31);
}

SCENARIO(select_keeps_time_and_writes_back_what_is_left) {
  const struct Pair pair = warm_pair();
  for (int with_socket = 0; with_socket < 2; ++with_socket) {
    fd_set in;
    FD_ZERO(&in);
    FD_SET(pair.b, &in);
    struct timeval limit = {0, MOMENT * 1000};
    const double start = seconds();
    EXPECT(select(with_socket ? pair.b + 1 : 0, &in, NULL, NULL, &limit), 0);
    EXPECT(seconds() - start >= MOMENT / 1000.0, true);
    EXPECT(limit.tv_usec, 0);
    SAW(FD_ISSET(pair.b, &in));
  }
  say(pair.a, "x");
  fd_set sets[3];
  FD_ZERO(&sets[0]);
  FD_SET(pair.a, &sets[0]);
  FD_SET(pair.b, &sets[0]);
  sets[1] = sets[2] = sets[0];
  struct timeval limit = {100, 0};
  EXPECT(select(getdtablesize(), &sets[0], &sets[1], &sets[2], &limit), 3);
  EXPECT(limit.tv_sec >= 90, true);
  EXPECT(FD_ISSET(pair.b, &sets[0]) && !FD_ISSET(pair.a, &sets[0]), true);
  FD_SET(40, &sets[0]);
  EXPECT(pselect(41, &sets[0], NULL, NULL, NULL, NULL), -EBADF);
  EXPECT(select(41, &sets[1], NULL, NULL, &(struct timeval){0, -1}), -EINVAL);
}

SCENARIO(poll_mixes_rings_with_other_descriptors) {
  const struct Pair pair = warm_pair();
  int ends[2];
  MUST(pipe(ends));
  struct pollfd all[] = {{pair.b, POLLIN, 7}, {-1, POLLIN, 7}, {ends[0], POLLIN, 7}, {40, 0, 7}};
  EXPECT(poll(all, 3, 0), 0);
  say(pair.a, "x");
  say(ends[1], "x");
  EXPECT(poll(all, 4, PATIENCE), 3);
  for (int index = 0; index < 4; ++index) {
    SAW(all[index].revents);
  }
}

static size_t write_until_full(int fd) {
  static unsigned char bytes[30000];
  size_t total = 0;
  // The kernel finds more room as acknowledgements come in.
  do {
    for (long size = 0; size != -EAGAIN; size = outcome(write(fd, bytes, sizeof bytes))) {
      CHECK(size >= 0);
      total += (size_t)size;
      fill(bytes, sizeof bytes, total);
    }
  } while (events_within(fd, POLLOUT, 300) != 0);
  return total;
}

SCENARIO(a_full_socket_is_writable_only_once_there_is_room) {
  const struct Pair pair = warm_pair();
  const int set = new_set(pair.a, EPOLLOUT | EPOLLET);
  set_nonblocking(pair.a);
  EXPECT(next_events(set, 0), EPOLLOUT);
  const size_t total = write_until_full(pair.a);
  EXPECT(total > 1000000, true);
  EXPECT(next_events(set, MOMENT), 0);
  receive_stream(pair.b, total);
  EXPECT(next_events(set, PATIENCE), EPOLLOUT);
}

static long receive_slowly(int fd) {
  receive_stream(fd, 30 << 20);
  return 0;
}

SCENARIO(an_edge_triggered_writer_is_told_of_room) {
  const struct Pair pair = warm_pair();
  const int set = new_set(pair.a, EPOLLOUT | EPOLLET);
  set_nonblocking(pair.a);
  unsigned char* bytes = malloc(30 << 20);
  fill(bytes, 30 << 20, 0);
  struct Task reader;
  start_task(&reader, receive_slowly, pair.b);
  for (size_t done = 0; done < 30 << 20;) {
    CHECK(next_events(set, PATIENCE) == EPOLLOUT);
    const long size = outcome(write(pair.a, bytes + done, (30 << 20) - done));
    CHECK(size > 0 || size == -EAGAIN);
    done += size > 0 ? (size_t)size : 0;
  }
  join_task(&reader);
  free(bytes);
}

static long echo_after_poll(int fd) {
  const int set = new_set(fd, EPOLLIN | EPOLLET);
  char byte = 0;
  for (int turn = 0;; ++turn) {
    CHECK(turn % 3 != 0 || next_events(set, PATIENCE) != 0);
    CHECK(turn % 3 != 1 || poll_for_input(fd) != 0);
    if (MUST(read(fd, &byte, 1)) == 0) {
      return 0;
    }
    MUST(write(fd, &byte, 1));
  }
}

SCENARIO(no_wake_up_is_lost) {
  const struct Pair pair = warm_pair();
  MUST(setsockopt(pair.a, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){20, 0},
                  sizeof(struct timeval)));
  struct Task server;
  start_task(&server, echo_after_poll, pair.b);
  const unsigned long long before = tcp_bytes(pair.a);
  for (int round = 0; round < 6000; ++round) {
    // Sweeps across the moment at which the reader stops spinning.
    for (const double end = seconds() + round % 100 * 1e-6; seconds() < end;) {
    }
    say(pair.a, "x");
    CHECK(read_some(pair.a) == 1);
  }
  // A byte that lay unread would have come by TCP in the end.
  CHECK(!accelerated || tcp_bytes(pair.a) == before);
  close(pair.a);
  join_task(&server);
}

static int unread(int fd) {
  int size = -1;
  MUST(ioctl(fd, FIONREAD, &size));
  return size;
}

SCENARIO(fionread_counts_what_is_left) {
  const struct Pair pair = warm_pair();
  char bytes[100] = "";
  EXPECT(unread(pair.b), 0);
  MUST(write(pair.a, bytes, 100));
  MUST(read(pair.b, bytes, 40));
  EXPECT(unread(pair.b), 60);
}

SCENARIO(a_low_water_mark_holds_back_readiness_only) {
  const struct Pair pair = warm_pair();
  say(pair.a, "12345");
  set_int(pair.b, SOL_SOCKET, SO_RCVLOWAT, 10);
  EXPECT(events_within(pair.b, POLLIN, MOMENT), 0);
  EXPECT(try_read(pair.b), 5);
}

static long count_switches(void) {
  struct rusage usage;
  MUST(getrusage(RUSAGE_SELF, &usage));
  return usage.ru_nvcsw;
}

SCENARIO(an_idle_waiter_sleeps_after_many_reconnects) {
  const int set = MUST(epoll_create1(0));
  struct Pair pair = {-1, -1};
  for (int round = 0; round < 20; ++round) {
    close(pair.a);
    close(pair.b);
    pair = warm_pair();
    MUST(watch(set, pair.b, EPOLLIN));
  }
  const long switches = count_switches();
  const clock_t used = clock();
  EXPECT(next_events(set, 500), 0);
  EXPECT(count_switches() - switches < 10, true);
  EXPECT(clock() - used < CLOCKS_PER_SEC / 10, true);
}
