#include "tests/c_api/harness/steps.h"

sci_local_segment_t create_segment(unsigned id, size_t size, unsigned flags) {
  sci_local_segment_t segment = NULL;
  OK(SCICreateSegment, sd, &segment, id, size, NULL, NULL, flags);
  return segment;
}

void publish(sci_local_segment_t segment) {
  OK(SCIPrepareSegment, segment, 0, 0);
  OK(SCISetSegmentAvailable, segment, 0, 0);
}

struct Local map_local(sci_local_segment_t segment) {
  struct Local local = {.segment = segment};
  const size_t size = SCIGetLocalSegmentSize(segment);
  local.bytes = RESULT(OK, SCIMapLocalSegment, segment, &local.map, 0, size, NULL, 0);
  return local;
}

struct Local offer(unsigned id, size_t size) {
  const struct Local local = map_local(create_segment(id, size, 0));
  publish(local.segment);
  return local;
}

sci_error_t try_connect(unsigned node, unsigned id) {
  sci_remote_segment_t segment = NULL;
  const sci_error_t outcome =
      CODE_OF(SCIConnectSegment, sd, &segment, node, id, 0, NULL, NULL, SCI_INFINITE_TIMEOUT, 0);
  if (outcome == SCI_ERR_OK) {
    OK(SCIDisconnectSegment, segment, 0);
  }
  return outcome;
}

sci_remote_segment_t connect_to(unsigned node, unsigned id) {
  sci_remote_segment_t segment = NULL;
  OK(SCIConnectSegment, sd, &segment, node, id, 0, NULL, NULL, SCI_INFINITE_TIMEOUT,
     node == EVERY_NODE ? SCI_FLAG_BROADCAST : 0);
  return segment;
}

struct Remote map_remote(sci_remote_segment_t segment) {
  struct Remote remote = {.segment = segment};
  const size_t size = SCIGetRemoteSegmentSize(segment);
  remote.bytes = (uint8_t*)RESULT(OK, SCIMapRemoteSegment, segment, &remote.map, 0, size, NULL, 0);
  OK(SCICreateMapSequence, remote.map, &remote.sequence, 0);
  return remote;
}

void store(const struct Remote* remote, size_t size, unsigned seed) {
  fill(remote->bytes, size, seed);
  SCIStoreBarrier(remote->sequence, 0);
}

struct Pair pair_up(size_t size) {
  struct Pair pair = {0};
  AS(OWNER) { pair.local = offer(ID, size); }
  AS(USER) {
    pair.local = map_local(create_segment(ID, size, SCI_FLAG_PRIVATE));
    OK(SCIPrepareSegment, pair.local.segment, 0, 0);
    pair.remote = map_remote(connect_to(NEAR, ID));
    OK(SCICreateDMAQueue, sd, &pair.queue, 0, 4, 0);
  }
  return pair;
}

sci_segment_cb_reason_t next_local_event(sci_local_segment_t segment) {
  return RESULT(OK, SCIWaitForLocalSegmentEvent, segment, NULL, NULL, PATIENCE, 0);
}

sci_segment_cb_reason_t next_remote_event(sci_remote_segment_t segment) {
  return RESULT(OK, SCIWaitForRemoteSegmentEvent, segment, NULL, PATIENCE, 0);
}

void await_link(const struct Remote* remote) {
  EVENTUALLY(RESULT(OK, SCIStartSequence, remote->sequence, 0) == SCI_SEQ_OK);
}

sci_local_interrupt_t create_interrupt(unsigned number) {
  sci_local_interrupt_t interrupt = NULL;
  OK(SCICreateInterrupt, sd, &interrupt, 0, &number, NULL, NULL, SCI_FLAG_FIXED_INTNO);
  return interrupt;
}

sci_remote_interrupt_t connect_interrupt(unsigned node, unsigned number) {
  sci_remote_interrupt_t interrupt = NULL;
  OK(SCIConnectInterrupt, sd, &interrupt, node, 0, number, SCI_INFINITE_TIMEOUT, 0);
  return interrupt;
}

sci_local_data_interrupt_t create_data_interrupt(unsigned number) {
  sci_local_data_interrupt_t interrupt = NULL;
  OK(SCICreateDataInterrupt, sd, &interrupt, 0, &number, NULL, NULL, SCI_FLAG_FIXED_INTNO);
  return interrupt;
}

sci_remote_data_interrupt_t connect_data_interrupt(unsigned node, unsigned number) {
  sci_remote_data_interrupt_t interrupt = NULL;
  OK(SCIConnectDataInterrupt, sd, &interrupt, node, 0, number, SCI_INFINITE_TIMEOUT, 0);
  return interrupt;
}

void send_word(sci_remote_data_interrupt_t interrupt, unsigned word) {
  sci_error_t outcome = UNTOUCHED;
  EVENTUALLY((outcome = CODE_OF(SCITriggerDataInterrupt, interrupt, &word, sizeof word, 0)) !=
             SCI_ERR_NOSPC);
  EQUAL(outcome, SCI_ERR_OK);
}

unsigned receive_word(sci_local_data_interrupt_t interrupt) {
  unsigned word = 0;
  unsigned length = sizeof word;
  OK(SCIWaitForDataInterrupt, interrupt, &word, &length, PATIENCE, 0);
  EQUAL(length, sizeof word);
  return word;
}

sci_callback_action_t note_dma(void* notes, sci_dma_queue_t queue, sci_error_t status) {
  CHECK(queue != NULL);
  note(notes, status);
  return SCI_CALLBACK_CONTINUE;
}

void start_endless_dma(const struct Pair* pair, struct Notes* notes) {
  // A longer vector would keep the call waiting for room in the queue.
  dis_dma_vec_t vector[2 * DIS_DMA_MAX_VECLEN];
  for (size_t index = 0; index < COUNT_OF(vector); ++index) {
    vector[index] = (dis_dma_vec_t){.size = (unsigned)VAST};
  }
  OK(SCIStartDmaTransferVec, pair->queue, pair->local.segment, pair->remote.segment,
     COUNT_OF(vector), vector, note_dma, notes, notes != NULL ? SCI_FLAG_USE_CALLBACK : 0);
  EQUAL(SCIDMAQueueState(pair->queue), SCI_DMAQUEUE_POSTED);
}

unsigned ask_adapter(unsigned adapter, unsigned subcommand) {
  unsigned answer = ~0U;
  sci_query_adapter_t query = {
      .localAdapterNo = adapter, .subcommand = subcommand, .data = &answer};
  OK(SCIQuery, SCI_Q_ADAPTER, &query, 0);
  CHECK(answer != ~0U);
  return answer;
}
