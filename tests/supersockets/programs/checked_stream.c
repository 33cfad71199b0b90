// Usage: checked_stream listen|connect ADDRESS PORT SEED
//
// Sends and checks a stream in each direction, in calls of random sizes, until SIGTERM. Then both
// ends finish and print their counts. Exits with 1 on a wrong byte, and with 3 on a socket error.
#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LARGEST 65536
#define PERIOD 1000003  // A prime, so that no mix-up of ring positions goes unseen.

static unsigned char pattern[PERIOD + LARGEST];
static atomic_int is_stopping;
static int connection;
static unsigned long long sent;

static void stop(int signal) { is_stopping = signal; }

static void check(long result, const char* what) {
  if (result < 0) {
    printf("%s: %s\n", what, strerror(errno));
    exit(3);
  }
}

static size_t any_size(unsigned* seed) {
  const size_t limit = (size_t)LARGEST >> rand_r(seed) % 14;
  return 1 + (size_t)rand_r(seed) % limit;
}

static void* send_all(void* unused) {
  for (unsigned seed = 1; !is_stopping || sent == 0;) {
    const ssize_t size = send(connection, pattern + sent % PERIOD, any_size(&seed), MSG_NOSIGNAL);
    check(size, "send");
    sent += (size_t)size;
  }
  check(shutdown(connection, SHUT_WR), "shutdown");
  return unused;
}

static unsigned long long receive_all(void) {
  static unsigned char bytes[LARGEST];
  unsigned long long received = 0;
  for (unsigned seed = 2;;) {
    const ssize_t size = recv(connection, bytes, any_size(&seed), 0);
    check(size, "recv");
    if (size == 0) {
      return received;
    }
    if (memcmp(bytes, pattern + received % PERIOD, (size_t)size) != 0) {
      printf("wrong bytes after %llu\n", received);
      exit(1);
    }
    received += (size_t)size;
  }
}

static int open_connection(const char* role, const char* host, const char* port) {
  const struct sockaddr_in address = {AF_INET, htons((uint16_t)atoi(port)), {inet_addr(host)}, {0}};
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  if (strcmp(role, "connect") == 0) {
    check(connect(fd, (const struct sockaddr*)&address, sizeof address), "connect");
    puts("connected");
    fflush(stdout);
    return fd;
  }
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
  check(bind(fd, (const struct sockaddr*)&address, sizeof address), "bind");
  check(listen(fd, 1), "listen");
  puts("listening");
  fflush(stdout);
  return accept(fd, NULL, NULL);
}

int main(int count, char** words) {
  if (count != 5) {
    return 2;
  }
  unsigned seed = (unsigned)atoi(words[4]);
  for (size_t index = 0; index < sizeof pattern; ++index) {
    pattern[index] = index < PERIOD ? (unsigned char)(rand_r(&seed) >> 8) : pattern[index - PERIOD];
  }
  signal(SIGTERM, stop);
  connection = open_connection(words[1], words[2], words[3]);
  pthread_t sender;
  pthread_create(&sender, NULL, send_all, NULL);
  const unsigned long long received = receive_all();
  is_stopping = 1;
  pthread_join(sender, NULL);
  printf("sent %llu received %llu\n", sent, received);
  return 0;
}
