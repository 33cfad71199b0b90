// Calls that could get past the library.
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "tests/supersockets/scenarios/harness.h"

// NOLINTBEGIN(readability-identifier-naming): libc's.
ssize_t __read_chk(int fd, void* buffer, size_t size, size_t room);
ssize_t __recv_chk(int fd, void* buffer, size_t size, size_t room, int flags);
ssize_t __recvfrom_chk(int fd, void* buffer, size_t size, size_t room, int flags,
                       struct sockaddr* from, socklen_t* from_size);
int __poll_chk(struct pollfd* entries, nfds_t count, int timeout, size_t room);
int __ppoll_chk(struct pollfd* entries, nfds_t count, const struct timespec* timeout,
                const sigset_t* mask, size_t room);
// NOLINTEND(readability-identifier-naming)

SCENARIO(stdio_joins_the_stream_in_order) {
  const struct Pair pair = warm_pair();
  say(pair.a, "one\n");
  dprintf(pair.a, "%s\n", "two");
  FILE* out = fdopen(pair.a, "w");
  FILE* in = fdopen(pair.b, "r");
  fprintf(out, "%s\n", "three");
  fflush(out);
  say(pair.a, "four\n");
  char line[16];
  for (const char* const* word = (const char*[]){"one\n", "two\n", "three\n", "four\n", NULL};
       *word != NULL; ++word) {
    EXPECT(strcmp(fgets(line, sizeof line, in), *word), 0);
  }
}

SCENARIO(stdout_can_be_a_socket) {
  const struct Pair pair = warm_pair();
  const int saved = MUST(dup(1));
  say(pair.a, "one ");
  MUST(dup2(pair.a, 1));
  printf("two ");
  fflush(stdout);
  say(pair.a, "three");
  MUST(dup2(saved, 1));
  hear(pair.b, "one two three");
}

SCENARIO(a_socket_can_be_put_under_an_open_file) {
  const struct Pair pair = warm_pair();
  FILE* file = fopen("/dev/null", "we");
  say(pair.a, "one ");
  MUST(dup2(pair.a, fileno(file)));
  fputs("two", file);
  fclose(file);
  hear(pair.b, "one two");
}

SCENARIO(fortified_and_other_names_act_as_the_plain_ones) {
  const struct Pair pair = warm_pair();
  const unsigned long long before = tcp_bytes(pair.a);
  char byte = 0;
  socklen_t size = sizeof(struct sockaddr);
  struct pollfd entry = {pair.b, POLLIN, 0};
  struct epoll_event event;
  say(pair.a, "abcde");
  EXPECT(__poll_chk(&entry, 1, PATIENCE, sizeof entry), 1);
  EXPECT(__ppoll_chk(&entry, 1, NULL, NULL, sizeof entry), 1);
  EXPECT(epoll_pwait2(new_set(pair.b, EPOLLIN), &event, 1, NULL, NULL), 1);
  EXPECT(__read_chk(pair.b, &byte, 1, 1), 1);
  EXPECT(__recv_chk(pair.b, &byte, 1, 1, 0), 1);
  EXPECT(__recvfrom_chk(pair.b, &byte, 1, 1, 0, &(struct sockaddr){0}, &size), 1);
  EXPECT(size, 0);
  EXPECT(preadv64v2(pair.b, &(struct iovec){&byte, 1}, 1, -1, RWF_NOWAIT), 1);
  EXPECT(byte, 'd');
  EXPECT(pwritev64v2(pair.a, &(struct iovec){"f", 1}, 1, -1, 0), 1);
  EXPECT(pread(pair.b, &byte, 1, 0), -ESPIPE);
  hear(MUST(fcntl64(pair.b, F_DUPFD_CLOEXEC, 0)), "ef");
  CHECK(!accelerated || tcp_bytes(pair.a) == before);
  IN_CHILD(child) {
    close(2);
    __read_chk(pair.b, &byte, 2, 1);
  }
  EXPECT(join_child(child), 128 + SIGABRT);
}

static int file_of(size_t size) {
  const int file = MUST(memfd_create("file", MFD_CLOEXEC));
  send_stream(file, size);
  MUST(lseek(file, 0, SEEK_SET));
  return file;
}

static long receive_megabyte(int fd) {
  receive_stream(fd, 1 << 20);
  return 0;
}

SCENARIO(sendfile_keeps_order_and_offsets) {
  const struct Pair pair = warm_pair();
  const unsigned long long before = tcp_bytes(pair.a);
  const int file = file_of(3000);
  off64_t offset = 0;
  say(pair.a, "head");
  EXPECT(sendfile64(pair.a, file, &offset, 1000), 1000);
  EXPECT(offset, 1000);
  EXPECT(lseek(file, 0, SEEK_CUR), 0);
  MUST(lseek(file, 1000, SEEK_SET));
  EXPECT(sendfile(pair.a, file, NULL, 5000), 2000);
  EXPECT(lseek(file, 0, SEEK_CUR), 3000);
  EXPECT(sendfile(pair.a, file, NULL, 5000), 0);
  say(pair.a, "tail");
  hear(pair.b, "head");
  receive_stream(pair.b, 3000);
  hear(pair.b, "tail");
  CHECK(!accelerated || tcp_bytes(pair.a) == before);
  struct Task reader;
  start_task(&reader, receive_megabyte, pair.b);
  EXPECT(sendfile(pair.a, file_of(1 << 20), NULL, 1 << 20), 1 << 20);
  join_task(&reader);
  EXPECT(sendfile(pair.a, 900, NULL, 1), -EBADF);
}

SCENARIO(splice_keeps_order_both_ways) {
  const struct Pair out = warm_pair();
  const struct Pair in = warm_pair();
  int ends[2];
  MUST(pipe(ends));
  say(out.a, "head ");
  say(in.a, "body ");
  EXPECT(splice(in.b, NULL, ends[1], NULL, 100, 0), 5);
  EXPECT(splice(ends[0], NULL, out.a, NULL, 100, 0), 5);
  say(out.a, "tail");
  hear(out.b, "head body tail");
}

SCENARIO(calls_through_syscall_keep_order) {
  const struct Pair pair = warm_pair();
  char bytes[8] = "";
  say(pair.a, "one ");
  EXPECT(syscall(SYS_write, pair.a, "two", 3), 3);
  EXPECT(syscall(SYS_read, pair.b, bytes, 7), 7);
  EXPECT(strcmp(bytes, "one two"), 0);
  const struct Pair other = warm_pair();
  say(other.a, "last");
  EXPECT(syscall(SYS_close, other.a), 0);
  hear(other.b, "last");
  EXPECT(try_read(other.b), 0);
}

SCENARIO(unseen_writes_before_promotion_keep_a_socket_on_tcp) {
  warm_pair();
  const struct Pair pair = cold_pair();
  for (int count = 0; count < 3000; ++count) {
    MUST(LIBC(write)(pair.a, "raw ", 4));
    say(pair.a, "seen");
    hear(pair.b, "raw seen");
  }
}

SCENARIO(an_unseen_read_gets_its_bytes_in_the_end) {
  const struct Pair pair = warm_pair();
  char bytes[8];
  say(pair.a, "late");
  EXPECT(LIBC(read)(pair.b, bytes, sizeof bytes), 4);
}

SCENARIO(an_unseen_write_among_promoted_ones_is_a_reset) {
  const struct Pair pair = warm_pair();
  MUST(LIBC(write)(pair.a, "raw", 3));
  long got = read_some(pair.b);
  if (accelerated && got == 3) {
    got = read_some(pair.b);
  }
  CHECK(got == (accelerated ? -ECONNRESET : 3));
}

SCENARIO(io_uring_finds_the_bytes_in_the_kernel) {
  const struct Pair pair = warm_pair();
  const int set = new_set(pair.b, EPOLLIN);
  say(pair.a, "unread");
  SAW(syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0}) >= 0);
  struct epoll_event event;
  EXPECT(LIBC(epoll_wait)(set, &event, 1, 0), 1);
  EXPECT(LIBC(recv)(pair.b, &event, 6, MSG_DONTWAIT), 6);
}
