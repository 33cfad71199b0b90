// The queues of API version 1, which gather ranges and then post them.
#include "tests/c_api/harness/steps.h"

static sci_dma_queue_state_t enqueue(const struct Pair* pair, size_t local_offset,
                                     size_t remote_offset, size_t size, unsigned flags,
                                     sci_error_t* error) {
  return SCIEnqueueDMATransfer(pair->queue, pair->local.segment, pair->remote.segment, local_offset,
                               remote_offset, size, flags, error);
}

SCENARIO(DmaVersion1, GathersUpToItsEntriesAndMovesThemWhenPosted, PAIR) {
  const struct Pair pair = pair_up(PAGE);
  uint8_t* own = pair.local.bytes;
  static struct Notes notes;
  fill(own + (role == OWNER ? 3000 : 1), 500, own_node);
  AS(USER) {
    for (size_t offset = 0; offset < 3000; offset += 1000) {
      EQUAL(RESULT(OK, enqueue, &pair, 1, offset, 500, 0), SCI_DMAQUEUE_GATHER);
    }
    OK(enqueue, &pair, 1000, 3000, 500, SCI_FLAG_DMA_READ);
    FAILS(MAX_ENTRIES, enqueue, &pair, 0, 0, 1, 0);
    EQUAL(SCIDMAQueueState(pair.queue), SCI_DMAQUEUE_GATHER);
  }
  AS(OWNER) { CHECK(is_zero(own, 3000)); }
  AS(USER) {
    OK(SCIPostDMAQueue, pair.queue, note_dma, &notes, SCI_FLAG_USE_CALLBACK);
    EQUAL(next_note(&notes), SCI_ERR_OK);
    EQUAL(RESULT(OK, SCIWaitForDMAQueue, pair.queue, PATIENCE, 0), SCI_DMAQUEUE_DONE);
    CHECK(has_pattern(own + 1000, 500, NEAR) && stays_silent(&notes));
    OK(SCIResetDMAQueue, pair.queue, 0);
    EQUAL(SCIDMAQueueState(pair.queue), SCI_DMAQUEUE_IDLE);
  }
  AS(OWNER) {
    for (size_t offset = 0; offset < 3000; offset += 1000) {
      CHECK(has_pattern(own + offset, 500, FAR) && is_zero(own + offset + 500, 500));
    }
  }
}

SCENARIO(DmaVersion1, FlagsGoOnToTheLaterStepsAndAResetDropsWhatWasGathered, PAIR) {
  const struct Pair pair = pair_up(3 * BLOCK);
  const unsigned finish = SCI_FLAG_DMA_POST | SCI_FLAG_DMA_WAIT;
  AS(USER) {
    fill(pair.local.bytes, BLOCK, 1);
    OK(enqueue, &pair, 0, 2 * BLOCK, BLOCK, 0);
    OK(SCIResetDMAQueue, pair.queue, 0);
    EQUAL(RESULT(OK, enqueue, &pair, 0, 0, BLOCK, finish | SCI_FLAG_DMA_RESET), SCI_DMAQUEUE_IDLE);
    OK(enqueue, &pair, 0, BLOCK, BLOCK, 0);
    OK(SCIPostDMAQueue, pair.queue, NULL, NULL, SCI_FLAG_DMA_WAIT | SCI_FLAG_DMA_RESET);
    EQUAL(SCIDMAQueueState(pair.queue), SCI_DMAQUEUE_IDLE);
    EQUAL(RESULT(OK, enqueue, &pair, 0, 0, 1, finish), SCI_DMAQUEUE_DONE);
  }
  AS(OWNER) {
    CHECK(has_pattern(pair.local.bytes, BLOCK, 1) &&
          has_pattern(pair.local.bytes + BLOCK, BLOCK, 1));
    CHECK(is_zero(pair.local.bytes + 2 * BLOCK, BLOCK));
  }
}

SCENARIO(DmaVersion1, RefusesBadRangesUnpreparedSegmentsAndAPostedQueue, PAIR) {
  const struct Pair pair = pair_up(VAST);
  AS(USER) {
    FAILS(OUT_OF_RANGE, enqueue, &pair, 1, 0, VAST, 0);
    FAILS(OUT_OF_RANGE, enqueue, &pair, 0, 1, VAST, 0);
    FAILS(SEGMENT_NOT_PREPARED, SCIEnqueueDMATransfer, pair.queue, create_segment(ID + 1, PAGE, 0),
          pair.remote.segment, 0, 0, PAGE, 0);
    EQUAL(SCIDMAQueueState(pair.queue), SCI_DMAQUEUE_IDLE);
    start_endless_dma(&pair, NULL);
    FAILS(ILLEGAL_OPERATION, enqueue, &pair, 0, 0, PAGE, 0);
    FAILS(ILLEGAL_OPERATION, SCIResetDMAQueue, pair.queue, 0);
    OK(SCIAbortDMAQueue, pair.queue, 0);
    OK(SCIResetDMAQueue, pair.queue, 0);
    EQUAL(SCIDMAQueueState(pair.queue), SCI_DMAQUEUE_IDLE);
  }
}
