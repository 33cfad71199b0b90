// Usage: checked_datagrams listen|connect ADDRESS PORT SEED [lossy]
//
// The client sends bursts of numbered datagrams from PORT + 1 until SIGTERM, and the server echoes
// them. Any that is damaged, repeated or out of order ends them with status 1; so does one that is
// missing. On a `lossy` path, a missing or late one is let go.
#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#define LONGEST_BURST 8
#define LARGEST 6000

static volatile sig_atomic_t is_told_to_finish;
static uint64_t seed;
static bool is_lossy;
static uint64_t sent, received, next_expected;

static void insist(bool holds, const char* what) {
  if (!holds) {
    printf("%s, at datagram %lu: %s\n", what, next_expected, strerror(errno));
    exit(1);
  }
}

static size_t make(uint64_t number, unsigned char* bytes) {
  uint64_t state = (number + (seed << 32)) * 0x9E3779B97F4A7C15U;
  const size_t size = sizeof number + (state >> 40) % (number % 2 == 0 ? 60 : LARGEST - 8);
  memcpy(bytes, &number, sizeof number);
  for (size_t index = sizeof number; index < size; ++index) {
    bytes[index] = (unsigned char)((state += 0x9E3779B97F4A7C15U) >> 56);
  }
  return size;
}

// Returns the size, which is zero for the last datagram, or -1 if none came in time.
static ssize_t take(int fd, unsigned char* bytes, struct sockaddr_in* from) {
  ssize_t size = 0;
  do {
    size = recvfrom(fd, bytes, LARGEST, 0, (struct sockaddr*)from, &(socklen_t){sizeof *from});
  } while (size < 0 && errno == EINTR);
  insist(size >= 0 || (is_lossy && errno == EAGAIN), "nothing came");
  if (size > 0) {
    uint64_t number = 0;
    unsigned char wanted[LARGEST];
    memcpy(&number, bytes, sizeof number);
    insist(make(number, wanted) == (size_t)size && memcmp(wanted, bytes, (size_t)size) == 0,
           "wrong bytes");
    static uint64_t seen[4096];
    insist(seen[number % 4096] != number + 1, "one came twice");
    seen[number % 4096] = number + 1;
    insist(number == next_expected || is_lossy, "wrong order");
    next_expected = number >= next_expected ? number + 1 : next_expected;
    ++received;
  }
  return size;
}

static void give(int fd, const void* bytes, size_t size, const struct sockaddr_in* to) {
  insist(sendto(fd, bytes, size, 0, (const struct sockaddr*)to, sizeof *to) == (ssize_t)size,
         "cannot send");
  sent += size != 0;
}

static void serve(int fd) {
  unsigned char bytes[LARGEST];
  struct sockaddr_in client;
  for (ssize_t size = 0; (size = take(fd, bytes, &client)) != 0;) {
    if (size > 0) {
      give(fd, bytes, (size_t)size, &client);
    }
  }
}

static void call(int fd, const struct sockaddr_in* server) {
  unsigned char bytes[LARGEST];
  while (!is_told_to_finish) {
    for (uint64_t left = 1 + sent % 101 % LONGEST_BURST; left > 0; --left) {
      give(fd, bytes, make(sent, bytes), server);
    }
    for (struct sockaddr_in from; next_expected < sent && take(fd, bytes, &from) > 0;) {
      insist(memcmp(&from, server, sizeof from) == 0, "wrong source");
    }
  }
  give(fd, "", 0, server);
}

static void finish(int number) { is_told_to_finish = number; }

int main(int count, char** words) {
  insist(count >= 5, "Usage: checked_datagrams listen|connect ADDRESS PORT SEED [lossy]");
  const bool serves = strcmp(words[1], "listen") == 0;
  const int port = atoi(words[3]);
  seed = strtoull(words[4], NULL, 10);
  is_lossy = count > 5;
  signal(SIGTERM, finish);
  const struct sockaddr_in server = {AF_INET, htons((uint16_t)port), {inet_addr(words[2])}, {0}};
  const struct sockaddr_in own = {AF_INET, htons((uint16_t)(serves ? port : port + 1)), {0}, {0}};
  const struct timeval patience = {is_lossy ? 0 : 60, 200000};
  const int fd = socket(AF_INET, SOCK_DGRAM, 0);
  insist(bind(fd, (const struct sockaddr*)&own, sizeof own) == 0 &&
             setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0,
         "cannot bind");
  puts(serves ? "listening" : "connected");
  fflush(stdout);
  serves ? serve(fd) : call(fd, &server);
  printf("sent %lu received %lu\n", sent, received);
  return 0;
}
