#include "tests/supersockets/scenarios/datagram_harness.h"

#include <arpa/inet.h>

static struct Udp named(const char* address, int port) {
  struct Udp made = {.fd = -1};
  if (inet_pton(AF_INET, address, &made.name.four.sin_addr) == 1) {
    made.name.any.sa_family = AF_INET;
    made.size = sizeof made.name.four;
  } else {
    CHECK(inet_pton(AF_INET6, address, &made.name.six.sin6_addr) == 1);
    made.name.any.sa_family = AF_INET6;
    made.size = sizeof made.name.six;
  }
  made.name.four.sin_port = htons((uint16_t)port);
  return made;
}

static struct Udp bound(struct Udp made, int (*make)(int, int, int)) {
  made.fd = MUST(make(made.name.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  MUST(bind(made.fd, &made.name.any, made.size));
  MUST(getsockname(made.fd, &made.name.any, &made.size));
  return made;
}

struct Udp udp_at(const char* address, int port) {
  return bound(named(address, port), socket);
}
struct Udp udp(void) {
  return udp_at("127.0.0.1", 0);
}
struct Udp kernel_udp(void) {
  return bound(named("127.0.0.1", 0), LIBC(socket));
}

struct Udp known_as(struct Udp socket, const char* address) {
  struct Udp alias = named(address, port_of(socket));
  alias.fd = socket.fd;
  return alias;
}

int port_of(struct Udp socket) { return ntohs(socket.name.four.sin_port); }

void udp_connect(struct Udp from, struct Udp to) { MUST(connect(from.fd, &to.name.any, to.size)); }

long send_text(struct Udp from, struct Udp to, const char* text) {
  return outcome(sendto(from.fd, text, strlen(text), 0, &to.name.any, to.size));
}

void receive_text(struct Udp at, struct Udp from, const char* text) {
  CHECK(events_within(at.fd, POLLIN, PATIENCE) == POLLIN);
  char heard[256];
  struct Udp source = {.size = sizeof source.name};
  const int size = MUST(recvfrom(at.fd, heard, sizeof heard, 0, &source.name.any, &source.size));
  CHECK((size_t)size == strlen(text) && memcmp(heard, text, strlen(text)) == 0);
  CHECK(source.size == from.size && memcmp(&source.name, &from.name, from.size) == 0);
}

bool kernel_has_datagram(int fd) { return LIBC(poll)(&(struct pollfd){fd, POLLIN, 0}, 1, 0) == 1; }

static bool takes_from_ring(struct Udp at) {
  const bool is_on_ring = !accelerated || !kernel_has_datagram(at.fd);
  CHECK(read_some(at.fd) == 4);
  return is_on_ring;
}

void warm_flow(struct Udp from, struct Udp to) {
  const double deadline = seconds() + PATIENCE / 1000.0;
  for (int on_ring = 0; on_ring < 2;) {
    CHECK(seconds() < deadline && send_text(from, to, "warm") == 4);
    on_ring = takes_from_ring(to) ? on_ring + 1 : 0;
  }
}

void check_on_ring(struct Udp at) {
  CHECK(events_within(at.fd, POLLIN, 0) == POLLIN && kernel_has_datagram(at.fd) != accelerated);
}

struct Sender start_warm_sender(struct Udp to) {
  int orders[2];
  MUST(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, orders));
  IN_CHILD(process) {
    close(to.fd);
    close(orders[0]);
    const struct Udp own = udp();
    MUST(write(orders[1], &own, sizeof own));
    for (char text[256] = ""; MUST(read(orders[1], text, sizeof text)) != 0;) {
      CHECK(send_text(own, to, text) == (long)strlen(text));
      say(orders[1], "!");
    }
  }
  close(orders[1]);
  struct Sender sender = {.process = process, .orders = orders[0]};
  MUST(read(sender.orders, &sender.socket, sizeof sender.socket));
  const double deadline = seconds() + PATIENCE / 1000.0;
  for (int on_ring = 0; on_ring < 2;) {
    CHECK(seconds() < deadline);
    have_sent(sender, "warm");
    on_ring = takes_from_ring(to) ? on_ring + 1 : 0;
  }
  return sender;
}

void have_sent(struct Sender sender, const char* text) {
  MUST(write(sender.orders, text, strlen(text) + 1));
  hear(sender.orders, "!");
}
