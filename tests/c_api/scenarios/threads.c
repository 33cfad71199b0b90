// Several threads at once, on things of their own and on the same thing.
#include "tests/c_api/harness/steps.h"

#define ROUNDS 200U

static void live_a_whole_life(unsigned index, void* unused) {
  (void)unused;
  for (unsigned round = 0; round < 3; ++round) {
    sci_desc_t own = NULL;
    sci_local_segment_t local = NULL;
    sci_remote_segment_t remote = NULL;
    OK(SCIInitialize, 0);
    OK(SCIOpen, &own, SCI_FLAG_THREAD_SAFE);
    OK(SCICreateSegment, own, &local, 0, PAGE, NULL, NULL, SCI_FLAG_AUTO_ID);
    publish(local);
    OK(SCIConnectSegment, own, &remote, NEAR, SCIGetLocalSegmentId(local), 0, NULL, NULL, 0, 0);
    const struct Local inside = map_local(local);
    const struct Remote outside = map_remote(remote);
    store(&outside, PAGE, index);
    CHECK(has_pattern(inside.bytes, PAGE, index));
    OK(SCIUnmapSegment, inside.map, 0);
    OK(SCIUnmapSegment, outside.map, 0);
    OK(SCIClose, own, 0);
    SCITerminate();
  }
}

BARE_SCENARIO(Threads, CanEachStartUseAndEndTheLibrary, ALONE) {
  in_parallel(live_a_whole_life, NULL);
  FAILS(NOT_INITIALIZED, SCIOpen, &sd, 0);
}

static void send_own_part(unsigned index, void* argument) {
  const struct Pair* pair = argument;
  const size_t offset = index * BLOCK;
  uint8_t* own = pair->local.bytes + offset;
  fill(own, BLOCK, index);
  for (size_t done = 0; done < BLOCK / 2; done += 1024) {
    OK(SCIMemCpy, pair->remote.sequence, own + done, pair->remote.map, offset + done, 1024,
       SCI_FLAG_ERROR_CHECK);
    EQUAL(RESULT(OK, SCIStartSequence, pair->remote.sequence, 0), SCI_SEQ_OK);
  }
  OK(SCIStartDmaTransfer, pair->queue, pair->local.segment, pair->remote.segment,
     offset + BLOCK / 2, BLOCK / 2, offset + BLOCK / 2, NULL, NULL, SCI_FLAG_DMA_WAIT);
}

SCENARIO(Threads, CanShareAMapASequenceAndADmaQueue, PAIR) {
  struct Pair pair = pair_up(THREADS * BLOCK);
  AS(USER) { in_parallel(send_own_part, &pair); }
  for (unsigned index = 0; index < THREADS; ++index) {
    CHECK(has_pattern(pair.local.bytes + index * BLOCK, BLOCK, index));
  }
}

struct Bells {
  sci_local_interrupt_t local;
  sci_remote_interrupt_t remote;
  sci_local_data_interrupt_t inbox;
  sci_remote_data_interrupt_t outbox;
  atomic_bool seen[THREADS * ROUNDS];
};

static void ring_or_listen(unsigned index, void* argument) {
  struct Bells* bells = argument;
  for (unsigned round = 0; round < ROUNDS; ++round) {
    if (role == USER) {
      OK(SCITriggerInterrupt, bells->remote, 0);
      send_word(bells->outbox, index * ROUNDS + round);
    } else {
      OK(SCIWaitForInterrupt, bells->local, PATIENCE, 0);
      const unsigned word = receive_word(bells->inbox);
      CHECK(word < COUNT_OF(bells->seen) && !atomic_exchange(&bells->seen[word], true));
    }
  }
}

SCENARIO(Threads, CanShareBothEndsOfAnInterruptAndEachTriggerCountsOnce, PAIR) {
  static struct Bells bells;
  bells.local = create_interrupt(NUMBER);
  bells.inbox = create_data_interrupt(NUMBER);
  meet();
  bells.remote = connect_interrupt(NEAR, NUMBER);
  bells.outbox = connect_data_interrupt(NEAR, NUMBER);
  in_parallel(ring_or_listen, &bells);
  FAILS(TIMEOUT, SCIWaitForInterrupt, bells.local, 0, 0);
}

// Each of these waits for ever, and must be ended by CANCELLED if by anything.
static void wait_on_local(void* segment) {
  FAILS(CANCELLED, SCIWaitForLocalSegmentEvent, segment, NULL, NULL, SCI_INFINITE_TIMEOUT, 0);
}

static void wait_on_remote(void* segment) {
  FAILS(CANCELLED, SCIWaitForRemoteSegmentEvent, segment, NULL, SCI_INFINITE_TIMEOUT, 0);
}

static void wait_on_interrupt(void* interrupt) {
  FAILS(CANCELLED, SCIWaitForInterrupt, interrupt, SCI_INFINITE_TIMEOUT, 0);
}

static void wait_on_inbox(void* inbox) {
  unsigned word = 0;
  FAILS(CANCELLED, SCIWaitForDataInterrupt, inbox, &word, &(unsigned){4}, SCI_INFINITE_TIMEOUT, 0);
}

// Two threads asleep in each kind of wait.
struct Dormitory {
  sci_local_segment_t local;
  sci_remote_segment_t remote;
  sci_local_interrupt_t interrupt;
  sci_local_data_interrupt_t inbox;
  struct Task tasks[8];
};

static void put_to_sleep(struct Dormitory* all) {
  offer(ID, PAGE);
  all->local = offer(ID + 1, PAGE).segment;
  all->remote = connect_to(NEAR, ID);
  all->interrupt = create_interrupt(NUMBER);
  all->inbox = create_data_interrupt(NUMBER);
  for (struct Task* task = all->tasks; task < all->tasks + COUNT_OF(all->tasks); task += 4) {
    start_sleeper(&task[0], wait_on_local, all->local);
    start_sleeper(&task[1], wait_on_remote, all->remote);
    start_sleeper(&task[2], wait_on_interrupt, all->interrupt);
    start_sleeper(&task[3], wait_on_inbox, all->inbox);
  }
}

SCENARIO(Threads, ThatWaitGetCancelledWhenTheirHandleIsReleased, ALONE) {
  struct Dormitory all;
  put_to_sleep(&all);
  OK(SCIRemoveSegment, all.local, 0);
  OK(SCIDisconnectSegment, all.remote, 0);
  OK(SCIRemoveInterrupt, all.interrupt, 0);
  OK(SCIRemoveDataInterrupt, all.inbox, 0);
  for (size_t index = 0; index < COUNT_OF(all.tasks); ++index) {
    join_task(&all.tasks[index]);
  }
}

SCENARIO(Threads, ThatWaitCanBeEndedByPthreadCancel, ALONE) {
  struct Dormitory all;
  put_to_sleep(&all);
  for (size_t index = COUNT_OF(all.tasks); index-- > 0;) {
    EQUAL(pthread_cancel(all.tasks[index].thread), 0);
    CHECK(join_task(&all.tasks[index]));
  }
  OK(SCITriggerInterrupt, connect_interrupt(NEAR, NUMBER), 0);
  OK(SCIWaitForInterrupt, all.interrupt, PATIENCE, 0);
  send_word(connect_data_interrupt(NEAR, NUMBER), 42);
  EQUAL(receive_word(all.inbox), 42);
  connect_to(NEAR, ID + 1);
  EQUAL(next_local_event(all.local), SCI_CB_CONNECT);
}

// Handles that one thread releases while the others use them.
struct Race {
  struct Pair pair;
  struct Bells bells;
  atomic_uint started;
};

static void check_race(sci_error_t outcome, sci_error_t also_fair) {
  if (outcome != SCI_ERR_OK && outcome != SCI_ERR_CANCELLED && outcome != also_fair) {
    EQUAL(outcome, SCI_ERR_ILLEGAL_PARAMETER);
  }
}

// A call that has found its queue can still be overtaken by the segment's disconnection.
static void check_dma_race(sci_error_t outcome, sci_error_t also_fair) {
  if (outcome != SCI_ERR_TRANSFER_FAILED) {
    check_race(outcome, also_fair);
  }
}

static void use_everything(const struct Race* race) {
  const struct Pair* pair = &race->pair;
  unsigned word = 0;
  check_race(CODE_OF(SCIMemCpy, NULL, &word, pair->remote.map, 0, 4, SCI_FLAG_BLOCK_READ), 0);
  check_race(CODE_OF(SCICheckSequence, pair->remote.sequence, 0), 0);
  check_dma_race(CODE_OF(SCIStartDmaTransfer, pair->queue, pair->local.segment,
                         pair->remote.segment, 8, 8, 8, NULL, NULL, 0),
                 SCI_ERR_SEGMENT_NOT_CONNECTED);
  check_dma_race(CODE_OF(SCIWaitForDMAQueue, pair->queue, 0, 0), SCI_ERR_TIMEOUT);
  check_race(CODE_OF(SCITriggerInterrupt, race->bells.remote, 0), SCI_ERR_NOT_CONNECTED);
  check_race(CODE_OF(SCIWaitForInterrupt, race->bells.local, 0, 0), SCI_ERR_TIMEOUT);
  const sci_error_t sent = CODE_OF(SCITriggerDataInterrupt, race->bells.outbox, &word, 4, 0);
  check_race(sent == SCI_ERR_NOSPC ? SCI_ERR_OK : sent, SCI_ERR_NOT_CONNECTED);
  check_race(CODE_OF(SCIWaitForDataInterrupt, race->bells.inbox, &word, &(unsigned){4}, 0, 0),
             SCI_ERR_TIMEOUT);
}

static void release_everything(const struct Race* race) {
  OK(SCIRemoveDMAQueue, race->pair.queue, 0);
  OK(SCIUnmapSegment, race->pair.remote.map, 0);
  OK(SCIRemoveSequence, race->pair.remote.sequence, 0);
  OK(SCIDisconnectInterrupt, race->bells.remote, 0);
  OK(SCIRemoveInterrupt, race->bells.local, 0);
  OK(SCIDisconnectDataInterrupt, race->bells.outbox, 0);
  OK(SCIRemoveDataInterrupt, race->bells.inbox, 0);
  OK(SCIDisconnectSegment, race->pair.remote.segment, 0);
}

static void use_or_release(unsigned index, void* argument) {
  struct Race* race = argument;
  if (index == 0) {
    EVENTUALLY(race->started == THREADS - 1);
    release_everything(race);
    return;
  }
  ++race->started;
  while (SCIGetRemoteSegmentSize(race->pair.remote.segment) != 0) {
    use_everything(race);
    sched_yield();
  }
}

SCENARIO(Threads, ThatUseAHandleWhileItIsReleasedGetAnErrorAtWorst, ALONE) {
  const struct Local local = offer(ID, PAGE);
  for (unsigned round = 0; round < 8; ++round) {
    struct Race race = {.pair = {local, map_remote(connect_to(NEAR, ID)), NULL}};
    OK(SCICreateDMAQueue, sd, &race.pair.queue, 0, 1, 0);
    race.bells.local = create_interrupt(NUMBER);
    race.bells.remote = connect_interrupt(NEAR, NUMBER);
    race.bells.inbox = create_data_interrupt(NUMBER);
    race.bells.outbox = connect_data_interrupt(NEAR, NUMBER);
    in_parallel(use_or_release, &race);
  }
}

struct Contest {
  sci_local_segment_t segment;
  atomic_uint winners;
};

static void remove_first(unsigned index, void* argument) {
  struct Contest* contest = argument;
  (void)index;
  const sci_error_t outcome = CODE_OF(SCIRemoveSegment, contest->segment, 0);
  CHECK(outcome == SCI_ERR_OK || outcome == SCI_ERR_ILLEGAL_PARAMETER);
  contest->winners += outcome == SCI_ERR_OK;
}

SCENARIO(Threads, ThatReleaseTheSameHandleSucceedOnce, ALONE) {
  for (unsigned round = 0; round < 10; ++round) {
    struct Contest contest = {create_segment(ID, PAGE, 0), 0};
    in_parallel(remove_first, &contest);
    EQUAL(contest.winners, 1);
  }
}
