#include "tests/c_api/harness/tasks.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/c_api/harness/check.h"

// A cancelled thread leaves AddressSanitizer's guards on its stack, unless they lie elsewhere.
__attribute__((visibility("default"))) const char* __asan_default_options(void) {  // NOLINT
  return "detect_stack_use_after_return=1";
}

static void* run_task(void* argument) {
  struct Task* task = argument;
  task->id = gettid();
  task->work(task->argument);
  return NULL;
}

void start_task(struct Task* task, void (*work)(void*), void* argument) {
  task->work = work;
  task->argument = argument;
  task->id = 0;
  EQUAL(pthread_create(&task->thread, NULL, run_task, task), 0);
}

static bool is_asleep(int thread) {
  char text[256];
  snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread);
  FILE* file = fopen(text, "re");
  CHECK(file != NULL && fgets(text, sizeof text, file) != NULL);
  fclose(file);
  return strstr(text, ") S ") != NULL;
}

void start_sleeper(struct Task* task, void (*wait)(void*), void* argument) {
  start_task(task, wait, argument);
  EVENTUALLY(task->id != 0);
  // One look could catch it at a lock on its way in.
  int looks = 0;
  EVENTUALLY((looks = is_asleep(task->id) ? looks + 1 : 0) == 5);
}

bool join_task(struct Task* task) {
  void* result = NULL;
  EQUAL(pthread_join(task->thread, &result), 0);
  return result == PTHREAD_CANCELED;
}

struct Team {
  void (*work)(unsigned, void*);
  void* argument;
  atomic_uint next_index;
  pthread_barrier_t start;
};

static void work_in_team(void* argument) {
  struct Team* team = argument;
  pthread_barrier_wait(&team->start);
  team->work(team->next_index++, team->argument);
}

void in_parallel(void (*work)(unsigned, void*), void* argument) {
  struct Team team = {.work = work, .argument = argument};
  struct Task tasks[THREADS];
  pthread_barrier_init(&team.start, NULL, THREADS);
  for (unsigned index = 0; index < THREADS; ++index) {
    start_task(&tasks[index], work_in_team, &team);
  }
  for (unsigned index = 0; index < THREADS; ++index) {
    join_task(&tasks[index]);
  }
  pthread_barrier_destroy(&team.start);
}

int in_child(void (*work)(void*), void* argument) {
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(PATIENCE / 1000);
    work(argument);
    _exit(0);
  }
  int status = 0;
  EQUAL(waitpid(child, &status, 0), child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void note(struct Notes* notes, unsigned value) {
  CHECK(notes->written < COUNT_OF(notes->values));
  notes->values[notes->written] = value;
  ++notes->written;
}

unsigned next_note(struct Notes* notes) {
  EVENTUALLY(notes->written > notes->taken);
  return notes->values[notes->taken++];
}

bool stays_silent(struct Notes* notes) {
  usleep(MOMENT * 1000);
  return notes->written == notes->taken;
}
