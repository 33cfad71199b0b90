// UDP sockets that are closed, and that change hands.
#include <spawn.h>

#include "tests/supersockets/scenarios/datagram_harness.h"

SCENARIO(udp_close_frees_the_port_at_once) {
  struct Udp a = udp(), b = udp();
  for (int round = 0; round < 20; ++round) {
    warm_flow(a, b);
    warm_flow(b, a);
    send_text(a, b, "never read");
    close(b.fd);
    b = udp_at("127.0.0.1", port_of(b));
    send_text(a, b, "for the new one");
    receive_text(b, a, "for the new one");
    send_text(a, b, "last words");
    close(a.fd);
    a = udp_at("127.0.0.1", port_of(a));
    receive_text(b, a, "last words");
  }
}

SCENARIO(udp_a_closed_receiver_refuses) {
  const struct Udp a = udp(), b = udp();
  udp_connect(a, b);
  warm_flow(a, b);
  warm_flow(b, a);
  close(b.fd);
  EXPECT(send(a.fd, "x", 1, 0), 1);
  EXPECT(events_within(a.fd, POLLIN, 0), POLLERR);
  EXPECT(send(a.fd, "x", 1, 0), -ECONNREFUSED);
  EXPECT(send(a.fd, "x", 1, 0), 1);
  EXPECT(read_some(a.fd), -ECONNREFUSED);
}

static pid_t start_echo(struct Udp at, struct Udp client) {
  int ready[2];
  MUST(pipe2(ready, O_CLOEXEC));
  IN_CHILD(child) {
    close(client.fd);
    const struct Udp own = udp_at("127.0.0.1", port_of(at));
    say(ready[1], "!");
    for (;;) {
      CHECK(read_some(own.fd) == 4 && send_text(own, client, "echo") == 4);
    }
  }
  hear(ready[0], "!");
  close(ready[0]);
  close(ready[1]);
  return child;
}

SCENARIO(udp_a_killed_receiver_refuses_and_can_be_restarted) {
  const struct Udp a = udp(), b = udp();
  close(b.fd);
  udp_connect(a, b);
  for (int life = 0; life < 3; ++life) {
    const pid_t child = start_echo(b, a);
    const double deadline = seconds() + PATIENCE / 1000.0;
    for (int on_ring = 0; on_ring < 50;) {
      CHECK(send(a.fd, "ping", 4, 0) == 4 && events_within(a.fd, POLLIN, PATIENCE) == POLLIN);
      on_ring += !accelerated || !kernel_has_datagram(a.fd);
      CHECK(read_some(a.fd) == 4 && seconds() < deadline);
    }
    kill(child, SIGKILL);
    EXPECT(join_child(child), 128 + SIGKILL);
    while (send(a.fd, "ping", 4, 0) == 4) {
      CHECK(seconds() < deadline);
    }
    EXPECT(errno, ECONNREFUSED);
  }
}

SCENARIO(udp_what_a_killed_sender_sent_is_read) {
  const struct Udp b = udp();
  const struct Sender sender = start_warm_sender(b);
  have_sent(sender, "last words");
  kill(sender.process, SIGKILL);
  join_child(sender.process);
  udp_at("127.0.0.1", port_of(sender.socket));
  nap(MOMENT);
  check_on_ring(b);
  receive_text(b, sender.socket, "last words");
}

SCENARIO(udp_parent_and_child_get_each_datagram_once) {
  const struct Udp b = udp();
  const struct Sender sender = start_warm_sender(b);
  have_sent(sender, "one");
  have_sent(sender, "two");
  have_sent(sender, "three");
  check_on_ring(b);
  kill(sender.process, SIGSTOP);
  IN_CHILD(first) { receive_text(b, sender.socket, "one"); }
  EXPECT(join_child(first), 0);
  receive_text(b, sender.socket, "two");
  kill(sender.process, SIGCONT);
  have_sent(sender, "four");
  IN_CHILD(second) {
    receive_text(b, sender.socket, "three");
    receive_text(b, sender.socket, "four");
  }
  EXPECT(join_child(second), 0);
  EXPECT(try_read(b.fd), -EAGAIN);
}

enum Parent { waits, waits_long, closes };

static void leave_later_ring_to_child(enum Parent parent) {
  const struct Udp b = udp();
  int news[2];
  MUST(pipe2(news, O_CLOEXEC));
  IN_CHILD(child) {
    struct Udp source;
    MUST(read(news[0], &source, sizeof source));
    receive_text(b, source, "for the child");
    EXPECT(try_read(b.fd), -EAGAIN);
  }
  const struct Sender sender = start_warm_sender(b);
  have_sent(sender, "for the child");
  check_on_ring(b);
  nap(parent == waits_long ? 1300 : 0);
  if (parent == closes) {
    close(b.fd);
  }
  MUST(write(news[1], &sender.socket, sizeof sender.socket));
  EXPECT(join_child(child), 0);
}

SCENARIO(udp_a_child_reads_what_the_parent_was_promoted_for_later) {
  leave_later_ring_to_child(waits);
  leave_later_ring_to_child(waits_long);
  leave_later_ring_to_child(closes);
}

SCENARIO(udp_a_child_that_only_exits_changes_nothing) {
  const struct Udp a = udp(), b = udp();
  warm_flow(a, b);
  send_text(a, b, "before");
  IN_CHILD(child) {
    close(a.fd);
    exit(0);
  }
  EXPECT(join_child(child), 0);
  send_text(a, b, "after");
  check_on_ring(b);
  receive_text(b, a, "before");
  receive_text(b, a, "after");
}

SCENARIO(udp_a_child_carries_on_after_the_parents_close) {
  const struct Udp b = udp();
  const struct Sender sender = start_warm_sender(b);
  have_sent(sender, "before");
  int go[2];
  MUST(pipe2(go, O_CLOEXEC));
  IN_CHILD(child) {
    hear(go[0], "!");
    receive_text(b, sender.socket, "before");
    receive_text(b, sender.socket, "after");
  }
  close(b.fd);
  have_sent(sender, "after");
  say(go[1], "!");
  EXPECT(join_child(child), 0);
}

SCENARIO(udp_a_child_sends_after_its_parent) {
  const struct Udp a = udp(), b = udp();
  warm_flow(a, b);
  send_text(a, b, "parent");
  IN_CHILD(child) { send_text(a, b, "child"); }
  EXPECT(join_child(child), 0);
  send_text(a, b, "parent again");
  receive_text(b, a, "parent");
  receive_text(b, a, "child");
  receive_text(b, a, "parent again");
}

// Gives a descriptor that the library has not seen made, as another program would have it.
static struct Udp passed(struct Udp socket) {
  int ends[2];
  MUST(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends));
  struct cmsghdr rights[2] = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
  memcpy(CMSG_DATA(rights), &socket.fd, sizeof socket.fd);
  struct msghdr header = {.msg_control = rights, .msg_controllen = CMSG_SPACE(sizeof(int))};
  MUST(sendmsg(ends[0], &header, 0));
  close(socket.fd);
  MUST(recvmsg(ends[1], &header, 0));
  memcpy(&socket.fd, CMSG_DATA(rights), sizeof socket.fd);
  return socket;
}

SCENARIO(udp_passing_both_ends_keeps_what_is_unread) {
  struct Udp a = udp(), b = udp();
  warm_flow(a, b);
  send_text(a, b, "one");
  send_text(a, b, "");
  check_on_ring(b);
  b = passed(b);
  send_text(a, b, "two");
  a = passed(a);
  send_text(a, b, "three");
  const char* const texts[] = {"one", "", "two", "three"};
  for (int index = 0; index < 4; ++index) {
    receive_text(b, a, texts[index]);
  }
  EXPECT(try_read(b.fd), -EAGAIN);
}

SCENARIO(udp_passing_keeps_what_a_sleeping_sender_sent) {
  struct Udp b = udp();
  const struct Sender sender = start_warm_sender(b);
  have_sent(sender, "before");
  check_on_ring(b);
  b = passed(b);
  receive_text(b, sender.socket, "before");
  have_sent(sender, "after");
  receive_text(b, sender.socket, "after");
  EXPECT(try_read(b.fd), -EAGAIN);
}

SCENARIO(udp_passing_keeps_what_a_dead_sender_sent) {
  struct Udp b = udp();
  const struct Sender sender = start_warm_sender(b);
  have_sent(sender, "last words");
  check_on_ring(b);
  kill(sender.process, SIGKILL);
  join_child(sender.process);
  b = passed(b);
  receive_text(b, sender.socket, "last words");
  EXPECT(try_read(b.fd), -EAGAIN);
}

SCENARIO(udp_exec_and_spawn_keep_what_is_unread) {
  char* const words[] = {"head", "-c", "3", NULL};
  for (int spawns = 0; spawns < 2; ++spawns) {
    const struct Udp b = udp();
    const struct Sender sender = start_warm_sender(b);
    have_sent(sender, "ab\n");
    have_sent(sender, "left");
    check_on_ring(b);
    pid_t child = spawns ? -1 : fork_child();
    if (child == 0) {
      MUST(dup2(b.fd, 0));
      MUST(execvpe(words[0], words, (char*[]){NULL}));
    } else if (spawns) {
      posix_spawn_file_actions_t actions;
      posix_spawn_file_actions_init(&actions);
      posix_spawn_file_actions_adddup2(&actions, b.fd, 0);
      CHECK(posix_spawnp(&child, words[0], &actions, NULL, words, (char*[]){NULL}) == 0);
    }
    EXPECT(join_child(child), 0);
    receive_text(b, sender.socket, "left");
  }
}
