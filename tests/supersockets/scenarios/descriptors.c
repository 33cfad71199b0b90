// Copying, closing and running out of descriptors.
#include <sys/resource.h>

#include "tests/supersockets/scenarios/harness.h"

SCENARIO(duplicates_share_the_connection) {
  const struct Pair pair = warm_pair();
  const int copies[] = {MUST(dup(pair.a)), MUST(dup3(pair.a, 200, O_CLOEXEC)),
                        MUST(fcntl(pair.a, F_DUPFD, 300))};
  close(pair.a);
  const unsigned long long before = tcp_bytes(copies[0]);
  for (int index = 0; index < 3; ++index) {
    say(copies[index], "copy");
    hear(pair.b, "copy");
    EXPECT(fcntl(copies[index], F_GETFD), index == 1 ? FD_CLOEXEC : 0);
  }
  CHECK(!accelerated || tcp_bytes(copies[0]) == before);
  set_nonblocking(copies[0]);
  EXPECT(read_some(copies[2]), -EAGAIN);
  close(copies[0]);
  close(copies[1]);
  EXPECT(try_read(pair.b), -EAGAIN);
  close(copies[2]);
  EXPECT(try_read(pair.b), 0);
}

SCENARIO(a_reused_number_reaches_the_new_object) {
  int ends[2];
  MUST(pipe(ends));
  const struct Pair first = warm_pair();
  say(first.a, "last");
  MUST(dup2(ends[1], first.a));
  say(first.a, "pipe");
  hear(ends[0], "pipe");
  hear(first.b, "last");
  EXPECT(read_some(first.b), 0);

  const struct Pair second = warm_pair();
  fclose(fdopen(second.a, "w"));
  CHECK(fcntl(ends[1], F_DUPFD, second.a) == second.a);
  say(second.a, "pipe");
  hear(ends[0], "pipe");
  EXPECT(read_some(second.b), 0);
}

SCENARIO(a_failed_dup2_changes_nothing) {
  const struct Pair pair = warm_pair();
  EXPECT(dup2(900, pair.a), -EBADF);
  EXPECT(dup3(pair.b, pair.a, 1), -EINVAL);
  CHECK(dup2(pair.a, pair.a) == pair.a);
  say(pair.a, "here");
  hear(pair.b, "here");
}

static void close_all_and_begin_anew(bool by_range) {
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  IN_CHILD(child) {
    talk(connect_to(&address));
    by_range ? (void)MUST(close_range(3, ~0U, 0)) : closefrom(3);
    warm_pair();
  }
  echo(MUST(accept(listener, NULL, NULL)));
  EXPECT(join_child(child), 0);
}

SCENARIO(close_range_ends_connections_and_new_ones_work) { close_all_and_begin_anew(true); }
SCENARIO(closefrom_ends_connections_and_new_ones_work) { close_all_and_begin_anew(false); }

SCENARIO(private_descriptors_keep_out_of_the_way) {
  const struct Pair pair = warm_pair();
  EXPECT(events_within(pair.a, POLLIN, 5), 0);
  close(0);
  const struct Pair second = warm_pair();
  EXPECT(open("/dev/null", O_RDONLY), 0);
  SAW(dup(0));
  say(pair.a, "kept");
  for (int fd = 1000; fd < 1024; ++fd) {
    EXPECT(fcntl(fd, F_GETFD), -EBADF);
    EXPECT(close(fd), -EBADF);
  }
  for (int fd = 1023; fd >= 1000; --fd) {
    EXPECT(dup2(0, fd), fd);
  }
  hear(pair.b, "kept");
  warm_up(pair);
  warm_up(second);
}

SCENARIO(nothing_leaks_across_exec) {
  const char* left = getenv("EXECS_LEFT");
  SAW(count_descriptors());
  const struct Pair pair = warm_pair();
  EXPECT(events_within(pair.a, POLLIN, 5), 0);
  if (left == NULL || left[0] != '0') {
    setenv("EXECS_LEFT", left == NULL ? "1" : "0", 1);
    MUST(execl("/proc/self/exe", "socket_scenario", "nothing_leaks_across_exec", NULL));
  }
}

SCENARIO(connections_can_fill_the_descriptor_limit) {
  MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 200}));
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  struct Pair pairs[100];
  int count = 0;
  for (; (pairs[count].a = socket(AF_INET, SOCK_STREAM, 0)) >= 0; ++count) {
    MUST(connect(pairs[count].a, (struct sockaddr*)&address, sizeof address));
    if ((pairs[count].b = accept(listener, NULL, NULL)) < 0) {
      break;
    }
    if (count < 40) {
      warm_up(pairs[count]);
    }
    say(pairs[count].a, "kept");
  }
  EXPECT(errno, EMFILE);
  SAW(count);
  for (int index = 0; index < count; ++index) {
    hear(pairs[index].b, "kept");
  }
}

SCENARIO(promoted_connections_take_one_descriptor_each) {
  EXPECT(events_within(warm_pair().a, POLLIN, 5), 0);
  const int before = count_descriptors();
  for (int count = 0; count < 30; ++count) {
    warm_pair();
  }
  EXPECT(count_descriptors() - before, 60);
}

SCENARIO(a_read_outlasts_the_close_of_its_descriptor) {
  const struct Pair pair = warm_pair();
  struct Task reader;
  start_sleeper(&reader, read_some, pair.b);
  EXPECT(close(pair.b), 0);
  nap(MOMENT);
  EXPECT(reader.done, false);
  EXPECT(try_read(pair.a), -EAGAIN);
  say(pair.a, "late");
  EXPECT(join_task(&reader), 4);
  EXPECT(read_some(pair.a), 0);
}

SCENARIO(shutdown_wakes_a_blocked_read) {
  struct Task reader;
  start_sleeper(&reader, read_some, warm_pair().b);
  EXPECT(shutdown(reader.fd, SHUT_RD), 0);
  EXPECT(join_task(&reader), 0);
}

static void do_nothing(int signal) { (void)signal; }

SCENARIO(java_style_close_frees_the_reader) {
  const struct Pair pair = warm_pair();
  int dead[2];
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, dead));
  close(dead[1]);
  signal(SIGUSR1, do_nothing);
  struct Task reader;
  start_sleeper(&reader, read_some, pair.b);
  MUST(dup2(dead[0], pair.b));
  pthread_kill(reader.thread, SIGUSR1);
  EXPECT(join_task(&reader), 0);
  EXPECT(read_some(pair.a), 0);
}
