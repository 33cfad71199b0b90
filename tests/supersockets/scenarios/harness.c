#include "tests/supersockets/scenarios/harness.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <linux/tcp.h>
#include <sys/prctl.h>
#include <time.h>

bool accelerated;

static struct {
  const char* name;
  void (*run)(void);
} scenarios[256];
static size_t scenario_count;

void register_scenario(const char* name, void (*run)(void)) {
  scenarios[scenario_count].name = name;
  scenarios[scenario_count++].run = run;
}

long outcome(long result) { return result == -1 ? -errno : result; }

long saw(long value, const char* what) {
  printf("%s: %ld\n", what, value);
  fflush(stdout);
  return value;
}

void expect(long value, long wanted, const char* what, const char* file, int line) {
  if (saw(value, what) != wanted) {
    fprintf(stderr, "%s:%d: %s gave %ld, not %ld\n", file, line, what, value, wanted);
    _exit(1);
  }
}

int must(long value, const char* what, const char* file, int line) {
  if (value < 0) {
    fprintf(stderr, "%s:%d: %s failed: %s\n", file, line, what,
            value == -EDOM ? "it is false" : strerror((int)-value));
    _exit(1);
  }
  return (int)value;
}

void* libc_function(const char* name) { return dlsym(dlopen("libc.so.6", RTLD_NOW), name); }

int listen_on_loopback(struct sockaddr_in* address) {
  const int listener = MUST(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof *address;
  MUST(bind(listener, (struct sockaddr*)address, size));
  MUST(listen(listener, 4096));
  MUST(getsockname(listener, (struct sockaddr*)address, &size));
  return listener;
}

int connect_to(const struct sockaddr_in* address) {
  const int fd = MUST(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  MUST(connect(fd, (const struct sockaddr*)address, sizeof *address));
  set_int(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  return fd;
}

struct Pair cold_pair(void) {
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  struct Pair pair = {connect_to(&address), MUST(accept4(listener, NULL, NULL, SOCK_CLOEXEC))};
  set_int(pair.b, IPPROTO_TCP, TCP_NODELAY, 1);
  close(listener);
  return pair;
}

struct Pair kernel_pair(void) {
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  struct Pair pair = {MUST(LIBC(socket)(AF_INET, SOCK_STREAM, 0)), -1};
  MUST(connect(pair.a, (const struct sockaddr*)&address, sizeof address));
  pair.b = MUST(LIBC(accept)(listener, NULL, NULL));
  set_int(pair.a, IPPROTO_TCP, TCP_NODELAY, 1);
  set_int(pair.b, IPPROTO_TCP, TCP_NODELAY, 1);
  close(listener);
  return pair;
}

unsigned long long tcp_bytes(int fd) {
  struct tcp_info info;
  socklen_t size = sizeof info;
  MUST(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size));
  return info.tcpi_bytes_sent + info.tcpi_notsent_bytes;
}

void warm_up(struct Pair pair) {
  const double deadline = seconds() + PATIENCE / 1000.0;
  for (int on_rings = 0; on_rings < 2;) {
    CHECK(seconds() < deadline);
    const unsigned long long before = tcp_bytes(pair.a) + tcp_bytes(pair.b);
    say(pair.a, "ping");
    hear(pair.b, "ping");
    say(pair.b, "pong");
    hear(pair.a, "pong");
    on_rings = !accelerated || tcp_bytes(pair.a) + tcp_bytes(pair.b) == before ? on_rings + 1 : 0;
  }
}

struct Pair warm_pair(void) {
  const struct Pair pair = cold_pair();
  warm_up(pair);
  return pair;
}

void say(int fd, const char* text) {
  CHECK(MUST(write(fd, text, strlen(text))) == (int)strlen(text));
}

void hear(int fd, const char* text) {
  char heard[256];
  for (size_t done = 0; done < strlen(text);) {
    const long size = outcome(read(fd, heard + done, strlen(text) - done));
    CHECK(size > 0 || (size == -EAGAIN && events_within(fd, POLLIN, PATIENCE) != 0));
    done += size > 0 ? (size_t)size : 0;
  }
  CHECK(memcmp(heard, text, strlen(text)) == 0);
}

long read_some(int fd) {
  char bytes[256];
  return outcome(read(fd, bytes, sizeof bytes));
}

long try_read(int fd) {
  char bytes[256];
  return outcome(recv(fd, bytes, sizeof bytes, MSG_DONTWAIT));
}

void talk(int fd) {
  const double deadline = seconds() + PATIENCE / 1000.0;
  for (int on_rings = 0; on_rings < 50;) {
    CHECK(seconds() < deadline);
    const unsigned long long before = tcp_bytes(fd);
    say(fd, "hello");
    hear(fd, "hello");
    on_rings = !accelerated || tcp_bytes(fd) == before ? on_rings + 1 : 0;
  }
}

void echo(int fd) {
  char bytes[4096];
  for (int size = 0; (size = MUST(read(fd, bytes, sizeof bytes))) != 0;) {
    CHECK(write(fd, bytes, (size_t)size) == size);
  }
}

int events_within(int fd, int wanted, int milliseconds) {
  struct pollfd entry = {fd, (short)wanted, 0};
  MUST(poll(&entry, 1, milliseconds));
  return entry.revents;
}

void set_nonblocking(int fd) { MUST(fcntl(fd, F_SETFL, MUST(fcntl(fd, F_GETFL)) | O_NONBLOCK)); }

void set_int(int fd, int level, int name, int value) {
  MUST(setsockopt(fd, level, name, &value, sizeof value));
}

int get_int(int fd, int level, int name) {
  int value = -1;
  socklen_t size = sizeof value;
  MUST(getsockopt(fd, level, name, &value, &size));
  return value;
}

void nap(int milliseconds) { usleep((unsigned)milliseconds * 1000); }

double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int count_descriptors(void) {
  DIR* directory = opendir("/proc/self/fd");
  CHECK(directory != NULL);
  int count = -3;  // ".", ".." and the directory's own.
  while (readdir(directory) != NULL) {
    ++count;
  }
  closedir(directory);
  return count;
}

static unsigned char byte_at(size_t offset) {
  return (unsigned char)(offset * 0x9E3779B97F4A7C15U >> 56);
}

void fill(unsigned char* bytes, size_t size, size_t offset) {
  for (size_t index = 0; index < size; ++index) {
    bytes[index] = byte_at(offset + index);
  }
}

bool is_filled(const unsigned char* bytes, size_t size, size_t offset) {
  for (size_t index = 0; index < size; ++index) {
    if (bytes[index] != byte_at(offset + index)) {
      return false;
    }
  }
  return true;
}

void send_stream(int fd, size_t size) {
  unsigned char* bytes = malloc(size);
  fill(bytes, size, 0);
  CHECK((size_t)MUST(write(fd, bytes, size)) == size);
  free(bytes);
}

void receive_stream(int fd, size_t size) {
  unsigned char bytes[50000];
  for (size_t done = 0; done < size;) {
    const size_t got =
        (size_t)MUST(read(fd, bytes, size - done < sizeof bytes ? size - done : sizeof bytes));
    CHECK(got != 0 && is_filled(bytes, got, done));
    done += got;
  }
}

int watch(int set, int fd, unsigned events) {
  return epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {.fd = fd}});
}

int new_set(int fd, unsigned events) {
  const int set = MUST(epoll_create1(EPOLL_CLOEXEC));
  MUST(watch(set, fd, events));
  return set;
}

int next_events(int set, int milliseconds) {
  struct epoll_event events[4];
  const int count = MUST(epoll_wait(set, events, 4, milliseconds));
  CHECK(count <= 1);
  return count != 0 ? (int)events[0].events : 0;
}

pid_t fork_child(void) {
  const pid_t child = MUST(fork());
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
  }
  return child;
}

int join_child(pid_t child) {
  int status = 0;
  MUST(waitpid(child, &status, 0));
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void* run_task(void* argument) {
  struct Task* task = argument;
  task->id = gettid();
  task->result = task->work(task->fd);
  task->done = true;
  return NULL;
}

void start_task(struct Task* task, long (*work)(int fd), int fd) {
  *task = (struct Task){.work = work, .fd = fd};
  CHECK(pthread_create(&task->thread, NULL, run_task, task) == 0);
}

void await_sleep(int thread) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/stat", thread);
  // Several times, since it may first doze on its way to the real wait.
  for (int asleep = 0; asleep < 5; nap(1)) {
    char text[256] = "";
    const int file = MUST(open(path, O_RDONLY | O_CLOEXEC));
    MUST(read(file, text, sizeof text - 1));
    close(file);
    asleep = strstr(text, ") S ") != NULL ? asleep + 1 : 0;
  }
}

void start_sleeper(struct Task* task, long (*work)(int fd), int fd) {
  start_task(task, work, fd);
  while (task->id == 0) {
    sched_yield();
  }
  await_sleep(task->id);
}

long join_task(struct Task* task) {
  CHECK(pthread_join(task->thread, NULL) == 0);
  return task->result;
}

const char* sibling(const char* name) {
  static char path[PATH_MAX];
  path[MUST(readlink("/proc/self/exe", path, sizeof path - 64))] = '\0';
  snprintf(strrchr(path, '/') + 1, 63, "%s", name);
  return path;
}

int main(int count, char** words) {
  accelerated = getenv("SCENARIO_ACCELERATED") != NULL;
  for (size_t index = 0; index < scenario_count && count == 2; ++index) {
    if (strcmp(scenarios[index].name, words[1]) == 0) {
      scenarios[index].run();
      return 0;
    }
  }
  fprintf(stderr, "Usage: socket_scenario NAME\n");
  return 2;
}
