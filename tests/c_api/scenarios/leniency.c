// What public programs get away with, and would exit or hang without.
#include <signal.h>
#include <sys/time.h>
#include <testlib.h>

#include "tests/c_api/harness/steps.h"

static void check_not_there_yet(void) {
  sci_remote_segment_t remote = NULL;
  AS(USER) {
    FAILS(NO_SUCH_SEGMENT, SCIConnectSegment, sd, &remote, NEAR, ID, 0, NULL, NULL, 0, 0);
    EQUAL(try_connect(NEAR, ID), SCI_ERR_NO_SUCH_SEGMENT);
  }
}

SCENARIO(Leniency, ConnectGivesNoSuchSegmentAtEveryStageBeforeAvailable, PAIR) {
  sci_local_segment_t local = NULL;
  sci_remote_segment_t remote = NULL;
  check_not_there_yet();
  AS(OWNER) { local = create_segment(ID, PAGE, 0); }
  check_not_there_yet();
  AS(OWNER) { OK(SCIPrepareSegment, local, 0, 0); }
  check_not_there_yet();
  AS(OWNER) { OK(SCISetSegmentAvailable, local, 0, 0); }
  AS(USER) { OK(SCIConnectSegment, sd, &remote, NEAR, ID, 0, NULL, NULL, 0, 0); }
}

SCENARIO(Leniency, ASequenceOutlivesItsMapAndItsConnection, PAIR) {
  const struct Pair pair = pair_up(PAGE);
  AS(USER) {
    OK(SCIUnmapSegment, pair.remote.map, 0);
    EQUAL(RESULT(OK, SCICheckSequence, pair.remote.sequence, 0), SCI_SEQ_OK);
    OK(SCIDisconnectSegment, pair.remote.segment, 0);
    SCIStoreBarrier(pair.remote.sequence, 0);
    OK(SCIRemoveSequence, pair.remote.sequence, 0);
  }
}

SCENARIO(Leniency, ADescriptorClosesWithEverythingLeftInIt, PAIR) {
  sci_local_interrupt_t interrupt = create_interrupt(NUMBER);
  create_data_interrupt(NUMBER);
  const struct Pair pair = pair_up(PAGE);
  AS(USER) {
    connect_interrupt(NEAR, NUMBER);
    connect_data_interrupt(NEAR, NUMBER);
    offer(ID + 1, PAGE);
    fill(pair.local.bytes, PAGE, 1);
    OK(SCIClose, sd, 0);
    OK(SCIOpen, &sd, 0);
    FAILS(ILLEGAL_PARAMETER, SCIRemoveInterrupt, interrupt, 0);
    FAILS(ILLEGAL_PARAMETER, SCIRemoveDMAQueue, pair.queue, 0);
    FAILS(ILLEGAL_PARAMETER, SCIDisconnectSegment, pair.remote.segment, 0);
    // The maps stay, and the numbers are free.
    CHECK(has_pattern(pair.local.bytes, PAGE, 1));
    fill(pair.remote.bytes, PAGE, 2);
    OK(SCIUnmapSegment, pair.local.map, 0);
    OK(SCIUnmapSegment, pair.remote.map, 0);
    offer(ID + 1, PAGE);
    create_interrupt(NUMBER);
    create_data_interrupt(NUMBER);
  }
  AS(OWNER) {
    EQUAL(next_local_event(pair.local.segment), SCI_CB_CONNECT);
    EQUAL(next_local_event(pair.local.segment), SCI_CB_DISCONNECT);
  }
}

struct Writer {
  struct Remote remote;
  atomic_uint rounds;
  atomic_bool stop;
};

static void keep_writing(void* argument) {
  struct Writer* writer = argument;
  while (!writer->stop) {
    memset(writer->remote.bytes, 0xEE, BLOCK);
    SCIFlush(writer->remote.sequence, 0);
    ++writer->rounds;
    sched_yield();
  }
}

SCENARIO(Leniency, ASegmentCanBeRemovedUnderAWriterWhoseStoresHarmNobody, PAIR) {
  const struct Pair pair = pair_up(BLOCK);
  struct Writer writer = {.remote = pair.remote};
  struct Local successor = {0};
  struct Task task;
  AS(USER) { start_task(&task, keep_writing, &writer); }
  AS(OWNER) {
    EVENTUALLY(pair.local.bytes[BLOCK - 1] == 0xEE);
    OK(SCIRemoveSegment, pair.local.segment, 0);
    fill(pair.local.bytes, BLOCK, 1);
    OK(SCIUnmapSegment, pair.local.map, 0);
    successor = offer(ID, BLOCK);
  }
  AS(USER) {
    EQUAL(next_remote_event(pair.remote.segment), SCI_CB_DISCONNECT);
    const unsigned so_far = writer.rounds;
    EVENTUALLY(writer.rounds > so_far + 1);
    writer.stop = true;
    join_task(&task);
  }
  AS(OWNER) { CHECK(is_zero(successor.bytes, BLOCK)); }
}

SCENARIO(Leniency, SizesNeedNotBeWholePages, PAIR) {
  const size_t sizes[] = {1, 100, PAGE - 1, PAGE + 1, 10000};
  struct Local locals[COUNT_OF(sizes)];
  for (unsigned id = 0; id < COUNT_OF(sizes); ++id) {
    locals[id] = offer(id, sizes[id]);
  }
  meet();
  for (unsigned id = 0; id < COUNT_OF(sizes); ++id) {
    const struct Remote remote = map_remote(connect_to(role == OWNER ? FAR : NEAR, id));
    store(&remote, sizes[id], id);
  }
  meet();
  for (unsigned id = 0; id < COUNT_OF(sizes); ++id) {
    CHECK(has_pattern(locals[id].bytes, sizes[id], id));
  }
}

// Sends the first `count` words in reverse order, on the pair's queue of four entries.
static void check_vector(unsigned count, unsigned junk) {
  const struct Pair pair = pair_up(count * sizeof(unsigned));
  unsigned* words = (unsigned*)pair.local.bytes;
  AS(USER) {
    dis_dma_vec_t* vector = malloc(count * sizeof *vector);
    for (unsigned index = 0; index < count; ++index) {
      words[index] = index + 1;
      vector[index] = (dis_dma_vec_t){4, 4 * index, 4 * (count - 1 - index), junk};
    }
    OK(SCIStartDmaTransferVec, pair.queue, pair.local.segment, pair.remote.segment, count, vector,
       NULL, NULL, 0);
    free(vector);
    EQUAL(RESULT(OK, SCIWaitForDMAQueue, pair.queue, PATIENCE, 0), SCI_DMAQUEUE_DONE);
  }
  for (unsigned index = 0; role == OWNER && index < count; ++index) {
    EQUAL(words[index], count - index);
  }
}

SCENARIO(Leniency, DmaIgnoresTheFlagsInAVector, PAIR) { check_vector(4, ~0U); }

SCENARIO(Leniency, DmaVectorsMayBeLongerThanTheQueue, PAIR) {
  check_vector(8 * DIS_DMA_MAX_VECLEN, 0);
}

SCENARIO(Leniency, DmaReadsIntoASegmentThatIsOnlyASource, PAIR) {
  const struct Pair pair = pair_up(BLOCK);
  AS(OWNER) { fill(pair.local.bytes, BLOCK, 1); }
  AS(USER) {
    const struct Local source = map_local(create_segment(ID, BLOCK, SCI_FLAG_DMA_SOURCE_ONLY));
    OK(SCIPrepareSegment, source.segment, 0, SCI_FLAG_DMA_SOURCE_ONLY);
    OK(SCIStartDmaTransfer, pair.queue, source.segment, pair.remote.segment, 0, BLOCK, 0, NULL,
       NULL, SCI_FLAG_DMA_READ | SCI_FLAG_DMA_WAIT);
    CHECK(has_pattern(source.bytes, BLOCK, 1));
  }
}

SCENARIO(Leniency, DmaQueuesThatAreIdleOrDoneCanBeAbortedAndUsedAgain, PAIR) {
  const struct Pair pair = pair_up(BLOCK);
  for (unsigned round = 0; round < 2; ++round) {
    AS(USER) {
      OK(SCIAbortDMAQueue, pair.queue, 0);
      EQUAL(SCIDMAQueueState(pair.queue), round == 0 ? SCI_DMAQUEUE_IDLE : SCI_DMAQUEUE_DONE);
      fill(pair.local.bytes, BLOCK, round);
      OK(SCIStartDmaTransfer, pair.queue, pair.local.segment, pair.remote.segment, 0, BLOCK, 0,
         NULL, NULL, SCI_FLAG_DMA_WAIT);
    }
    AS(OWNER) { CHECK(has_pattern(pair.local.bytes, BLOCK, round)); }
  }
}

SCENARIO(Leniency, FlushMakesALoopReadAPlainLocationAgain, PAIR) {
  const struct Local local = offer(ID, PAGE);
  meet();
  const struct Remote remote = map_remote(connect_to(role == OWNER ? FAR : NEAR, ID));
  const unsigned* incoming = (unsigned*)local.bytes;
  unsigned* outgoing = (unsigned*)remote.bytes;
  // Each must read what the other writes only later. A loop that read once would hang.
  for (unsigned turn = (unsigned)role; turn < 10; turn += 2) {
    while (*incoming != turn) {
      SCIFlush(NULL, SCI_FLAG_FLUSH_CPU_BUFFERS_ONLY);
    }
    *outgoing = turn + 1;
    SCIFlush(remote.sequence, 0);
  }
}

static atomic_uint alarms;
static atomic_uint stray_alarms;

static void count_alarm(int number) {
  (void)number;
  ++*(gettid() == getpid() ? &alarms : &stray_alarms);
}

// With no SA_RESTART, so that each one interrupts a system call.
static void ring_alarms_every(long microseconds) {
  const struct sigaction action = {.sa_handler = count_alarm};
  const struct itimerval timer = {{0, microseconds}, {0, microseconds}};
  EQUAL(sigaction(SIGALRM, &action, NULL), 0);
  EQUAL(setitimer(ITIMER_REAL, &timer, NULL), 0);
}

// A wait can end late on a busy machine, but never early.
#define LASTS_A_MOMENT(...)            \
  do {                                 \
    const double start = now_ms();     \
    __VA_ARGS__;                       \
    CHECK(now_ms() - start >= MOMENT); \
  } while (0)

static void sit_through_every_wait(const struct Pair* pair) {
  sci_local_interrupt_t interrupt = create_interrupt(NUMBER);
  sci_local_data_interrupt_t inbox = create_data_interrupt(NUMBER);
  unsigned word = 0;
  LASTS_A_MOMENT(FAILS(TIMEOUT, SCIWaitForInterrupt, interrupt, MOMENT, 0));
  LASTS_A_MOMENT(FAILS(TIMEOUT, SCIWaitForDataInterrupt, inbox, &word, &(unsigned){4}, MOMENT, 0));
  LASTS_A_MOMENT(
      FAILS(TIMEOUT, SCIWaitForLocalSegmentEvent, pair->local.segment, NULL, NULL, MOMENT, 0));
  LASTS_A_MOMENT(
      FAILS(TIMEOUT, SCIWaitForRemoteSegmentEvent, pair->remote.segment, NULL, MOMENT, 0));
  LASTS_A_MOMENT(SleepMilliseconds(MOMENT));
  start_endless_dma(pair, NULL);
  LASTS_A_MOMENT(FAILS(TIMEOUT, SCIWaitForDMAQueue, pair->queue, MOMENT, 0));
  OK(SCIAbortDMAQueue, pair->queue, 0);
}

SCENARIO(Leniency, AlarmsCutNoCallShort, PAIR) {
  const struct Pair pair = pair_up(VAST);
  AS(USER) {
    ring_alarms_every(2000);
    sit_through_every_wait(&pair);
    for (int round = 0; round < 5; ++round) {
      EQUAL(try_connect(NEAR, ID), SCI_ERR_OK);
      OK(SCIRemoveSegment, create_segment(ID + 1, BLOCK, 0), 0);
    }
    ring_alarms_every(0);
    CHECK(alarms > 0);
  }
}

static sci_callback_action_t note_trigger(void* notes, sci_local_interrupt_t interrupt,
                                          sci_error_t status) {
  CHECK(interrupt != NULL);
  note(notes, status);
  return SCI_CALLBACK_CONTINUE;
}

static void start_every_kind_of_thread(const struct Pair* pair) {
  static struct Notes notes;
  sci_local_interrupt_t interrupt = NULL;
  OK(SCICreateInterrupt, sd, &interrupt, 0, &(unsigned){NUMBER}, note_trigger, &notes,
     SCI_FLAG_FIXED_INTNO | SCI_FLAG_USE_CALLBACK);
  OK(SCITriggerInterrupt, connect_interrupt(own_node, NUMBER), 0);
  EQUAL(next_note(&notes), SCI_ERR_OK);
  OK(SCIStartDmaTransfer, pair->queue, pair->local.segment, pair->remote.segment, 0, BLOCK, 0,
     note_dma, &notes, SCI_FLAG_USE_CALLBACK);
  EQUAL(next_note(&notes), SCI_ERR_OK);
}

SCENARIO(Leniency, AlarmsNeverLandOnALibraryThread, PAIR) {
  const struct Pair pair = pair_up(BLOCK);
  AS(USER) {
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    start_every_kind_of_thread(&pair);
    // The kernel now gives the signal to any other thread that would take it.
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    ring_alarms_every(1000);
    SleepMilliseconds(MOMENT);
    ring_alarms_every(0);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    EVENTUALLY(alarms + stray_alarms > 0);
    EQUAL(stray_alarms, 0);
  }
}
