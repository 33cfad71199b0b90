// Threads and children of a role, and what callbacks tell it.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct Task {
  void (*work)(void*);
  void* argument;
  pthread_t thread;
  atomic_int id;
};

void start_task(struct Task* task, void (*work)(void*), void* argument);
// Returns once the thread sleeps.
void start_sleeper(struct Task* task, void (*wait)(void*), void* argument);
// Whether it was cancelled.
bool join_task(struct Task* task);

#define THREADS 4U
// Runs `work` on THREADS threads at once, each with its index.
void in_parallel(void (*work)(unsigned index, void* argument), void* argument);

// Runs `work` in a forked child, and returns its exit status, or 128 plus the signal.
int in_child(void (*work)(void*), void* argument);

// A queue of values from one callback to the scenario. It starts zeroed.
struct Notes {
  atomic_uint written;
  unsigned taken;
  unsigned values[256];
};

void note(struct Notes* notes, unsigned value);
unsigned next_note(struct Notes* notes);
// Whether nothing more comes within a moment.
bool stays_silent(struct Notes* notes);
