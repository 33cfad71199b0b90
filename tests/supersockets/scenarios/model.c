// Makes the same random calls on a connection of ours and on one of the kernel's, while it forces
// ours on and off the rings. SCENARIO_SEED chooses the calls.
#include <sys/uio.h>

#include "tests/supersockets/scenarios/harness.h"

#define MOST_UNREAD 30000  // Neither connection holds a writer back below this.
#define STEPS 6000

struct Twin {
  int ends[2];
  int sets[2];
};

enum Call { by_plain, by_vector, by_peek, by_discard, by_waitall, call_count };

static unsigned seed;
static size_t sent[2];
static size_t received[2];
static atomic_bool is_over;

static size_t below(size_t limit) { return (size_t)rand_r(&seed) % limit; }
static size_t any_size(void) { return 1 + below((size_t)1 << below(15)); }

static struct Twin twin_of(struct Pair pair) {
  return (struct Twin){{pair.a, pair.b}, {new_set(pair.a, EPOLLIN), new_set(pair.b, EPOLLIN)}};
}

static long put(int fd, unsigned char* bytes, size_t size, size_t split) {
  const struct iovec pieces[] = {{bytes, split}, {bytes + split, size - split}};
  return outcome(split % 2 == 0 ? writev(fd, pieces, 2) : send(fd, bytes, size, 0));
}

static long get(int fd, enum Call call, unsigned char* bytes, size_t size, size_t split) {
  const int flags[] = {MSG_DONTWAIT, MSG_DONTWAIT, MSG_DONTWAIT | MSG_PEEK,
                       MSG_DONTWAIT | MSG_TRUNC, MSG_WAITALL};
  struct iovec pieces[] = {{bytes, split}, {bytes + split, size - split}};
  struct msghdr header = {.msg_iov = pieces, .msg_iovlen = 2};
  return outcome(call == by_vector ? recvmsg(fd, &header, flags[call])
                                   : recv(fd, bytes, size, flags[call]));
}

static long state_of(const struct Twin* twin, size_t end) {
  int unread = 0;
  MUST(ioctl(twin->ends[end], FIONREAD, &unread));
  return (long)unread << 16 | events_within(twin->ends[end], POLLIN | POLLOUT | POLLRDHUP, 0) << 1 |
         next_events(twin->sets[end], 0);
}

// TCP takes its time too, so both get some to show what was sent.
static void await_same_state(const struct Twin* twins, size_t end) {
  const long wanted = (long)(sent[1 - end] - received[end]);
  const double deadline = seconds() + PATIENCE / 1000.0;
  while (state_of(&twins[0], end) != state_of(&twins[1], end) ||
         state_of(&twins[0], end) >> 16 != wanted) {
    CHECK(seconds() < deadline);
  }
}

static void write_to_both(const struct Twin* twins, size_t end) {
  unsigned char bytes[1 << 15];
  const size_t size = any_size();
  const size_t split = below(size);
  if (sent[end] + size - received[1 - end] <= MOST_UNREAD) {
    fill(bytes, size, sent[end]);
    CHECK(put(twins[0].ends[end], bytes, size, split) == (long)size);
    CHECK(put(twins[1].ends[end], bytes, size, split) == (long)size);
    sent[end] += size;
  }
}

static void read_from_both(const struct Twin* twins, size_t end, bool is_exact) {
  unsigned char ours[1 << 15];
  unsigned char kernels[1 << 15];
  const size_t size = any_size();
  const size_t split = below(size);
  const bool has_enough = sent[1 - end] - received[end] >= size;
  const enum Call call = (enum Call)below(has_enough ? call_count : by_waitall);
  await_same_state(twins, end);
  const long got = get(twins[0].ends[end], call, ours, size, split);
  // A move by another thread can cut a read short, as a slow network could.
  const size_t asked = is_exact || got <= 0 ? size : (size_t)got;
  if (is_exact || got != -EAGAIN) {
    CHECK(get(twins[1].ends[end], call, kernels, asked, split % asked) == got);
  }
  CHECK(got <= 0 || call == by_discard || memcmp(ours, kernels, (size_t)got) == 0);
  received[end] += got > 0 && call != by_peek ? (size_t)got : 0;
}

static void force_onto_tcp(int fd) { set_int(fd, SOL_SOCKET, SO_RCVLOWAT, 1); }

static long force_at_random_times(int fd) {
  for (unsigned own_seed = 1; !is_over; force_onto_tcp(fd)) {
    usleep((unsigned)rand_r(&own_seed) % 5000);
  }
  return 0;
}

static void run_model(bool from_another_thread) {
  const char* chosen = getenv("SCENARIO_SEED");
  seed = chosen != NULL ? (unsigned)atoi(chosen) : 1;
  const struct Twin twins[] = {twin_of(warm_pair()), twin_of(kernel_pair())};
  struct Task forcer;
  if (from_another_thread) {
    start_task(&forcer, force_at_random_times, twins[0].ends[0]);
  }
  for (int step = 0; step < (from_another_thread ? 5 * STEPS : STEPS); ++step) {
    const size_t end = below(2);
    const size_t kind = below(200);
    if (kind == 0) {
      force_onto_tcp(twins[0].ends[end]);
    } else if (kind < 100) {
      write_to_both(twins, end);
    } else {
      read_from_both(twins, end, !from_another_thread);
    }
  }
  is_over = true;
  if (from_another_thread) {
    join_task(&forcer);
  }
  close(twins[0].ends[0]);
  close(twins[1].ends[0]);
  nap(MOMENT);
  unsigned char bytes[MOST_UNREAD];
  for (int round = 0; round < 3; ++round) {
    CHECK(get(twins[0].ends[1], by_plain, bytes, sizeof bytes, 0) ==
          get(twins[1].ends[1], by_plain, bytes, sizeof bytes, 0));
  }
}

SCENARIO(random_calls_match_the_kernel_across_forced_moves) { run_model(false); }
SCENARIO(random_calls_match_the_kernel_under_moves_by_another_thread) { run_model(true); }

#define CROWD 100

static struct Pair crowd[CROWD];

static long force_the_crowd_onto_tcp(int unused) {
  for (size_t index = 0; index < CROWD; ++index) {
    force_onto_tcp(crowd[index].b);
  }
  is_over = true;
  return unused;
}

static void check_that_none_is_reported_twice(int set) {
  struct epoll_event events[2 * CROWD];
  bool is_reported[CROWD] = {false};
  for (int left = MUST(epoll_wait(set, events, 2 * CROWD, PATIENCE)); left > 0; --left) {
    CHECK(!is_reported[events[left - 1].data.u32]);
    is_reported[events[left - 1].data.u32] = true;
  }
}

SCENARIO(a_connection_that_moves_during_an_epoll_wait_is_reported_once) {
  const int set = MUST(epoll_create1(0));
  for (uint32_t index = 0; index < CROWD; ++index) {
    crowd[index] = warm_pair();
    say(crowd[index].a, "x");
    MUST(epoll_ctl(set, EPOLL_CTL_ADD, crowd[index].b,
                   &(struct epoll_event){EPOLLIN | EPOLLOUT, {.u32 = index}}));
  }
  struct Task forcer;
  start_task(&forcer, force_the_crowd_onto_tcp, 0);
  while (!is_over) {
    check_that_none_is_reported_twice(set);
  }
  join_task(&forcer);
}
