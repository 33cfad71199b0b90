// Signals, and the cancellation of threads.
#include <setjmp.h>
#include <sys/time.h>

#include "tests/supersockets/scenarios/harness.h"

static atomic_int handled;

static void count(int signal) {
  (void)signal;
  ++handled;
}

static void handle(int signal, void (*handler)(int), int flags) {
  MUST(sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL));
}

static void interrupt(struct Task* task, long (*work)(int), int fd) {
  const int before = handled;
  start_sleeper(task, work, fd);
  pthread_kill(task->thread, SIGUSR1);
  while (handled == before) {
    nap(1);
  }
}

static long accept_one(int listener) {
  return outcome(accept(listener, NULL, NULL)) < 0 ? -errno : 0;
}

SCENARIO(blocking_calls_restart_only_if_asked_to) {
  const struct Pair pair = warm_pair();
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  struct Task task;
  signal(SIGUSR1, count);
  interrupt(&task, read_some, pair.b);
  say(pair.a, "x");
  EXPECT(join_task(&task), 1);
  interrupt(&task, accept_one, listener);
  connect_to(&address);
  EXPECT(join_task(&task), 0);

  handle(SIGUSR1, count, 0);
  interrupt(&task, read_some, pair.b);
  EXPECT(join_task(&task), -EINTR);
  interrupt(&task, accept_one, listener);
  EXPECT(join_task(&task), -EINTR);
  EXPECT(handled, 4);
}

static long poll_for_ever(int fd) { return outcome(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1)); }

static long epoll_for_ever(int fd) {
  return outcome(epoll_wait(new_set(fd, EPOLLIN), &(struct epoll_event){0}, 1, -1));
}

static void limit_reads(int fd, struct timeval limit) {
  MUST(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit));
}

SCENARIO(timed_calls_and_polls_never_restart) {
  const struct Pair pair = warm_pair();
  struct Task task;
  handle(SIGUSR1, count, SA_RESTART);
  limit_reads(pair.b, (struct timeval){100, 0});
  long (*const waits[])(int) = {read_some, poll_for_ever, epoll_for_ever};
  for (int kind = 0; kind < 3; ++kind) {
    interrupt(&task, waits[kind], pair.b);
    EXPECT(join_task(&task), -EINTR);
  }
  limit_reads(pair.b, (struct timeval){0, 20000});
  EXPECT(read_some(pair.b), -EAGAIN);
}

static long wait_for_all(int fd) {
  char bytes[10];
  return outcome(recv(fd, bytes, sizeof bytes, MSG_WAITALL));
}

SCENARIO(an_interrupted_waitall_returns_what_it_has) {
  const struct Pair pair = warm_pair();
  struct Task task;
  handle(SIGUSR1, count, SA_RESTART);
  say(pair.a, "ab");
  interrupt(&task, wait_for_all, pair.b);
  EXPECT(join_task(&task), 2);
}

static void alarm_in(long microseconds, long period) {
  MUST(setitimer(ITIMER_REAL, &(struct itimerval){{0, period}, {0, microseconds}}, NULL));
}

SCENARIO(a_signal_during_a_spin_ends_the_call) {
  setenv("SSOCKS_RX_POLL_TIME", "1000000", 1);
  if (getenv("SPINS_LONG") == NULL && setenv("SPINS_LONG", "1", 1) == 0) {
    MUST(execl("/proc/self/exe", "socket_scenario", "a_signal_during_a_spin_ends_the_call", NULL));
  }
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  IN_CHILD(child) { echo(connect_to(&address)); }
  const int fd = MUST(accept(listener, NULL, NULL));
  handle(SIGALRM, count, 0);
  for (int round = 0; round < 5; ++round) {
    talk(fd);
    alarm_in(100000, 0);
    EXPECT(read_some(fd), -EINTR);
  }
  close(fd);
  EXPECT(join_child(child), 0);
}

SCENARIO(a_mask_lets_a_signal_in_only_during_the_wait) {
  const struct Pair pair = warm_pair();
  const int set = new_set(pair.b, EPOLLIN);
  sigset_t none;
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGALRM);
  handle(SIGALRM, count, SA_RESTART);
  sigprocmask(SIG_BLOCK, &blocked, &none);
  for (int round = 0; round < 300; ++round) {
    alarm_in(1 + round / 2, 0);
    const long result = round % 2 == 0 ? ppoll(&(struct pollfd){pair.b, POLLIN, 0}, 1, NULL, &none)
                                       : epoll_pwait(set, &(struct epoll_event){0}, 1, -1, &none);
    CHECK(outcome(result) == -EINTR && handled == round + 1);
  }
  sigprocmask(SIG_SETMASK, &none, &blocked);
  EXPECT(sigismember(&blocked, SIGALRM), true);
  alarm_in(1000, 0);
  EXPECT(ppoll(&(struct pollfd){pair.b, POLLIN, 0}, 1, &(struct timespec){0, 200000000}, &blocked),
         0);
  EXPECT(handled, 301);
}

static atomic_int value_sent;

static void note_value(int signal, siginfo_t* info, void* context) {
  (void)context;
  value_sent = info->si_code == SI_QUEUE ? info->si_value.sival_int : -1;
  count(signal);
}

SCENARIO(handlers_look_and_act_as_they_were_installed) {
  for (int number = 0; number <= 65; ++number) {
    struct sigaction former = {0};
    SAW(sigaction(number, &(struct sigaction){.sa_handler = count, .sa_flags = SA_NODEFER}, NULL));
    SAW(sigaction(number, NULL, &former));
    SAW(former.sa_handler == count);
    SAW(former.sa_flags);
  }
  const struct Pair pair = warm_pair();
  EXPECT(signal(SIGUSR2, SIG_IGN) == count, true);
  EXPECT(sysv_signal(SIGUSR2, count) == SIG_IGN, true);
  EXPECT(signal(SIGUSR2, SIG_DFL) == count, true);

  struct sigaction once = {.sa_sigaction = note_value,
                           .sa_flags = (int)(SA_SIGINFO | SA_RESETHAND | SA_NODEFER)};
  MUST(sigaction(SIGUSR1, &once, NULL));
  struct Task reader;
  start_sleeper(&reader, read_some, pair.b);
  CHECK(pthread_sigqueue(reader.thread, SIGUSR1, (union sigval){.sival_int = 42}) == 0);
  EXPECT(join_task(&reader), -EINTR);
  EXPECT(value_sent, 42);
  EXPECT(handled, 1);
  MUST(sigaction(SIGUSR1, NULL, &once));
  EXPECT(once.sa_handler == SIG_DFL, true);
}

static int handlers_socket;
static sigjmp_buf escape;

static void write_a_byte(int signal) {
  const int error = errno;
  count(signal);
  MUST(write(handlers_socket, "h", 1));
  errno = error;
}

SCENARIO(a_handler_can_write_to_the_socket_in_use) {
  const struct Pair pair = warm_pair();
  handlers_socket = pair.a;
  handle(SIGALRM, write_a_byte, SA_RESTART);
  alarm_in(100, 100);
  int from_handler = 0;
  while (handled < 1000) {
    say(pair.a, "m");
    for (char byte = 0; MUST(read(pair.b, &byte, 1)) == 1 && byte != 'm';) {
      ++from_handler;
    }
  }
  alarm_in(0, 0);
  for (long size = 0; (size = try_read(pair.b)) > 0;) {
    from_handler += (int)size;
  }
  EXPECT(from_handler - handled, 0);
}

static void jump_away(int signal) { siglongjmp(escape, signal); }

SCENARIO(a_handler_can_jump_out_of_a_read) {
  const struct Pair pair = warm_pair();
  handle(SIGALRM, jump_away, 0);
  for (volatile int round = 0; round < 200; ++round) {
    if (sigsetjmp(escape, 1) == 0) {
      alarm_in(1 + round, 0);
      round % 2 == 0 ? read_some(pair.b) : poll_for_ever(pair.b);
      CHECK(false);
    }
  }
  warm_up(pair);
  close(pair.b);
  EXPECT(read_some(pair.a), 0);
}

static void clean_up(void* unused) {
  (void)unused;
  ++handled;
}

static long (*doomed_wait)(int);

static long wait_with_cleanup(int fd) {
  pthread_cleanup_push(clean_up, NULL);
  doomed_wait(fd);
  pthread_cleanup_pop(0);
  return 0;
}

SCENARIO(a_cancelled_waiter_cleans_up_and_holds_nothing) {
  const struct Pair pair = warm_pair();
  long (*const waits[])(int) = {read_some, poll_for_ever, epoll_for_ever};
  for (int kind = 0; kind < 3; ++kind) {
    struct Task task;
    void* result = NULL;
    doomed_wait = waits[kind];
    start_sleeper(&task, wait_with_cleanup, pair.b);
    pthread_cancel(task.thread);
    pthread_join(task.thread, &result);
    EXPECT(result == PTHREAD_CANCELED, true);
    EXPECT(handled, kind + 1);
    warm_up(pair);
  }
  close(pair.b);
  EXPECT(try_read(pair.a), 0);
}
