// Waiting for datagrams.
#include <sys/select.h>
#include <sys/time.h>

#include "tests/supersockets/scenarios/datagram_harness.h"

SCENARIO(udp_levels_from_both_kinds_of_sender) {
  const struct Udp b = udp();
  const struct Udp senders[] = {udp(), kernel_udp()};
  const int set = new_set(b.fd, EPOLLIN);
  warm_flow(senders[0], b);
  for (int turn = 0; turn < 400; ++turn) {
    const struct Udp from = senders[turn % 50 == 49];
    CHECK(events_within(b.fd, POLLIN | POLLOUT, 0) == POLLOUT && next_events(set, 0) == 0);
    send_text(from, b, "x");
    CHECK(next_events(set, 0) == EPOLLIN && next_events(set, 0) == EPOLLIN);
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(b.fd, &readable);
    CHECK(select(b.fd + 1, &readable, NULL, NULL, &(struct timeval){0}) == 1);
    CHECK(try_read(b.fd) == 1);
  }
}

SCENARIO(udp_edges_and_one_shots) {
  const struct Udp a = udp(), b = udp(), plain = kernel_udp();
  warm_flow(a, b);
  const int set = new_set(b.fd, EPOLLIN | EPOLLET);
  for (int turn = 0; turn < 5; ++turn) {
    send_text(turn % 2 == 0 ? a : plain, b, "x");
    EXPECT(next_events(set, PATIENCE), EPOLLIN);
    EXPECT(next_events(set, 0), 0);
  }
  struct epoll_event once = {EPOLLIN | EPOLLONESHOT, {0}};
  MUST(epoll_ctl(set, EPOLL_CTL_MOD, b.fd, &once));
  EXPECT(next_events(set, 0), EPOLLIN);
  send_text(a, b, "x");
  EXPECT(next_events(set, MOMENT), 0);
  MUST(epoll_ctl(set, EPOLL_CTL_MOD, b.fd, &once));
  EXPECT(next_events(set, 0), EPOLLIN);
}

SCENARIO(udp_nested_epoll_sees_what_was_unread) {
  const struct Udp a = udp(), b = udp();
  const int inner = new_set(b.fd, EPOLLIN);
  warm_flow(a, b);
  send_text(a, b, "unread");
  check_on_ring(b);
  EXPECT(next_events(new_set(inner, EPOLLIN), PATIENCE), EPOLLIN);
  receive_text(b, a, "unread");
}

static long poll_and_read(int fd) { return events_within(fd, POLLIN, PATIENCE) * try_read(fd); }

static long epoll_and_read(int fd) {
  const int set = new_set(fd, EPOLLIN | EPOLLET);
  const long result = next_events(set, PATIENCE) * try_read(fd);
  close(set);
  return result;
}

SCENARIO(udp_sleepers_wake_for_both_kinds_of_sender) {
  const struct Udp b = udp();
  const struct Udp senders[] = {udp(), kernel_udp()};
  long (*const waits[])(int) = {read_some, poll_and_read, epoll_and_read};
  for (int turn = 0; turn < 6; ++turn) {
    warm_flow(senders[0], b);
    struct Task task;
    start_sleeper(&task, waits[turn / 2], b.fd);
    send_text(senders[turn % 2], b, "wake");
    EXPECT(join_task(&task), 4);
  }
}

static long count_until_empty_datagram(int fd) {
  long count = 0;
  for (char byte = 0;; ++count) {
    struct Udp source = {.size = sizeof source.name};
    if (MUST(recvfrom(fd, &byte, 1, 0, &source.name.any, &source.size)) == 0) {
      return count;
    }
    MUST(sendto(fd, &byte, 1, 0, &source.name.any, source.size));
  }
}

SCENARIO(udp_threads_get_each_datagram_once_and_no_wake_up_is_lost) {
  const struct Udp a = udp(), b = udp();
  struct Task tasks[3];
  for (int index = 0; index < 3; ++index) {
    start_sleeper(&tasks[index], count_until_empty_datagram, b.fd);
  }
  for (int round = 0; round < 5000; ++round) {
    send_text(a, b, "x");
    receive_text(a, b, "x");
    for (const double until = seconds() + round % 100 * 1e-6; seconds() < until;) {
    }
  }
  warm_flow(b, a);
  for (int index = 0; index < 3; ++index) {
    send_text(a, b, "");
  }
  EXPECT(join_task(&tasks[0]) + join_task(&tasks[1]) + join_task(&tasks[2]), 5000);
}

SCENARIO(udp_a_busy_ring_does_not_starve_a_plain_sender) {
  const struct Udp a = udp(), b = udp(), plain = kernel_udp();
  for (int round = 0; round < 100; ++round) {
    warm_flow(a, b);
  }
  send_text(plain, b, "plain");
  for (int calls = 0; send_text(a, b, "x") == 1 && read_some(b.fd) != 5;) {
    CHECK(++calls < 100);
  }
}

static void do_nothing(int number) { (void)number; }

SCENARIO(udp_time_limits_and_signals) {
  const struct Udp a = udp(), b = udp();
  warm_flow(a, b);
  for (int flags = 0; flags <= SA_RESTART; flags += SA_RESTART) {
    MUST(
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = flags}, NULL));
    struct Task task;
    start_sleeper(&task, read_some, b.fd);
    pthread_kill(task.thread, SIGUSR1);
    if (flags != 0) {
      await_sleep(task.id);
      send_text(a, b, "late");
    }
    EXPECT(join_task(&task), flags != 0 ? 4 : -EINTR);
  }
  const struct timeval limit = {0, MOMENT * 1000};
  MUST(setsockopt(b.fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit));
  EXPECT(read_some(b.fd), -EAGAIN);
  MUST(setsockopt(b.fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0}, sizeof limit));
  set_nonblocking(b.fd);
  EXPECT(read_some(b.fd), -EAGAIN);
}

SCENARIO(udp_shutdown_wakes_a_reader) {
  const struct Udp a = udp(), b = udp();
  udp_connect(b, a);
  warm_flow(a, b);
  struct Task task;
  start_sleeper(&task, read_some, b.fd);
  EXPECT(shutdown(b.fd, SHUT_RD), 0);
  EXPECT(join_task(&task), 0);
}

SCENARIO(udp_a_reader_sleeps_beside_an_unread_error_queue) {
  const struct Udp a = udp(), b = udp(), gone = udp();
  close(gone.fd);
  set_int(b.fd, IPPROTO_IP, IP_RECVERR, 1);
  warm_flow(a, b);
  send_text(b, gone, "x");
  EXPECT(try_read(b.fd), -ECONNREFUSED);
  EXPECT(try_read(b.fd), -EAGAIN);
  struct Task task;
  start_sleeper(&task, read_some, b.fd);
  send_text(a, b, "wake");
  EXPECT(join_task(&task), 4);
}
