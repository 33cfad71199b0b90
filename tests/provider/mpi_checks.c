// Usage: mpi_checks SCENARIO...
//
// An MPI program that checks its own results. Rank 0 prints "SCENARIO passed" after each.
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(holds) check(holds, #holds, __LINE__)

static int rank;
static int ranks;

static void check(int holds, const char* claim, int line) {
  if (!holds) {
    fprintf(stderr, "rank %d, line %d: %s is false\n", rank, line, claim);
    _exit(1);
  }
}

static uint64_t word_of(uint64_t seed, size_t index) {
  return (seed + 1) * 0x9e3779b97f4a7c15 + index * 0xc2b2ae3d27d4eb4f;
}

static uint64_t* make_words(size_t count, uint64_t seed) {
  uint64_t* words = malloc(count * sizeof *words + 1);
  CHECK(words != NULL);
  for (size_t index = 0; index < count; ++index) {
    words[index] = word_of(seed, index);
  }
  return words;
}

static int has_words(const uint64_t* words, size_t count, uint64_t seed) {
  size_t index = 0;
  while (index < count && words[index] == word_of(seed, index)) {
    ++index;
  }
  return index == count;
}

static int count_of(const MPI_Status* status) {
  int count = 0;
  MPI_Get_count(status, MPI_UINT64_T, &count);
  return count;
}

/// Passes checked words around the ring of ranks.
static void rotate(int count, int tag, int round) {
  const int left = (rank + ranks - 1) % ranks;
  uint64_t* out = make_words((size_t)count, (uint64_t)rank + (uint64_t)round + (uint64_t)tag);
  uint64_t* in = make_words((size_t)count, UINT64_MAX);
  MPI_Sendrecv(out, count, MPI_UINT64_T, (rank + 1) % ranks, tag, in, count, MPI_UINT64_T, left,
               tag, WORLD, MPI_STATUS_IGNORE);
  CHECK(has_words(in, (size_t)count, (uint64_t)left + (uint64_t)round + (uint64_t)tag));
  free(out);
  free(in);
}

/// Empty, eager and offered messages from all ranks, taken with both wildcards.
static void ordering(void) {
  enum { rounds = 60, most = 9000 };
  uint64_t* words = make_words(most, (uint64_t)rank);
  int* next = calloc((size_t)ranks, sizeof *next);
  for (int round = 0; rank != 0 && round < rounds; ++round) {
    (round % 7 == 0 ? MPI_Ssend : MPI_Send)(words, round % 4 * round * 50, MPI_UINT64_T, 0, round,
                                            WORLD);
  }
  for (int left = rank == 0 ? rounds * (ranks - 1) : 0; left > 0; --left) {
    MPI_Status status;
    MPI_Recv(words, most, MPI_UINT64_T, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    const int round = next[status.MPI_SOURCE]++;
    CHECK(status.MPI_TAG == round && count_of(&status) == round % 4 * round * 50);
    CHECK(has_words(words, (size_t)count_of(&status), (uint64_t)status.MPI_SOURCE));
  }
  free(next);
  free(words);
}

static void probing_and_truncation(void) {
  for (int count = 4; count <= 40000; count *= 100) {
    uint64_t* words = make_words((size_t)count, (uint64_t)rank);
    for (int tag = 0; rank == 1 && tag < 2; ++tag) {
      MPI_Send(words, count, MPI_UINT64_T, 0, tag, WORLD);
    }
    if (rank == 0) {
      MPI_Status status;
      MPI_Message message;
      MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
      CHECK(status.MPI_SOURCE == 1 && status.MPI_TAG == 0 && count_of(&status) == count);
      MPI_Mprobe(1, 0, WORLD, &message, &status);
      MPI_Mrecv(words, count, MPI_UINT64_T, &message, &status);
      CHECK(has_words(words, (size_t)count, 1));
      words[count - 1] = 0;
      CHECK(MPI_Recv(words, count - 1, MPI_UINT64_T, 1, 1, WORLD, &status) == MPI_ERR_TRUNCATE);
      CHECK(words[count - 1] == 0);
    }
    free(words);
  }
}

static void cancelling(void) {
  MPI_Request request;
  MPI_Status status;
  int is_cancelled = 0;
  MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 99, WORLD, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &is_cancelled);
  CHECK(is_cancelled);
}

static void collectives(void) {
  for (int count = 1; count <= 10000; count *= 100) {
    uint64_t* out = make_words((size_t)count * (size_t)ranks, (uint64_t)rank);
    uint64_t* in = make_words((size_t)count * (size_t)ranks, UINT64_MAX);
    MPI_Alltoall(out, count, MPI_UINT64_T, in, count, MPI_UINT64_T, WORLD);
    uint64_t sum = 0;
    for (size_t from = 0; from < (size_t)ranks; ++from) {
      const size_t last = (size_t)count - 1;
      CHECK(in[from * (size_t)count + last] == word_of(from, (size_t)rank * (size_t)count + last));
      sum += word_of(from, last);
    }
    MPI_Allreduce(out, in, count, MPI_UINT64_T, MPI_SUM, WORLD);
    CHECK(in[count - 1] == sum);
    MPI_Bcast(out, count, MPI_UINT64_T, ranks - 1, WORLD);
    CHECK(has_words(out, (size_t)count, (uint64_t)ranks - 1));
    free(out);
    free(in);
  }
}

static void one_sided(void) {
  int64_t cell = 0;
  const int64_t one = 1;
  MPI_Win window;
  CHECK(MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, WORLD, &window) == MPI_SUCCESS);
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  MPI_Accumulate(&one, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_SUM, window);
  MPI_Win_unlock(0, window);
  MPI_Barrier(WORLD);
  MPI_Win_free(&window);
  CHECK(cell == (rank == 0 ? ranks : 0));
}

static void two_gibibytes(void) {
  const int count = (1 << 28) + 1;
  uint64_t* words = rank == 1 ? make_words((size_t)count, 7) : calloc((size_t)count, 8);
  if (rank == 1) {
    MPI_Send(words, count, MPI_UINT64_T, 0, 0, WORLD);
  } else if (rank == 0) {
    MPI_Status status;
    MPI_Recv(words, count, MPI_UINT64_T, 1, 0, WORLD, &status);
    CHECK(count_of(&status) == count && has_words(words, (size_t)count, 7));
  }
  free(words);
}

static long peak_mebibytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss >> 10;
}

/// 400 MB from each rank, none of which rank 0 receives before the barrier.
static void flood(void) {
  enum { messages = 50000, count = 1000 };
  static MPI_Request requests[messages];
  uint64_t* words = make_words(count, (uint64_t)rank);
  const long before = peak_mebibytes();
  for (int index = 0; rank != 0 && index < messages; ++index) {
    MPI_Isend(words, count, MPI_UINT64_T, 0, index, WORLD, &requests[index]);
  }
  MPI_Barrier(WORLD);
  for (int index = 0; rank == 0 && index < messages * (ranks - 1); ++index) {
    MPI_Status status;
    MPI_Recv(words, count, MPI_UINT64_T, 1 + index / messages, MPI_ANY_TAG, WORLD, &status);
    CHECK(status.MPI_TAG == index % messages);
    CHECK(has_words(words, count, (uint64_t)status.MPI_SOURCE));
  }
  MPI_Waitall(rank != 0 ? messages : 0, requests, MPI_STATUSES_IGNORE);
  CHECK(rank != 0 || peak_mebibytes() - before <= 66);
  free(words);
}

static void* rotate_in_thread(void* tag) {
  for (int round = 0; round < 100; ++round) {
    rotate(round * round, *(int*)tag, round);
  }
  return NULL;
}

static void threads(void) {
  pthread_t all[4];
  int tags[4] = {0, 1, 2, 3};
  for (int index = 0; index < 4; ++index) {
    CHECK(pthread_create(&all[index], NULL, rotate_in_thread, &tags[index]) == 0);
  }
  for (int index = 0; index < 4; ++index) {
    pthread_join(all[index], NULL);
  }
}

static volatile sig_atomic_t reports_wanted;
static volatile sig_atomic_t is_told_to_stop;

static void on_signal(int number) { *(number == SIGUSR1 ? &reports_wanted : &is_told_to_stop) = 1; }

/// Rank 0 says "flowing PID" at first and 20 rounds after each SIGUSR1, until SIGUSR2.
static void steady(void) {
  signal(SIGUSR1, on_signal);
  signal(SIGUSR2, on_signal);
  for (int round = 0, report_at = 20, stops = 0; !stops; ++round) {
    rotate(round % 3 == 0 ? 30000 : round % 50, 0, round);
    if (rank == 0 && reports_wanted) {
      reports_wanted = 0;
      report_at = round + 20;
    }
    if (rank == 0 && round == report_at) {
      printf("flowing %d\n", getpid());
      fflush(stdout);
    }
    stops = is_told_to_stop;
    CHECK(MPI_Bcast(&stops, 1, MPI_INT, 0, WORLD) == MPI_SUCCESS);
  }
}

/// The last rank dies. The others must be told, and end by themselves.
static void death(void) {
  uint64_t* words = make_words(100000, 0);
  rotate(1, 0, 0);
  if (rank == ranks - 1) {
    MPI_Request request;
    MPI_Issend(words, 1, MPI_UINT64_T, 0, 2, WORLD, &request);
    raise(SIGKILL);
  }
  CHECK(MPI_Recv(words, 1, MPI_UINT64_T, ranks - 1, 1, WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  CHECK(MPI_Send(words, 100000, MPI_UINT64_T, ranks - 1, 1, WORLD) != MPI_SUCCESS);
  CHECK(MPI_Ssend(words, 1, MPI_UINT64_T, ranks - 1, 1, WORLD) != MPI_SUCCESS);
  if (rank == 0) {
    CHECK(MPI_Recv(words, 1, MPI_UINT64_T, ranks - 1, 2, WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  }
  int is_there = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, 3, WORLD, &is_there, MPI_STATUS_IGNORE);
  printf("rank %d was told\n", rank);
  fflush(stdout);
  _exit(0);
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(void);
  } scenarios[] = {{"ordering", ordering},     {"probing", probing_and_truncation},
                   {"cancelling", cancelling}, {"collectives", collectives},
                   {"one-sided", one_sided},   {"2GiB", two_gibibytes},
                   {"flood", flood},           {"threads", threads},
                   {"steady", steady},         {"death", death}};
  const int wanted =
      argc > 1 && strcmp(argv[1], "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, wanted, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  CHECK(provided >= wanted);
  for (int word = 1; word < argc; ++word) {
    size_t index = 0;
    while (strcmp(scenarios[index].name, argv[word]) != 0) {
      CHECK(++index < sizeof scenarios / sizeof *scenarios);
    }
    scenarios[index].run();
    CHECK(MPI_Barrier(WORLD) == MPI_SUCCESS);
    if (rank == 0) {
      printf("%s passed\n", argv[word]);
    }
  }
  return MPI_Finalize();
}
