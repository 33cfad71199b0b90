// Sockets that pass to other processes and programs.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/supersockets/scenarios/harness.h"

SCENARIO(a_child_that_closes_or_exits_leaves_the_parent_on_the_rings) {
  const struct Pair pair = warm_pair();
  say(pair.a, "unread");
  const unsigned long long before = tcp_bytes(pair.a);
  IN_CHILD(closer) { close(pair.a); }
  IN_CHILD(leaver) { exit(0); }
  EXPECT(join_child(closer) + join_child(leaver), 0);
  say(pair.a, ", and more");
  hear(pair.b, "unread, and more");
  CHECK(!accelerated || tcp_bytes(pair.a) == before);
}

SCENARIO(a_child_carries_on_when_its_parent_closes) {
  const struct Pair pair = warm_pair();
  say(pair.a, "before");
  IN_CHILD(child) {
    close(pair.a);
    hear(pair.b, "before");
    echo(pair.b);
  }
  close(pair.b);
  talk(pair.a);
  close(pair.a);
  EXPECT(join_child(child), 0);
}

SCENARIO(a_daemon_keeps_its_epoll_set_when_its_parent_exits) {
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  IN_CHILD(parent) {
    const int fd = connect_to(&address);
    const int set = new_set(fd, EPOLLIN);
    talk(fd);
    say(fd, "unread");
    if (MUST(fork()) == 0) {
      CHECK(next_events(set, PATIENCE) == EPOLLIN);
      hear(fd, "unread");
      talk(fd);
    }
  }
  echo(MUST(accept(listener, NULL, NULL)));
  EXPECT(join_child(parent), 0);
}

SCENARIO(a_child_waits_on_its_parents_set_after_the_parent_has_closed) {
  for (int is_nested = 0; is_nested < 2; ++is_nested) {
    const struct Pair pair = warm_pair();
    const int set = new_set(pair.b, EPOLLIN);
    IN_CHILD(child) {
      CHECK((is_nested ? events_within(set, POLLIN, PATIENCE) : next_events(set, PATIENCE)) == 1);
      hear(pair.b, "x");
    }
    await_sleep(child);
    close(pair.b);
    say(pair.a, "x");
    EXPECT(join_child(child), 0);
  }
}

SCENARIO(a_worker_leaves_its_parents_set_alone) {
  const struct Pair pair = warm_pair();
  const int set = new_set(pair.b, EPOLLIN | EPOLLOUT);
  IN_CHILD(worker) {
    close(pair.a);
    raise(SIGSTOP);
    echo(pair.b);
  }
  MUST(waitpid(worker, NULL, WUNTRACED));
  MUST(epoll_ctl(set, EPOLL_CTL_DEL, pair.b, NULL));
  close(pair.b);
  kill(worker, SIGCONT);
  talk(pair.a);
  set_int(pair.a, SOL_SOCKET, SO_RCVLOWAT, 1);
  talk(pair.a);
  EXPECT(next_events(set, 0), 0);
  close(pair.a);
  EXPECT(join_child(worker), 0);
}

SCENARIO(a_childs_own_lingering_is_left_in_peace) {
  const struct Pair pair = warm_pair();
  IN_CHILD(child) {
    MUST(setsockopt(pair.a, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
    IN_CHILD(grandchild) {}
    join_child(grandchild);
    say(pair.a, "calm");
  }
  EXPECT(join_child(child), 0);
  hear(pair.b, "calm");
}

static long sum_of_bytes(int fd) {
  long sum = 0;
  for (unsigned char byte = 0; MUST(read(fd, &byte, 1)) != 0;) {
    sum += byte;
  }
  return sum;
}

SCENARIO(parent_and_child_read_each_byte_once) {
  const struct Pair pair = warm_pair();
  int results[2];
  MUST(pipe(results));
  send_stream(pair.a, 20000);
  IN_CHILD(child) {
    close(pair.a);
    MUST(write(results[1], &(long){sum_of_bytes(pair.b)}, sizeof(long)));
  }
  struct Task reader;
  start_task(&reader, sum_of_bytes, pair.b);
  send_stream(pair.a, 20000);
  close(pair.a);
  long childs = 0;
  MUST(read(results[0], &childs, sizeof childs));
  SAW(childs + join_task(&reader));
  EXPECT(join_child(child), 0);
}

SCENARIO(writes_of_parent_and_child_keep_their_order) {
  const struct Pair pair = warm_pair();
  say(pair.a, "one ");
  IN_CHILD(child) { say(pair.a, "two "); }
  EXPECT(join_child(child), 0);
  say(pair.a, "three");
  hear(pair.b, "one two three");
  warm_up(pair);
}

SCENARIO(a_vfork_child_leaves_its_parents_descriptors_alone) {
  const struct Pair pair = warm_pair();
  const unsigned long long before = tcp_bytes(pair.a);
  const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0) {
    // NOLINTBEGIN(clang-analyzer-unix.Vfork): programs do this.
    close(pair.a);
    dup2(1, pair.b);
    close_range(3, ~0U, 0);
    execl("/bin/true", "true", NULL);
    _exit(9);
    // NOLINTEND(clang-analyzer-unix.Vfork)
  }
  EXPECT(join_child(child), 0);
  say(pair.a, "still");
  hear(pair.b, "still");
  CHECK(!accelerated || tcp_bytes(pair.a) == before);
}

static struct Pair half_read_request(void) {
  const struct Pair pair = warm_pair();
  say(pair.a, "first half, second half\n");
  hear(pair.b, "first half, ");
  return pair;
}

static void check_end(struct Pair pair, pid_t child) {
  close(pair.b);
  shutdown(pair.a, SHUT_WR);
  EXPECT(read_some(pair.a), 0);
  EXPECT(join_child(child), 0);
}

static void check_answer(struct Pair pair, pid_t child) {
  hear(pair.a, "second half\n");
  check_end(pair, child);
}

SCENARIO(an_executed_static_program_reads_on) {
  const struct Pair pair = half_read_request();
  IN_CHILD(child) {
    dup2(pair.b, 0);
    dup2(pair.b, 1);
    MUST(execl(sibling("static_echo"), "static_echo", NULL));
  }
  check_answer(pair, child);
}

static pid_t start_by_vfork(int fd) {
  const char* program = sibling("static_echo");
  const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0) {
    // NOLINTBEGIN(clang-analyzer-unix.Vfork): programs do this.
    dup2(fd, 0);
    dup2(fd, 1);
    execl(program, "static_echo", NULL);
    _exit(9);
    // NOLINTEND(clang-analyzer-unix.Vfork)
  }
  return child;
}

SCENARIO(a_program_started_by_vfork_reads_on) {
  const struct Pair pair = half_read_request();
  check_answer(pair, start_by_vfork(pair.b));
}

SCENARIO(a_forked_worker_can_hand_on_by_vfork) {
  const struct Pair pair = half_read_request();
  IN_CHILD(worker) {
    close(pair.a);
    _exit(join_child(start_by_vfork(pair.b)));
  }
  check_answer(pair, worker);
}

SCENARIO(a_spawned_program_reads_on) {
  const struct Pair pair = half_read_request();
  const struct Pair bystander = warm_pair();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pair.b, 0);
  posix_spawn_file_actions_adddup2(&actions, pair.b, 1);
  posix_spawn_file_actions_addclose(&actions, bystander.a);
  pid_t child = 0;
  char* words[] = {"static_echo", NULL};
  CHECK(posix_spawn(&child, sibling("static_echo"), &actions, NULL, words, environ) == 0);
  posix_spawn_file_actions_destroy(&actions);
  check_answer(pair, child);
  warm_up(bystander);
}

SCENARIO(a_shell_command_reads_an_inherited_socket) {
  const struct Pair pair = half_read_request();
  MUST(dup2(pair.b, 9));
  EXPECT(system("read -r line <&9 && echo \"[$line]\" >&9"), 0);
  hear(pair.a, "[second half]\n");
}

static void pass(int channel, int fd) {
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = "";
  struct msghdr header = {NULL, 0, &(struct iovec){"x", 1}, 1, control, sizeof control, 0};
  *CMSG_FIRSTHDR(&header) = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
  memcpy(CMSG_DATA(CMSG_FIRSTHDR(&header)), &fd, sizeof fd);
  MUST(sendmsg(channel, &header, 0));
  close(fd);
}

// The library knows nothing of what comes this way.
static int take(int channel) {
  int fd = -1;
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = "";
  struct msghdr header = {NULL, 0, &(struct iovec){&fd, 1}, 1, control, sizeof control, 0};
  MUST(recvmsg(channel, &header, 0));
  memcpy(&fd, CMSG_DATA((struct cmsghdr*)control), sizeof fd);
  return fd;
}

SCENARIO(a_passed_socket_keeps_its_unread_bytes) {
  const struct Pair pair = half_read_request();
  int channel[2];
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, channel));
  pass(channel[0], pair.b);
  EXPECT(events_within(pair.a, POLLIN, MOMENT), 0);
  say(pair.a, "more");
  const int taken = take(channel[1]);
  hear(taken, "second half\nmore");
  say(taken, "answer");
  hear(pair.a, "answer");
}

SCENARIO(both_ends_are_passed_on_with_order_kept) {
  const struct Pair pair = warm_pair();
  int channel[2];
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, channel));
  say(pair.a, "from a");
  say(pair.b, "from b");
  MUST(shutdown(pair.a, SHUT_WR));
  pass(channel[0], pair.a);
  pass(channel[0], pair.b);
  const int a = take(channel[1]);
  const int b = take(channel[1]);
  say(b, ", later");
  hear(a, "from b, later");
  hear(b, "from a");
  EXPECT(read_some(b), 0);
}

static atomic_bool is_over;

static long ping_until_over(int unused) {
  (void)unused;
  while (!is_over) {
    const struct Pair pair = warm_pair();
    close(new_set(pair.a, EPOLLIN));
    close(pair.a);
    close(pair.b);
  }
  return 0;
}

SCENARIO(a_fork_among_busy_threads_inherits_no_lock) {
  struct Task tasks[3];
  for (int index = 0; index < 3; ++index) {
    start_task(&tasks[index], ping_until_over, 0);
  }
  for (int round = 0; round < 30; ++round) {
    IN_CHILD(child) {
      closefrom(3);
      warm_pair();
    }
    EXPECT(join_child(child), 0);
  }
  is_over = true;
  for (int index = 0; index < 3; ++index) {
    join_task(&tasks[index]);
  }
}

SCENARIO(a_stopped_holder_keeps_no_other_from_reading) {
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  const struct Pair pair = {connect_to(&address), MUST(accept(listener, NULL, NULL))};
  IN_CHILD(child) {
    close(pair.a);
    echo(pair.b);
  }
  talk(pair.a);
  kill(child, SIGSTOP);
  MUST(waitpid(child, NULL, WUNTRACED));
  say(pair.a, "for whoever reads");
  hear(pair.b, "for whoever reads");
  say(pair.b, "answer");
  hear(pair.a, "answer");
  kill(child, SIGCONT);
  say(pair.a, "again");
  hear(pair.a, "again");
  close(pair.a);
  EXPECT(join_child(child), 0);
}

SCENARIO(a_connection_survives_a_changed_environment) {
  const struct Pair pair = warm_pair();
  const struct Pair later = cold_pair();
  say(pair.a, "before");
  clearenv();
  if (getuid() == 0) {
    MUST(chroot("/usr/include"));
    MUST(setuid(65534));
  }
  hear(pair.b, "before");
  warm_up(pair);
  warm_up(later);
  say(pair.a, "last");
  close(pair.a);
  hear(pair.b, "last");
  _exit(read_some(pair.b) == 0 ? 0 : 1);  // A leak checker would miss /proc.
}

SCENARIO(a_killing_filter_meets_no_call_of_ours) {
  const struct Pair pair = warm_pair();
  say(pair.a, "before");
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 4, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_close, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  void (*const volatile leave)(int) = _exit;  // Keeps a sanitizer from preparing for it.
  MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){7, rules}));
  hear(pair.b, "before");
  for (int count = 0; count < 200; ++count) {
    say(pair.b, "confined");
    hear(pair.a, "confined");
  }
  close(pair.a);
  leave(read_some(pair.b) == 0 ? 0 : 1);
}
