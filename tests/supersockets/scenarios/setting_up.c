// Making connections.
#include <arpa/inet.h>
#include <sys/resource.h>

#include "tests/supersockets/scenarios/harness.h"

SCENARIO(a_plain_peer_gets_only_the_programs_bytes) {
  warm_pair();
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  for (int server_first = 0; server_first < 2; ++server_first) {
    const int ours = connect_to(&address);
    const int plain = MUST(LIBC(accept)(listener, NULL, NULL));
    for (int turn = server_first; turn < 400; ++turn) {
      say(turn % 2 == 0 ? ours : plain, "turn");
      hear(turn % 2 == 0 ? plain : ours, "turn");
    }
    EXPECT(tcp_bytes(ours), 800 - 4 * server_first);
    close(ours);
    EXPECT(read_some(plain), 0);
  }
}

SCENARIO(bytes_wait_for_a_late_accept) {
  warm_pair();
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  const int client = connect_to(&address);
  for (int count = 0; count < 100; ++count) {
    say(client, "x");
  }
  close(client);
  const int server = MUST(accept(listener, NULL, NULL));
  EXPECT(recv(server, (char[200]){0}, 200, MSG_WAITALL), 100);
  EXPECT(read_some(server), 0);
}

SCENARIO(a_nonblocking_connect_reports_its_steps) {
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  const int client = MUST(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
  EXPECT(connect(client, (struct sockaddr*)&address, sizeof address), -EINPROGRESS);
  EXPECT(events_within(client, POLLOUT, PATIENCE), POLLOUT);
  EXPECT(connect(client, (struct sockaddr*)&address, sizeof address), 0);
  EXPECT(connect(client, (struct sockaddr*)&address, sizeof address), -EISCONN);
  warm_up((struct Pair){client, MUST(accept(listener, NULL, NULL))});
  EXPECT(connect(client, (struct sockaddr*)&address, sizeof address), -EISCONN);
  EXPECT(read_some(client), -EAGAIN);
}

SCENARIO(a_refusal_is_reported_once) {
  const struct Pair busy = warm_pair();
  struct sockaddr_in address;
  close(listen_on_loopback(&address));
  const int client = MUST(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
  EXPECT(connect(client, (struct sockaddr*)&address, sizeof address), -EINPROGRESS);
  struct pollfd both[] = {{busy.a, POLLIN, 0}, {client, POLLIN | POLLOUT, 0}};
  EXPECT(poll(both, 2, PATIENCE), 1);
  EXPECT(both[1].revents, POLLIN | POLLOUT | POLLERR | POLLHUP);
  EXPECT(get_int(client, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
  EXPECT(get_int(client, SOL_SOCKET, SO_ERROR), 0);
}

SCENARIO(a_registration_made_before_connect_stays) {
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  const int client = MUST(socket(AF_INET, SOCK_STREAM, 0));
  const int set = new_set(client, EPOLLOUT);
  MUST(connect(client, (struct sockaddr*)&address, sizeof address));
  const struct Pair pair = {client, MUST(accept(listener, NULL, NULL))};
  warm_up(pair);
  EXPECT(next_events(set, 0), EPOLLOUT);
  EXPECT(watch(set, client, EPOLLIN), -EEXIST);
  EXPECT(epoll_ctl(set, EPOLL_CTL_MOD, client, &(struct epoll_event){EPOLLIN, {0}}), 0);
  EXPECT(next_events(set, 0), 0);
  say(pair.b, "x");
  EXPECT(next_events(set, PATIENCE), EPOLLIN);
  EXPECT(epoll_ctl(set, EPOLL_CTL_DEL, client, NULL), 0);
  EXPECT(epoll_ctl(set, EPOLL_CTL_DEL, client, NULL), -ENOENT);
  EXPECT(next_events(set, 0), 0);
}

SCENARIO(both_families_reach_an_ipv6_listener) {
  const int listener = MUST(socket(AF_INET6, SOCK_STREAM, 0));
  struct sockaddr_in6 six = {.sin6_family = AF_INET6};
  socklen_t size = sizeof six;
  set_int(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  MUST(bind(listener, (struct sockaddr*)&six, size));
  MUST(listen(listener, 1));
  MUST(getsockname(listener, (struct sockaddr*)&six, &size));
  const struct sockaddr_in four = {AF_INET, six.sin6_port, {htonl(INADDR_LOOPBACK)}, {0}};
  struct sockaddr_in6 from;
  const int old = connect_to(&four);
  warm_up((struct Pair){old, MUST(accept(listener, (struct sockaddr*)&from, &size))});
  EXPECT(IN6_IS_ADDR_V4MAPPED(&from.sin6_addr), true);

  six.sin6_addr = in6addr_loopback;
  const int young = MUST(socket(AF_INET6, SOCK_STREAM, 0));
  MUST(connect(young, (struct sockaddr*)&six, size));
  warm_up((struct Pair){young, MUST(accept(listener, NULL, NULL))});
}

static void serve_each_once(int listener, bool is_plain, const char* name) {
  for (;;) {
    const int fd = MUST((is_plain ? LIBC(accept) : accept)(listener, NULL, NULL));
    say(fd, name);
    echo(fd);
    close(fd);
  }
}

SCENARIO(a_shared_listener_serves_each_connection_once) {
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  IN_CHILD(plain) { serve_each_once(listener, true, "p"); }
  IN_CHILD(preloaded) { serve_each_once(listener, false, "a"); }
  int served[2] = {0, 0};
  while (served[0] < 3 || served[1] < 3) {
    const int client = connect_to(&address);
    char name = 0;
    CHECK(read(client, &name, 1) == 1);
    ++served[name == 'a'];
    for (int count = 0; count < 100; ++count) {
      say(client, "x");
      hear(client, "x");
    }
    if (name == 'a') {
      talk(client);
    }
    close(client);
  }
  kill(plain, SIGKILL);
  kill(preloaded, SIGKILL);
  EXPECT(join_child(plain) + join_child(preloaded), 2 * (128 + SIGKILL));
}

static long echo_task(int fd) {
  echo(fd);
  return 0;
}

SCENARIO(two_threads_connect_through_another_own_address) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {inet_addr("127.3.2.1")}};
  socklen_t size = sizeof address;
  const int listener = MUST(socket(AF_INET, SOCK_STREAM, 0));
  MUST(bind(listener, (struct sockaddr*)&address, size));
  MUST(listen(listener, 1));
  MUST(getsockname(listener, (struct sockaddr*)&address, &size));
  const int client = connect_to(&address);
  struct Task server;
  start_sleeper(&server, echo_task, MUST(accept(listener, NULL, NULL)));
  talk(client);
  close(client);
  EXPECT(join_task(&server), 0);
}

SCENARIO(reused_ports_never_mix_connections) {
  struct sockaddr_in address;
  struct sockaddr_in source;
  const int listener = listen_on_loopback(&address);
  close(listen_on_loopback(&source));
  struct Pair last = {-1, -1};
  for (int round = 0; round < 20; ++round) {
    const int client = MUST(socket(AF_INET, SOCK_STREAM, 0));
    set_int(client, SOL_SOCKET, SO_REUSEADDR, 1);
    MUST(bind(client, (struct sockaddr*)&source, sizeof source));
    MUST(connect(client, (struct sockaddr*)&address, sizeof address));
    const struct Pair pair = {client, MUST(accept(listener, NULL, NULL))};
    warm_up(pair);
    say(pair.a, "left behind");
    CHECK(last.b < 0 || try_read(last.b) == (long)strlen("left behind"));
    close(last.b);
    MUST(setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
    close(client);
    last = pair;
  }
}

static long accept_task(int listener) { return outcome(accept(listener, NULL, NULL)); }

SCENARIO(shutting_down_a_listener_ends_accept) {
  warm_pair();
  struct sockaddr_in address;
  struct Task acceptor;
  start_sleeper(&acceptor, accept_task, listen_on_loopback(&address));
  MUST(shutdown(acceptor.fd, SHUT_RDWR));
  EXPECT(join_task(&acceptor), -EINVAL);
}
