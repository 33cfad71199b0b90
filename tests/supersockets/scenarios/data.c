// The bytes themselves, and how connections end.
#include <netinet/tcp.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "tests/supersockets/scenarios/harness.h"

#define ALL_EVENTS (POLLIN | POLLPRI | POLLRDHUP)

SCENARIO(half_close_leaves_the_other_direction_open) {
  const struct Pair pair = warm_pair();
  say(pair.a, "data");
  MUST(shutdown(pair.a, SHUT_WR));
  EXPECT(events_within(pair.b, POLLRDHUP, PATIENCE), POLLRDHUP);
  EXPECT(events_within(pair.b, ALL_EVENTS, 0), POLLIN | POLLRDHUP);
  EXPECT(read_some(pair.b), 4);
  EXPECT(read_some(pair.b), 0);
  say(pair.b, "back");
  hear(pair.a, "back");
  EXPECT(send(pair.a, "x", 1, MSG_NOSIGNAL), -EPIPE);
  MUST(shutdown(pair.b, SHUT_WR));
  EXPECT(events_within(pair.b, ALL_EVENTS, 0), POLLIN | POLLRDHUP | POLLHUP);
}

SCENARIO(bytes_after_shut_rd_are_still_readable) {
  const struct Pair pair = warm_pair();
  MUST(shutdown(pair.b, SHUT_RD));
  EXPECT(read_some(pair.b), 0);
  say(pair.a, "later");
  nap(MOMENT);
  EXPECT(read_some(pair.b), 5);
}

static void check_end_after_large_write(bool is_killed) {
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  IN_CHILD(child) {
    const int fd = connect_to(&address);
    talk(fd);
    say(fd, "enough");
    send_stream(fd, 5 << 20);
    is_killed ? (void)raise(SIGKILL) : exit(0);
  }
  const int fd = MUST(accept(listener, NULL, NULL));
  for (char first = 0; recv(fd, &first, 1, MSG_PEEK) == 1 && first == 'h'; say(fd, "hello")) {
    hear(fd, "hello");
  }
  hear(fd, "enough");
  receive_stream(fd, 5 << 20);
  EXPECT(read_some(fd), 0);
  SAW(join_child(child));
}

SCENARIO(the_end_does_not_overtake_data_at_exit) { check_end_after_large_write(false); }
SCENARIO(the_end_does_not_overtake_data_at_sigkill) { check_end_after_large_write(true); }

static atomic_int broken_pipes;
static void count_broken_pipe(int signal) { broken_pipes += signal == SIGPIPE; }

SCENARIO(the_second_write_to_a_closed_peer_fails) {
  const struct Pair pair = warm_pair();
  signal(SIGPIPE, count_broken_pipe);
  close(pair.a);
  EXPECT(write(pair.b, "x", 1), 1);
  nap(MOMENT);
  EXPECT(send(pair.b, "x", 1, MSG_NOSIGNAL), -EPIPE);
  EXPECT(broken_pipes, 0);
  EXPECT(write(pair.b, "x", 1), -EPIPE);
  EXPECT(broken_pipes, 1);
}

SCENARIO(closing_with_unread_data_is_a_reset) {
  const struct Pair pair = warm_pair();
  say(pair.b, "never read");
  say(pair.a, "sent");
  close(pair.a);
  EXPECT(read_some(pair.b), 4);
  EXPECT(read_some(pair.b), -ECONNRESET);
  EXPECT(read_some(pair.b), 0);
}

SCENARIO(an_abortive_close_is_a_reset) {
  const struct Pair pair = warm_pair();
  struct linger lingering = {1, 1};
  MUST(getsockopt(pair.a, SOL_SOCKET, SO_LINGER, &lingering, &(socklen_t){sizeof lingering}));
  EXPECT(lingering.l_onoff, 0);
  MUST(setsockopt(pair.a, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof lingering));
  close(pair.a);
  EXPECT(read_some(pair.b), -ECONNRESET);
  EXPECT(read_some(pair.b), 0);
}

SCENARIO(a_killed_peer_looks_like_a_closed_one) {
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  for (int leaves_unread = 0; leaves_unread < 2; ++leaves_unread) {
    IN_CHILD(child) { echo(connect_to(&address)); }
    const int fd = MUST(accept(listener, NULL, NULL));
    talk(fd);
    kill(child, SIGSTOP);
    MUST(waitpid(child, NULL, WUNTRACED));
    say(fd, leaves_unread ? "unread" : "");
    struct Task reader;
    start_sleeper(&reader, read_some, fd);
    kill(child, SIGKILL);
    EXPECT(join_task(&reader), leaves_unread ? -ECONNRESET : 0);
    join_child(child);
  }
}

static atomic_long taken;

static long contend(int fd) {
  while (taken < 20000) {
    const long size = try_read(fd);
    CHECK(size > 0 || size == -EAGAIN);
    taken += size > 0 ? size : 0;
  }
  return 0;
}

SCENARIO(contending_readers_get_only_bytes_or_eagain) {
  const struct Pair pair = warm_pair();
  struct Task readers[3];
  for (int index = 0; index < 3; ++index) {
    start_task(&readers[index], contend, pair.b);
  }
  for (int count = 0; count < 20000; ++count) {
    say(pair.a, "x");
  }
  for (int index = 0; index < 3; ++index) {
    join_task(&readers[index]);
  }
  EXPECT(taken, 20000);
}

static atomic_int writers;

static long write_records(int fd) {
  char record[200];
  memset(record, 'a' + writers++, sizeof record);
  for (int count = 0; count < 2000; ++count) {
    CHECK(write(fd, record, sizeof record) == sizeof record);
  }
  return 0;
}

SCENARIO(modest_writes_of_several_threads_stay_whole) {
  const struct Pair pair = warm_pair();
  struct Task tasks[3];
  for (int index = 0; index < 3; ++index) {
    start_task(&tasks[index], write_records, pair.a);
  }
  for (int count = 0; count < 6000; ++count) {
    char record[200];
    CHECK(recv(pair.b, record, sizeof record, MSG_WAITALL) == sizeof record);
    CHECK(memcmp(record, record + 1, sizeof record - 1) == 0);
  }
  for (int index = 0; index < 3; ++index) {
    join_task(&tasks[index]);
  }
}

SCENARIO(flags_and_vectors_see_one_stream_across_wraps_and_changes) {
  const struct Pair pair = warm_pair();
  unsigned char out[7001];
  unsigned char in[7001];
  for (size_t round = 0; round < 120; ++round) {
    const size_t offset = round * sizeof out;
    fill(out, sizeof out, offset);
    const struct iovec sent[] = {{out, 1}, {NULL, 0}, {out + 1, 3000}};
    CHECK(writev(pair.a, sent, 3) == 3001);
    if (round % 50 == 49) {
      set_int(pair.a, SOL_SOCKET, SO_RCVLOWAT, 1);
    }
    CHECK(send(pair.a, out + 3001, 4000, 0) == 4000);
    while (MUST(recv(pair.b, in, sizeof in, MSG_PEEK)) != sizeof in) {
    }
    CHECK(is_filled(in, sizeof in, offset));
    memset(in, 0, sizeof in);
    struct iovec wanted[] = {{in, 17}, {in + 17, 6000}};
    struct msghdr header = {.msg_iov = wanted, .msg_iovlen = 2};
    CHECK(recvmsg(pair.b, &header, MSG_WAITALL) == 6017 && is_filled(in, 6017, offset));
    CHECK(recv(pair.b, NULL, 984, MSG_TRUNC) == 984);
  }
  say(pair.a, "0123456789");
  EXPECT(recv(pair.b, in, 10, MSG_PEEK | MSG_WAITALL), 10);
  hear(pair.b, "0123456789");
}

SCENARIO(empty_and_malformed_calls_get_the_kernels_answer) {
  const struct Pair pair = warm_pair();
  char byte = 0;
  volatile int too_many = 2000;
  struct iovec pieces[2000] = {{&byte, 1}};
  SAW(write(pair.a, "", 0));
  SAW(read(pair.b, &byte, 0));
  SAW(recv(pair.b, &byte, 0, MSG_DONTWAIT));
  SAW(readv(pair.b, pieces, too_many));
  SAW(writev(pair.a, pieces, 0));
  SAW(recv(pair.b, &byte, 1, MSG_OOB));
  SAW(recv(pair.b, &byte, 1, MSG_ERRQUEUE));
  say(pair.a, "x");
  SAW(recv(pair.b, &byte, 0, 0));
  pieces[0].iov_len = SIZE_MAX;
  SAW(writev(pair.a, pieces, 2));
  hear(pair.b, "x");
}

SCENARIO(several_messages_go_in_one_call) {
  const struct Pair pair = warm_pair();
  char in[3][4];
  struct mmsghdr out[] = {{{.msg_iov = &(struct iovec){"abc", 3}, .msg_iovlen = 1}, 0},
                          {{.msg_iov = &(struct iovec){"def", 3}, .msg_iovlen = 1}, 0}};
  struct mmsghdr wanted[] = {{{.msg_iov = &(struct iovec){in[0], 4}, .msg_iovlen = 1}, 0},
                             {{.msg_iov = &(struct iovec){in[1], 4}, .msg_iovlen = 1}, 0},
                             {{.msg_iov = &(struct iovec){in[2], 4}, .msg_iovlen = 1}, 0}};
  EXPECT(sendmmsg(pair.a, out, 2, 0), 2);
  EXPECT(recvmmsg(pair.b, wanted, 3, MSG_WAITFORONE, NULL), 2);
  EXPECT(wanted[1].msg_len, 2);
  EXPECT(memcmp(in, "abcdef", 6), 0);
}

SCENARIO(urgent_data_comes_out_of_band) {
  const struct Pair pair = warm_pair();
  char byte = 0;
  say(pair.a, "ab");
  EXPECT(send(pair.a, "c", 1, MSG_OOB), 1);
  say(pair.a, "de");
  EXPECT(events_within(pair.b, POLLPRI, PATIENCE), POLLPRI);
  EXPECT(recv(pair.b, &byte, 1, MSG_OOB), 1);
  EXPECT(byte, 'c');
  EXPECT(read_some(pair.b), 2);
  hear(pair.b, "de");
}

SCENARIO(a_corked_byte_arrives) {
  const struct Pair pair = warm_pair();
  set_int(pair.a, IPPROTO_TCP, TCP_CORK, 1);
  say(pair.a, "x");
  hear(pair.b, "x");
}

SCENARIO(a_null_buffer_is_efault) {
  const struct Pair pair = warm_pair();
  void* volatile nowhere = NULL;
  say(pair.a, "kept");
  EXPECT(send(pair.a, nowhere, 10, 0), -EFAULT);
  EXPECT(recv(pair.b, nowhere, 10, 0), -EFAULT);
  hear(pair.b, "kept");
}

SCENARIO(options_are_answered_as_for_tcp) {
  const struct Pair pair = warm_pair();
  struct stat status;
  MUST(fstat(pair.a, &status));
  EXPECT(S_ISSOCK(status.st_mode), true);
  set_int(pair.a, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_int(pair.a, IPPROTO_TCP, TCP_KEEPIDLE, 77);
  EXPECT(get_int(pair.a, IPPROTO_TCP, TCP_KEEPIDLE), 77);
  EXPECT(get_int(pair.a, IPPROTO_TCP, TCP_INFO) & 0xFF, TCP_ESTABLISHED);
  SAW(get_int(pair.a, SOL_SOCKET, SO_BUF_LOCK));
  SAW(get_int(pair.a, IPPROTO_TCP, TCP_NOTSENT_LOWAT));
  say(pair.a, "kept");
  set_int(pair.a, SOL_SOCKET, SO_SNDBUF, 8192);
  SAW(get_int(pair.a, SOL_SOCKET, SO_SNDBUF));
  hear(pair.b, "kept");
  warm_up(pair);
  SAW(get_int(pair.a, SOL_SOCKET, SO_SNDBUF));
}

SCENARIO(both_ends_can_write_much_before_reading) {
  for (size_t size = 100000; size <= 2500000; size *= 5) {
    const struct Pair pair = warm_pair();
    send_stream(pair.a, size);
    send_stream(pair.b, size);
    receive_stream(pair.a, size);
    receive_stream(pair.b, size);
  }
}

static long flood(int fd) {
  send_stream(fd, 64 << 20);
  return 0;
}

SCENARIO(a_stalled_reader_holds_back_only_its_writer) {
  const struct Pair pair = warm_pair();
  struct Task writer;
  start_sleeper(&writer, flood, pair.a);
  nap(200);
  warm_pair();
  EXPECT(writer.done, false);
  receive_stream(pair.b, 64 << 20);
  join_task(&writer);
}

SCENARIO(one_large_call_is_traffic_enough) {
  const struct Pair pair = cold_pair();
  struct Task writer;
  unsigned char* bytes = malloc(64 << 20);
  warm_pair();
  start_task(&writer, flood, pair.a);
  EXPECT(recv(pair.b, bytes, 64 << 20, MSG_WAITALL), 64 << 20);
  EXPECT(is_filled(bytes, 64 << 20, 0), true);
  join_task(&writer);
  free(bytes);
}

// Does what a broken peer might to the first word of each inbox, which says how much was sent.
static void garble_inboxes(void) {
  FILE* maps = fopen("/proc/self/maps", "re");
  for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
    if (strstr(line, "/memfd:porpoise (deleted)") != NULL) {
      *(volatile uint64_t*)strtoul(line, NULL, 16) += 1 << 30;
    }
  }
  fclose(maps);
}

SCENARIO(a_cursor_beyond_the_ring_fails_only_that_connection) {
  const struct Pair victim = warm_pair();
  garble_inboxes();
  const struct Pair bystander = warm_pair();
  CHECK(try_read(victim.b) == (accelerated ? -ECONNRESET : -EAGAIN));
  warm_up(bystander);
}
