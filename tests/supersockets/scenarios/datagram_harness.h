// For scenarios with UDP sockets.
#pragma once

#include "tests/supersockets/scenarios/harness.h"

struct Udp {
  int fd;
  socklen_t size;
  union {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
  } name;  // By which others reach it.
};

// Bound to `address`, at `port` or a free one.
struct Udp udp_at(const char* address, int port);
struct Udp udp(void);
// One that the library knows nothing of.
struct Udp kernel_udp(void);
// The same socket under another of its addresses.
struct Udp known_as(struct Udp socket, const char* address);
int port_of(struct Udp socket);
void udp_connect(struct Udp from, struct Udp to);

long send_text(struct Udp from, struct Udp to, const char* text);
// The next datagram is exactly the text, and from that socket.
void receive_text(struct Udp at, struct Udp from, const char* text);

bool kernel_has_datagram(int fd);
// With the library, that direction is on a ring when this returns.
void warm_flow(struct Udp from, struct Udp to);
// Checks that what has just been sent to `at` is waiting, and with the library in a ring.
void check_on_ring(struct Udp at);

// A process that sends to `to` when asked, and in between sleeps where the library cannot wake it.
struct Sender {
  struct Udp socket;  // Its descriptor is only the process's.
  pid_t process;
  int orders;
};
struct Sender start_warm_sender(struct Udp to);
void have_sent(struct Sender sender, const char* text);
