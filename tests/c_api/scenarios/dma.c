// DMA queues, vectors and channels.
#include "tests/c_api/harness/steps.h"

// At the same offset on both sides.
static void transfer(const struct Pair* pair, size_t offset, size_t size, struct Notes* notes,
                     unsigned flags, sci_error_t* error) {
  SCIStartDmaTransfer(pair->queue, pair->local.segment, pair->remote.segment, offset, size, offset,
                      note_dma, notes, flags | (notes != NULL ? SCI_FLAG_USE_CALLBACK : 0), error);
}

static sci_dma_queue_state_t outcome_of(sci_dma_queue_t queue) {
  return RESULT(OK, SCIWaitForDMAQueue, queue, PATIENCE, 0);
}

SCENARIO(Dma, PushesAndPullsExactlyItsRangeWithNoMapAndNoPrepare, PAIR) {
  const size_t size = BLOCK - 13;
  const struct Local local =
      role == OWNER ? offer(ID, BLOCK) : map_local(create_segment(ID, BLOCK, 0));
  meet();
  AS(USER) {
    sci_dma_queue_t queue = NULL;
    sci_remote_segment_t remote = connect_to(NEAR, ID);
    OK(SCICreateDMAQueue, sd, &queue, 0, 1, 0);
    EQUAL(SCIDMAQueueState(queue), SCI_DMAQUEUE_IDLE);
    EQUAL(outcome_of(queue), SCI_DMAQUEUE_IDLE);
    fill(local.bytes + 3, size, 1);
    OK(SCIStartDmaTransfer, queue, local.segment, remote, 3, size, 7, NULL, NULL, 0);
    EQUAL(outcome_of(queue), SCI_DMAQUEUE_DONE);
    EQUAL(outcome_of(queue), SCI_DMAQUEUE_DONE);
    memset(local.bytes, 0, BLOCK);
    OK(SCIStartDmaTransfer, queue, local.segment, remote, 7, size, 7, NULL, NULL,
       SCI_FLAG_DMA_READ);
    EVENTUALLY(SCIDMAQueueState(queue) == SCI_DMAQUEUE_DONE);
    OK(SCIRemoveDMAQueue, queue, 0);
  }
  CHECK(is_zero(local.bytes, 7) && has_pattern(local.bytes + 7, size, 1));
  CHECK(is_zero(local.bytes + 7 + size, 6));
}

SCENARIO(Dma, EndsInsideTheCallIfItIsSmallOrAskedTo, PAIR) {
  struct Pair pair = pair_up(BLOCK);
  const unsigned hints[] = {SCI_FLAG_DMA_ADAPTER, SCI_FLAG_DMA_GLOBAL, SCI_FLAG_DMA_SYSDMA,
                            SCI_FLAG_DMA_USER_MEM};
  for (unsigned index = 0; index < COUNT_OF(hints); ++index) {
    const bool small = index % 2 == 0;
    const size_t size = small ? 64 * 1024 : BLOCK;
    AS(USER) {
      OK(SCICreateDMAQueue, sd, &pair.queue, 0, 1, hints[index]);
      fill(pair.local.bytes, size, index);
      OK(transfer, &pair, 0, size, NULL, hints[index] | (small ? 0 : SCI_FLAG_DMA_WAIT));
      EQUAL(SCIDMAQueueState(pair.queue), SCI_DMAQUEUE_DONE);
    }
    AS(OWNER) { CHECK(has_pattern(pair.local.bytes, size, index)); }
  }
}

SCENARIO(Dma, MovesPlainMemory, PAIR) {
  const struct Pair pair = pair_up(BLOCK);
  static struct Notes notes;
  AS(USER) {
    uint8_t* memory = malloc(BLOCK - 5);
    fill(memory, BLOCK - 5, 1);
    OK(SCIStartDmaTransferMem, pair.queue, memory, pair.remote.segment, BLOCK - 5, 5, NULL, NULL,
       SCI_FLAG_DMA_WAIT);
    memset(memory, 0, BLOCK - 5);
    OK(SCIStartDmaTransferMem, pair.queue, memory, pair.remote.segment, BLOCK - 5, 5, note_dma,
       &notes, SCI_FLAG_DMA_READ | SCI_FLAG_USE_CALLBACK);
    EQUAL(next_note(&notes), SCI_ERR_OK);
    CHECK(has_pattern(memory, BLOCK - 5, 1));
    free(memory);
  }
  AS(OWNER) {
    CHECK(is_zero(pair.local.bytes, 5) && has_pattern(pair.local.bytes + 5, BLOCK - 5, 1));
  }
}

SCENARIO(Dma, OutOfRangeMovesNothingEvenInAVector, PAIR) {
  const struct Pair pair = pair_up(PAGE);
  AS(USER) {
    sci_local_segment_t local = pair.local.segment;
    sci_remote_segment_t remote = pair.remote.segment;
    dis_dma_vec_t vector[] = {{100, 0, 0, 0}, {2, 0, 0xFFFFFFFF, 0}};
    fill(pair.local.bytes, PAGE, 1);
    FAILS(OUT_OF_RANGE, SCIStartDmaTransfer, pair.queue, local, remote, 1, PAGE, 0, NULL, NULL, 0);
    FAILS(OUT_OF_RANGE, SCIStartDmaTransfer, pair.queue, local, remote, 0, PAGE, 1, NULL, NULL, 0);
    FAILS(OUT_OF_RANGE, transfer, &pair, SIZE_MAX, 2, NULL, 0);
    FAILS(OUT_OF_RANGE, transfer, &pair, 2, SIZE_MAX, NULL, SCI_FLAG_DMA_READ);
    FAILS(OUT_OF_RANGE, SCIStartDmaTransferVec, pair.queue, local, remote, 2, vector, NULL, NULL,
          0);
    FAILS(OUT_OF_RANGE, SCIStartDmaTransferMem, pair.queue, pair.local.bytes, remote, PAGE, 1, NULL,
          NULL, 0);
    EQUAL(SCIDMAQueueState(pair.queue), SCI_DMAQUEUE_IDLE);
  }
  AS(OWNER) { CHECK(is_zero(pair.local.bytes, PAGE)); }
}

SCENARIO(Dma, QueuesBehindEarlierTransfersAndCallsBackOnceForEach, PAIR) {
  const struct Pair pair = pair_up(LARGE);
  const unsigned count = LARGE / BLOCK;
  static struct Notes notes;
  AS(USER) {
    fill(pair.local.bytes, LARGE, 1);
    for (unsigned index = 0; index < count; ++index) {
      OK(transfer, &pair, index * BLOCK, BLOCK, &notes, 0);
    }
    // This reads back what the last one writes.
    OK(transfer, &pair, LARGE - 100, 100, &notes, SCI_FLAG_DMA_READ);
    OK(SCIRemoveDMAQueue, pair.queue, 0);
    EQUAL(notes.written, count + 1);
    CHECK(is_zero(notes.values, sizeof notes.values));
  }
  CHECK(has_pattern(pair.local.bytes, LARGE, 1));
}

SCENARIO(Dma, FinishesBeforeADisconnectReturns, PAIR) {
  const struct Pair pair = pair_up(LARGE);
  AS(USER) {
    fill(pair.local.bytes, LARGE, 1);
    OK(SCIUnmapSegment, pair.remote.map, 0);
    OK(transfer, &pair, 0, LARGE, NULL, 0);
    OK(SCIDisconnectSegment, pair.remote.segment, 0);
    EQUAL(SCIDMAQueueState(pair.queue), SCI_DMAQUEUE_DONE);
  }
  AS(OWNER) { CHECK(has_pattern(pair.local.bytes, LARGE, 1)); }
}

SCENARIO(Dma, GoesOnAfterATimeoutAndStopsAtAnAbort, PAIR) {
  const struct Pair pair = pair_up(VAST);
  static struct Notes notes;
  AS(USER) {
    start_endless_dma(&pair, &notes);
    EQUAL(RESULT(TIMEOUT, SCIWaitForDMAQueue, pair.queue, 0, 0), SCI_DMAQUEUE_POSTED);
    EQUAL(RESULT(TIMEOUT, SCIWaitForDMAQueue, pair.queue, 2, 0), SCI_DMAQUEUE_POSTED);
    OK(SCIAbortDMAQueue, pair.queue, 0);
    EQUAL(SCIDMAQueueState(pair.queue), SCI_DMAQUEUE_ABORTED);
    EQUAL(next_note(&notes), SCI_ERR_CANCELLED);
    fill(pair.local.bytes, BLOCK, 1);
    CHECK(stays_silent(&notes));
  }
  AS(OWNER) { CHECK(is_zero(pair.local.bytes, BLOCK)); }
  AS(USER) { OK(transfer, &pair, 0, BLOCK, NULL, SCI_FLAG_DMA_WAIT); }
  AS(OWNER) { CHECK(has_pattern(pair.local.bytes, BLOCK, 1)); }
}

SCENARIO(Dma, FailsWhileTheLinkIsDownAndWorksWhenItIsBack, PAIR) {
  const struct Pair pair = pair_up(VAST);
  static struct Notes notes;
  AS(USER) { start_endless_dma(&pair, &notes); }
  link_down(NEAR);
  AS(USER) {
    EQUAL(RESULT(TRANSFER_FAILED, SCIWaitForDMAQueue, pair.queue, PATIENCE, 0), SCI_DMAQUEUE_ERROR);
    EQUAL(next_note(&notes), SCI_ERR_TRANSFER_FAILED);
    FAILS(TRANSFER_FAILED, transfer, &pair, 0, PAGE, NULL, 0);
  }
  link_up(NEAR);
  AS(USER) {
    await_link(&pair.remote);
    fill(pair.local.bytes, BLOCK, 1);
    OK(transfer, &pair, 0, BLOCK, NULL, SCI_FLAG_DMA_WAIT);
  }
  AS(OWNER) { CHECK(has_pattern(pair.local.bytes, BLOCK, 1)); }
}

SCENARIO(Dma, FailsOnceTheOwnerHasLeft, PAIR) {
  const struct Pair pair = pair_up(VAST);
  AS(USER) { start_endless_dma(&pair, NULL); }
  AS(OWNER) { crash(); }
  EQUAL(RESULT(TRANSFER_FAILED, SCIWaitForDMAQueue, pair.queue, PATIENCE, 0), SCI_DMAQUEUE_ERROR);
  FAILS(SEGMENT_NOT_CONNECTED, transfer, &pair, 0, PAGE, NULL, 0);
}

struct Chain {
  struct Pair pair;
  size_t sent;
  atomic_bool ended;
};

static sci_callback_action_t send_next_link(void* argument, sci_dma_queue_t queue,
                                            sci_error_t status) {
  struct Chain* chain = argument;
  const size_t offset = chain->sent;
  CHECK(queue == chain->pair.queue && status == SCI_ERR_OK);
  if (offset == LARGE) {
    OK(SCIRemoveDMAQueue, queue, 0);
    chain->ended = true;
    return SCI_CALLBACK_CONTINUE;
  }
  chain->sent += BLOCK;
  OK(SCIStartDmaTransfer, queue, chain->pair.local.segment, chain->pair.remote.segment, offset,
     BLOCK, offset, send_next_link, chain, SCI_FLAG_USE_CALLBACK);
  return SCI_CALLBACK_CONTINUE;
}

SCENARIO(Dma, CallbacksCanStartTheNextTransferAndRemoveTheQueue, PAIR) {
  static struct Chain chain;
  chain.pair = pair_up(LARGE);
  AS(USER) {
    fill(chain.pair.local.bytes, LARGE, 1);
    send_next_link(&chain, chain.pair.queue, SCI_ERR_OK);
    EVENTUALLY(chain.ended);
  }
  AS(OWNER) { CHECK(has_pattern(chain.pair.local.bytes, LARGE, 1)); }
}

static void use_channel(const struct Pair* pair, sci_dma_channel_t channel, size_t offset) {
  OK(SCIAssignDMAChannel, channel, pair->queue, 0);
  OK(SCIPrepareLocalSegmentForDMA, channel, pair->local.segment, 0);
  OK(SCIPrepareRemoteSegmentForDMA, channel, pair->remote.segment, 0);
  OK(transfer, pair, offset, 100, NULL, SCI_FLAG_DMA_WAIT);
  OK(SCIUnprepareRemoteSegmentForDMA, channel, pair->remote.segment, 0);
  OK(SCIUnprepareLocalSegmentForDMA, channel, pair->local.segment, 0);
  OK(SCIReturnDMAChannel, channel);
}

SCENARIO(Dma, ChannelsOfEveryTypeWorkAndAreNeverExclusive, PAIR) {
  const struct Pair pair = pair_up(500);
  AS(USER) {
    sci_dma_channel_t channel = NULL;
    fill(pair.local.bytes, 500, 1);
    FAILS(OUT_OF_RANGE, SCIRequestDMAChannel, sd, &channel, 0, SCI_DMA_TYPE_ADAPTER, 8, 0);
    OK(SCIRequestDMAChannel, sd, &channel, 0, SCI_DMA_TYPE_DONTCARE, SCI_DMA_CHANNEL_ID_DONTCARE,
       SCI_FLAG_DMA_CHANNEL_SHARED);
    OK(SCIRequestDMAChannel, sd, &channel, 0, SCI_DMA_TYPE_ADAPTER, 7, 0);
    for (sci_dma_type_t type = SCI_DMA_TYPE_DONTCARE; type <= SCI_DMA_TYPE_TRANSPARENT; ++type) {
      OK(SCIRequestDMAChannel, sd, &channel, 0, type, 7, 0);
      use_channel(&pair, channel, 100 * (type - SCI_DMA_TYPE_DONTCARE));
    }
  }
  AS(OWNER) { CHECK(has_pattern(pair.local.bytes, 500, 1)); }
}
