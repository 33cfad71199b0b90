// What a UDP socket sends and receives.
#include <netinet/udp.h>
#include <sys/uio.h>

#include "tests/supersockets/scenarios/datagram_harness.h"

static unsigned char bytes[70000];

static long send_filled(struct Udp from, struct Udp to, size_t size, size_t seed) {
  fill(bytes, size, seed);
  return outcome(sendto(from.fd, bytes, size, 0, &to.name.any, to.size));
}

static void receive_filled(struct Udp at, size_t size, size_t seed) {
  CHECK((size_t)MUST(recv(at.fd, bytes, sizeof bytes, 0)) == size && is_filled(bytes, size, seed));
}

static int unread(int fd) {
  int size = -1;
  MUST(ioctl(fd, FIONREAD, &size));
  return size;
}

SCENARIO(udp_length_and_truncation) {
  const struct Udp a = udp(), b = udp();
  warm_flow(a, b);
  for (int count = 0; count < 5; ++count) {
    send_text(a, b, "seventy");
  }
  check_on_ring(b);
  EXPECT(unread(b.fd), 7);
  char two[3] = "";
  EXPECT(recv(b.fd, two, 2, MSG_TRUNC), 7);
  EXPECT(strcmp(two, "se"), 0);
  struct msghdr header = {.msg_iov = &(struct iovec){two, 2}, .msg_iovlen = 1};
  EXPECT(recvmsg(b.fd, &header, MSG_PEEK), 2);
  EXPECT(header.msg_flags, MSG_TRUNC);
  EXPECT(recv(b.fd, NULL, 0, MSG_PEEK | MSG_TRUNC), 7);
  EXPECT(read(b.fd, two, 2), 2);
  EXPECT(read(b.fd, two, 0), 0);  // It takes nothing, unlike the next.
  EXPECT(recv(b.fd, two, 0, 0), 0);
  EXPECT(recv(b.fd, bytes, 100, MSG_WAITALL), 7);
  receive_text(b, a, "seventy");
  EXPECT(unread(b.fd), 0);
  EXPECT(try_read(b.fd), -EAGAIN);
}

SCENARIO(udp_empty_datagrams) {
  const struct Udp a = udp(), b = udp();
  udp_connect(a, b);
  warm_flow(a, b);
  EXPECT(send(a.fd, NULL, 0, 0), 0);
  EXPECT(write(a.fd, "", 0), 0);
  EXPECT(writev(a.fd, &(struct iovec){bytes, 0}, 1), 0);  // It sends nothing.
  EXPECT(sendmsg(a.fd, &(struct msghdr){0}, 0), 0);
  check_on_ring(b);
  EXPECT(unread(b.fd), 0);
  for (int count = 0; count < 3; ++count) {
    receive_text(b, a, "");
  }
  EXPECT(try_read(b.fd), -EAGAIN);
}

SCENARIO(udp_mixed_sources) {
  const struct Udp b = udp();
  const struct Udp senders[] = {udp(), kernel_udp(), udp()};
  const size_t sizes[] = {1, 48, 49, 1472, 20000};
  warm_flow(senders[0], b);
  warm_flow(senders[2], b);
  for (size_t turn = 0; turn < 15; ++turn) {
    CHECK(send_filled(senders[turn % 3], b, sizes[turn / 3], turn) > 0);
  }
  size_t taken[3] = {0};
  for (int count = 0; count < 15; ++count) {
    struct Udp source = {.size = sizeof source.name};
    const int peeked = MUST(recv(b.fd, NULL, 0, MSG_PEEK | MSG_TRUNC));
    const int size = MUST(recvfrom(b.fd, bytes, sizeof bytes, 0, &source.name.any, &source.size));
    size_t who = 0;
    while (memcmp(&source.name, &senders[who].name, source.size) != 0) {
      CHECK(++who < 3);
    }
    CHECK(size == peeked && (size_t)size == sizes[taken[who]]);
    CHECK(is_filled(bytes, (size_t)size, 3 * taken[who]++ + who));
  }
  EXPECT(try_read(b.fd), -EAGAIN);
}

static void pass_every_size(struct Udp a, struct Udp b, size_t largest) {
  warm_flow(a, b);
  for (size_t size = 0; size <= largest; size += size < 200 || size > 65490 ? 1 : 13) {
    CHECK(send_filled(a, b, size, size) == (long)size);
    check_on_ring(b);
    receive_filled(b, size, size);
  }
  EXPECT(send_filled(a, b, largest, 1), largest);
  EXPECT(send_filled(a, b, largest + 1, 2), -EMSGSIZE);
  receive_filled(b, largest, 1);
}

SCENARIO(udp_every_size) {
  pass_every_size(udp(), udp(), 65507);
  pass_every_size(udp_at("::1", 0), udp_at("::1", 0), 65527);
}

SCENARIO(udp_wildcards_and_families) {
  const struct Udp server = udp_at("::", 0);
  const struct Udp four = udp_at("0.0.0.0", 0), six = udp_at("::", 0);
  const struct Udp clients[] = {known_as(four, "::ffff:127.0.0.1"), known_as(six, "::1")};
  const struct Udp names[] = {known_as(server, "127.0.0.1"), known_as(server, "::1")};
  for (int which = 0; which < 2; ++which) {
    warm_flow(clients[which], names[which]);
    warm_flow(server, clients[which]);
    send_text(clients[which], names[which], "question");
    check_on_ring(server);
    receive_text(server, clients[which], "question");
    send_text(server, clients[which], "answer");
    receive_text(clients[which], names[which], "answer");
  }
  EXPECT(send_text(four, known_as(server, "::ffff:127.0.0.1"), "x"), -EAFNOSUPPORT);
  // A name is cut to the room that there is, and its whole size is told.
  send_text(four, names[0], "x");
  struct sockaddr_in6 name = {.sin6_scope_id = 77};
  socklen_t size = 4;
  EXPECT(recvfrom(server.fd, bytes, 9, 0, (struct sockaddr*)&name, &size), 1);
  EXPECT(size, sizeof name);
  EXPECT(name.sin6_port == four.name.four.sin_port && name.sin6_scope_id == 77, true);
}

SCENARIO(udp_unbound_sender_and_vectors) {
  struct Udp a = {.fd = MUST(socket(AF_INET, SOCK_DGRAM, IPPROTO_UDP))};
  const struct Udp b = udp();
  warm_flow(a, b);
  udp_connect(a, b);
  warm_flow(a, b);
  a.size = sizeof a.name;
  MUST(getsockname(a.fd, &a.name.any, &a.size));
  const struct iovec out[] = {{"ab", 2}, {NULL, 0}, {"cde", 3}};
  EXPECT(writev(a.fd, out, 3), 5);
  EXPECT(writev(a.fd, out, 3), 5);
  check_on_ring(b);
  char first[2] = "", second[9] = "";
  EXPECT(readv(b.fd, (struct iovec[]){{first, 1}, {NULL, 0}, {second, 8}}, 3), 5);
  EXPECT(strcmp(first, "a") == 0 && strcmp(second, "bcde") == 0, true);
  receive_text(b, a, "abcde");
  void* volatile nowhere = NULL;
  EXPECT(send(a.fd, nowhere, 5, 0), -EFAULT);
}

SCENARIO(udp_batches) {
  const struct Udp a = udp();
  struct Udp receivers[] = {udp(), kernel_udp()};
  struct mmsghdr all[8];
  struct iovec pieces[8];
  for (bool on_ring = false; !on_ring;) {
    for (size_t index = 0; index < 8; ++index) {
      pieces[index] = (struct iovec){bytes + 100 * index, index + 1};
      fill(pieces[index].iov_base, index + 1, index);
      struct Udp* to = &receivers[index % 2];
      all[index].msg_hdr = (struct msghdr){&to->name, to->size, &pieces[index], 1, NULL, 0, 0};
    }
    CHECK(sendmmsg(a.fd, all, 8, 0) == 8 && all[7].msg_len == 8);
    on_ring = !accelerated || !kernel_has_datagram(receivers[0].fd);
    for (size_t which = 0; which < 2; ++which) {
      memset(bytes, 0, 800);
      for (size_t index = 0; index < 8; ++index) {
        pieces[index].iov_len = 100;
        all[index].msg_hdr = (struct msghdr){.msg_iov = &pieces[index], .msg_iovlen = 1};
      }
      int taken = 0;
      while (taken < 4) {
        taken += MUST(recvmmsg(receivers[which].fd, all + taken, 4, MSG_WAITFORONE, NULL));
      }
      for (size_t index = 0; index < 4; ++index) {
        const size_t number = 2 * index + which;
        CHECK(all[index].msg_hdr.msg_name == NULL && all[index].msg_len == number + 1);
        CHECK(is_filled(bytes + 100 * index, number + 1, number));
      }
    }
  }
  EXPECT(recvmmsg(receivers[0].fd, all, 8, MSG_DONTWAIT, NULL), -EAGAIN);
}

// A ring that is left unread for a second ends, and the kernel then takes datagrams again. So a
// flood that took that long is thrown away.
static bool floods_at_one_go(struct Udp a, struct Udp b, size_t size) {
  const double start = seconds();
  for (size_t number = 0; number < 3000 && number * size < 3000000; ++number) {
    CHECK(send_filled(a, b, size, number) == (long)size);
  }
  if (seconds() - start < 0.9) {
    return true;
  }
  while (try_read(b.fd) != -EAGAIN) {
  }
  return false;
}

// How many of a flood are kept, which must be the first ones.
static size_t count_kept(struct Udp at, size_t size) {
  size_t kept = 0;
  while (events_within(at.fd, POLLIN, 0) != 0) {
    receive_filled(at, size, kept++);
  }
  return kept;
}

SCENARIO(udp_full_receiver_drops_the_newest) {
  const struct Udp a = udp(), b = udp(), plain_a = kernel_udp(), plain_b = kernel_udp();
  const int buffers[] = {0, 5000, 200000};
  const size_t sizes[] = {8, 1400, 9000, 60000};
  for (size_t turn = 0; turn < 12; ++turn) {
    if (buffers[turn / 4] != 0) {
      set_int(b.fd, SOL_SOCKET, SO_RCVBUF, buffers[turn / 4]);
      set_int(plain_b.fd, SOL_SOCKET, SO_RCVBUF, buffers[turn / 4]);
    }
    const size_t size = sizes[turn % 4];
    do {
      warm_flow(a, b);
    } while (!floods_at_one_go(a, b, size));
    const size_t kept = count_kept(b, size);
    while (!floods_at_one_go(plain_a, plain_b, size)) {
    }
    const size_t by_kernel = count_kept(plain_b, size);
    CHECK(kept >= by_kernel && kept <= 2 * by_kernel + 2);
  }
}

SCENARIO(udp_order_holds_across_changes_of_path) {
  const struct Udp a = udp(), b = udp();
  size_t sent = 0, received = 0;
  for (int on_ring = 0; on_ring < 10;) {
    const bool was_empty = !kernel_has_datagram(b.fd);
    for (int count = 0; count < 7; ++count) {
      send_filled(a, b, 20, sent++);
    }
    if (!accelerated || (was_empty && !kernel_has_datagram(b.fd))) {
      ++on_ring;
      receive_filled(b, 20, received++);
      set_int(b.fd, SOL_SOCKET, SO_RCVBUF, 100000 + on_ring);  // It ends the ring.
      send_filled(a, b, 20, sent++);
    }
    while (sent - received > 5) {
      receive_filled(b, 20, received++);
    }
  }
  while (received != sent) {
    receive_filled(b, 20, received++);
  }
  EXPECT(try_read(b.fd), -EAGAIN);
}

SCENARIO(udp_order_holds_when_a_ring_ends_before_it_was_read) {
  const struct Udp a = udp(), b = udp();
  for (send_text(a, b, "first"); accelerated && kernel_has_datagram(b.fd);) {
    receive_text(b, a, "first");
    send_text(a, b, "first");
  }
  nap(1300);
  send_text(a, b, "second");
  receive_text(b, a, "first");
  receive_text(b, a, "second");
}

SCENARIO(udp_connect_filters_later_datagrams) {
  const struct Udp a = udp(), b = udp(), other = udp();
  warm_flow(a, b);
  send_text(a, b, "before");
  udp_connect(b, other);
  send_text(a, b, "after");
  receive_text(b, a, "before");
  EXPECT(try_read(b.fd), -EAGAIN);
  warm_flow(other, b);
  send_text(a, b, "still");
  EXPECT(try_read(b.fd), -EAGAIN);
  MUST(connect(b.fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)));
  EXPECT(send(b.fd, "x", 1, 0), -EDESTADDRREQ);
}

SCENARIO(udp_a_closer_binding_takes_over) {
  const struct Udp a = udp(), wide = udp_at("0.0.0.0", 0);
  set_int(wide.fd, SOL_SOCKET, SO_REUSEADDR, 1);
  struct Udp narrow = known_as(wide, "127.0.0.1");
  warm_flow(a, narrow);
  narrow.fd = MUST(socket(AF_INET, SOCK_DGRAM, 0));
  set_int(narrow.fd, SOL_SOCKET, SO_REUSEADDR, 1);
  MUST(bind(narrow.fd, &narrow.name.any, narrow.size));
  const double deadline = seconds() + PATIENCE / 1000.0;
  for (send_text(a, narrow, "x"); try_read(narrow.fd) < 0; send_text(a, narrow, "x")) {
    CHECK(read_some(wide.fd) == 1 && seconds() < deadline);
  }
  // Both hear from one sender at one port, and each gets only its own.
  const struct Udp beside = known_as(wide, "127.0.0.2");
  for (int round = 0; round < 2000; ++round) {
    send_text(a, beside, "wide");
    send_text(a, narrow, "narrow");
    receive_text(narrow, a, "narrow");
    receive_text(wide, a, "wide");
  }
}

SCENARIO(udp_options_that_need_the_kernel) {
  const struct Udp a = udp(), b = udp();
  warm_flow(a, b);
  send_text(a, b, "early");
  set_int(b.fd, IPPROTO_IP, IP_RECVTTL, 1);
  send_text(a, b, "late");
  for (int count = 0; count < 2; ++count) {
    struct cmsghdr space[4];
    struct msghdr header = {NULL, 0, &(struct iovec){bytes, 9}, 1, space, sizeof space, 0};
    SAW(recvmsg(b.fd, &header, 0));
    EXPECT(header.msg_controllen != 0 && space->cmsg_type == IP_TTL, true);
  }
  const struct Udp c = udp();
  warm_flow(a, c);
  send_text(a, c, "first");
  EXPECT(sendto(a.fd, "cor", 3, MSG_MORE, &c.name.any, c.size), 3);
  send_text(a, c, "ked");
  receive_text(c, a, "first");
  receive_text(c, a, "corked");
}

SCENARIO(udp_broadcast_and_multicast_reach_everyone) {
  const struct Udp a = udp(), first = udp_at("0.0.0.0", 0);
  set_int(first.fd, SOL_SOCKET, SO_REUSEADDR, 1);
  struct Udp second = first;
  second.fd = MUST(socket(AF_INET, SOCK_DGRAM, 0));
  set_int(second.fd, SOL_SOCKET, SO_REUSEADDR, 1);
  MUST(bind(second.fd, &second.name.any, second.size));
  const struct Udp all[] = {known_as(first, "127.255.255.255"), known_as(first, "239.1.2.3")};
  const struct ip_mreq group = {all[1].name.four.sin_addr, a.name.four.sin_addr};
  MUST(setsockopt(first.fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &group, sizeof group));
  EXPECT(send_text(a, all[0], "x"), -EACCES);
  set_int(a.fd, SOL_SOCKET, SO_BROADCAST, 1);
  warm_flow(a, known_as(second, "127.0.0.1"));
  for (int round = 0; round < 1000; ++round) {
    CHECK(send_text(a, all[round % 2], "to all") == 6);
    receive_text(first, a, "to all");
    receive_text(second, a, "to all");
  }
}

SCENARIO(udp_more_peers_than_rings) {
  const struct Udp server = udp();
  struct Udp clients[100];
  for (int round = 0; round < 100; ++round) {
    for (size_t index = 0; index < 100; ++index) {
      clients[index] = round == 0 ? udp() : clients[index];
      send_text(clients[index], server, "question");
      receive_text(server, clients[index], "question");
      send_text(server, clients[index], "answer");
      receive_text(clients[index], server, "answer");
    }
  }
}
