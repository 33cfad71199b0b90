// A scenario is a program that says what it sees. It runs on kernel TCP and with the library, and
// must see the same.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE 20000  // Milliseconds.
#define MOMENT 60

void register_scenario(const char* name, void (*run)(void));
#define SCENARIO(name)                                             \
  static void name(void);                                          \
  __attribute__((constructor)) static void register_##name(void) { \
    register_scenario(#name, name);                                \
  }                                                                \
  static void name(void)

// These take a call's result, and give -errno in place of -1.
long outcome(long result);
long saw(long value, const char* what);
void expect(long value, long wanted, const char* what, const char* file, int line);
int must(long value, const char* what, const char* file, int line);

// Goes into the transcript, to be compared.
#define SAW(call) saw(outcome((long)(call)), #call)
// The same, and ends the scenario unless it is as wanted.
#define EXPECT(call, wanted) \
  expect(outcome((long)(call)), (long)(wanted), #call, __FILE__, __LINE__)
// Ends the scenario on an error, and otherwise only gives the result.
#define MUST(call) must(outcome((long)(call)), #call, __FILE__, __LINE__)
#define CHECK(condition) ((void)must((condition) ? 0 : -EDOM, #condition, __FILE__, __LINE__))

// libc's own function, which the library does not see.
void* libc_function(const char* name);
#define LIBC(name) (__extension__(__typeof__(&(name))) libc_function(#name))

extern bool accelerated;

struct Pair {
  int a;  // It connected.
  int b;
};

int listen_on_loopback(struct sockaddr_in* address);
int connect_to(const struct sockaddr_in* address);
struct Pair cold_pair(void);
// With the library, both directions are on the rings when this returns.
void warm_up(struct Pair pair);
struct Pair warm_pair(void);
// A pair that the library knows nothing of.
struct Pair kernel_pair(void);
// How much the kernel has been given to send.
unsigned long long tcp_bytes(int fd);

// Writes all of the text; reads exactly the text.
void say(int fd, const char* text);
void hear(int fd, const char* text);
long read_some(int fd);
long try_read(int fd);
// Makes a number of round trips with a peer that runs echo().
void talk(int fd);
void echo(int fd);

int events_within(int fd, int wanted, int milliseconds);
void set_nonblocking(int fd);
void set_int(int fd, int level, int name, int value);
int get_int(int fd, int level, int name);
void nap(int milliseconds);
double seconds(void);
int count_descriptors(void);

// Bytes that depend on their place in the stream.
void fill(unsigned char* bytes, size_t size, size_t offset);
bool is_filled(const unsigned char* bytes, size_t size, size_t offset);
void send_stream(int fd, size_t size);
void receive_stream(int fd, size_t size);

int watch(int set, int fd, unsigned events);
int new_set(int fd, unsigned events);
// The events of the one descriptor that the set reports, or 0.
int next_events(int set, int milliseconds);

#define IN_CHILD(child)             \
  const pid_t child = fork_child(); \
  for (bool once = (child) == 0; once; once = false, _exit(0))
pid_t fork_child(void);
// Its exit status, or 128 plus its signal.
int join_child(pid_t child);

struct Task {
  long (*work)(int fd);
  int fd;
  long result;
  pthread_t thread;
  atomic_int id;
  atomic_bool done;
};
void start_task(struct Task* task, long (*work)(int fd), int fd);
// Returns once the thread sleeps.
void start_sleeper(struct Task* task, long (*work)(int fd), int fd);
void await_sleep(int thread);
long join_task(struct Task* task);

// The path of a program that was built beside this one.
const char* sibling(const char* name);
