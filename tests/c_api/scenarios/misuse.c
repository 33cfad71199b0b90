// Every supported call, with one bad argument at a time.
#include "tests/c_api/harness/steps.h"

// What can be wrong. The handles come first.
enum Argument {
  descriptor,
  local_segment,
  remote_segment,
  any_map,
  map_sequence,
  dma_queue,
  dma_channel,
  local_interrupt,
  remote_interrupt,
  local_data,
  remote_data,
  handle_kinds,
  pointer = handle_kinds,
  adapter_number,
  node_number,
  flag_bits
};

struct Trial {
  void* handles[handle_kinds];
  void* memory;
  unsigned adapter;
  unsigned node;
  unsigned flags;
  enum Argument bad;  // Only calls that take it are made.
  sci_error_t expected;
};

#define D (1U << descriptor)
#define L (1U << local_segment)
#define R (1U << remote_segment)
#define M (1U << any_map)
#define S (1U << map_sequence)
#define Q (1U << dma_queue)
#define C (1U << dma_channel)
#define P (1U << pointer)
#define A (1U << adapter_number)
#define N (1U << node_number)

// Makes the call, and adds its flags, if the bad argument is among those that it `takes`.
#define TRY(takes, ...)                             \
  if (((takes) | 1U << flag_bits) & 1U << t->bad) { \
    GIVES(t->expected, __VA_ARGS__, t->flags);      \
  }

static void try_cluster_calls(const struct Trial* t, void* const* h) {
  unsigned answer = 0;
  sci_query_adapter_t adapter = {t->adapter, 0, SCI_Q_ADAPTER_NODEID, t->memory};
  sci_query_dma_t dma = {t->adapter, SCI_Q_DMA_AVAILABLE, t->memory};
  sci_query_system_t system = {SCI_Q_SYSTEM_CPU_CACHE_LINE_SIZE, t->memory};
  sci_query_map_t map = {h[any_map], SCI_Q_MAP_MAPPED_TO_LOCAL_TARGET, 0};
  TRY(P, SCIOpen, t->memory);
  TRY(D, SCIClose, h[descriptor]);
  TRY(A | P, SCIGetLocalNodeId, t->adapter, t->memory);
  TRY(D | A | N, SCIProbeNode, h[descriptor], t->adapter, t->node);
  TRY(P, SCIGetNodeIdByAdapterName, "4", t->memory, &answer);
  TRY(A | P, SCIQuery, SCI_Q_ADAPTER, &adapter);
  TRY(A | P, SCIQuery, SCI_Q_DMA, &dma);
  TRY(P, SCIQuery, SCI_Q_SYSTEM, &system);
  TRY(M, SCIQuery, SCI_Q_MAP, &map);
}

static void try_segment_calls(const struct Trial* t, void* const* h) {
  TRY(D | P, SCICreateSegment, h[descriptor], t->memory, ID + 1, PAGE, NULL, NULL);
  TRY(L | A, SCIPrepareSegment, h[local_segment], t->adapter);
  TRY(L | A, SCISetSegmentAvailable, h[local_segment], t->adapter);
  TRY(L | A, SCISetSegmentUnavailable, h[local_segment], t->adapter);
  TRY(L, SCIRemoveSegment, h[local_segment]);
  TRY(L, SCIWaitForLocalSegmentEvent, h[local_segment], NULL, NULL, 0);
  TRY(L, SCIShareSegment, h[local_segment]);
  TRY(D | P, SCIAttachLocalSegment, h[descriptor], t->memory, ID, NULL, NULL, NULL);
  TRY(L, SCIRegisterSegmentMemory, t->memory, 8, h[local_segment]);
  TRY(D | P | A | N, SCIConnectSegment, h[descriptor], t->memory, t->node, ID, t->adapter, NULL,
      NULL, 0);
  TRY(R, SCIDisconnectSegment, h[remote_segment]);
  TRY(R, SCIWaitForRemoteSegmentEvent, h[remote_segment], NULL, 0);
}

static void try_map_calls(const struct Trial* t, void* const* h) {
  uint8_t bytes[8] = {0};
  TRY(L | P, SCIMapLocalSegment, h[local_segment], t->memory, 0, PAGE, NULL);
  TRY(R | P, SCIMapRemoteSegment, h[remote_segment], t->memory, 0, PAGE, NULL);
  TRY(M, SCIUnmapSegment, h[any_map]);
  TRY(M | P, SCICreateMapSequence, h[any_map], t->memory);
  TRY(S, SCIRemoveSequence, h[map_sequence]);
  TRY(S, SCIStartSequence, h[map_sequence]);
  TRY(S, SCICheckSequence, h[map_sequence]);
  TRY(M | P, SCIMemCpy, h[map_sequence], t->memory, h[any_map], 0, 8);
  TRY(M | P, SCIMemCopy, t->memory, h[any_map], 0, 8);
  TRY(P, SCIMemWrite, t->memory, bytes, 8);
  TRY(P, SCIMemWrite, bytes, t->memory, 8);
  TRY(M, SCITransferBlock, h[any_map], 0, h[any_map], 8, 8);
  TRY(0, SCICacheSync, h[any_map], bytes, 8);
}

static void try_dma_calls(const struct Trial* t, void* const* h) {
  void* queue = h[dma_queue];
  void* local = h[local_segment];
  void* remote = h[remote_segment];
  TRY(D | P | A, SCICreateDMAQueue, h[descriptor], t->memory, t->adapter, 1);
  TRY(Q, SCIRemoveDMAQueue, queue);
  TRY(Q | L | R, SCIStartDmaTransfer, queue, local, remote, 0, 8, 0, NULL, NULL);
  TRY(Q | L | R | P, SCIStartDmaTransferVec, queue, local, remote, 1, t->memory, NULL, NULL);
  TRY(Q | R | P, SCIStartDmaTransferMem, queue, t->memory, remote, 8, 0, NULL, NULL);
  TRY(Q, SCIWaitForDMAQueue, queue, 0);
  TRY(Q, SCIAbortDMAQueue, queue);
  TRY(Q | L | R, SCIEnqueueDMATransfer, queue, local, remote, 0, 0, 8);
  TRY(Q, SCIPostDMAQueue, queue, NULL, NULL);
  TRY(Q, SCIResetDMAQueue, queue);
  TRY(D | P | A, SCIRequestDMAChannel, h[descriptor], t->memory, t->adapter, SCI_DMA_TYPE_ADAPTER,
      0);
  TRY(C | Q, SCIAssignDMAChannel, h[dma_channel], queue);
  TRY(C | L, SCIPrepareLocalSegmentForDMA, h[dma_channel], local);
  TRY(C | L, SCIUnprepareLocalSegmentForDMA, h[dma_channel], local);
  TRY(C | R, SCIPrepareRemoteSegmentForDMA, h[dma_channel], remote);
  TRY(C | R, SCIUnprepareRemoteSegmentForDMA, h[dma_channel], remote);
}

static void try_interrupt_calls(const struct Trial* t, void* const* h) {
  void* made[1];
  unsigned number = 8;
  TRY(D | P | A, SCICreateInterrupt, h[descriptor], t->memory, t->adapter, &number, NULL, NULL);
  TRY(P, SCICreateInterrupt, h[descriptor], (void*)made, 0, t->memory, NULL, NULL);
  TRY(1U << local_interrupt, SCIRemoveInterrupt, h[local_interrupt]);
  TRY(1U << local_interrupt, SCIWaitForInterrupt, h[local_interrupt], 0);
  TRY(D | P | A | N, SCIConnectInterrupt, h[descriptor], t->memory, t->node, t->adapter, NUMBER, 0);
  TRY(1U << remote_interrupt, SCIDisconnectInterrupt, h[remote_interrupt]);
  TRY(1U << remote_interrupt, SCITriggerInterrupt, h[remote_interrupt]);

  TRY(D | P | A, SCICreateDataInterrupt, h[descriptor], t->memory, t->adapter, &number, NULL, NULL);
  TRY(P, SCICreateDataInterrupt, h[descriptor], (void*)made, 0, t->memory, NULL, NULL);
  TRY(1U << local_data, SCIRemoveDataInterrupt, h[local_data]);
  TRY(1U << local_data | P, SCIWaitForDataInterrupt, h[local_data], t->memory, &number, 0);
  TRY(P, SCIWaitForDataInterrupt, h[local_data], made, t->memory, 0);
  TRY(D | P | A | N, SCIConnectDataInterrupt, h[descriptor], t->memory, t->node, t->adapter, NUMBER,
      0);
  TRY(1U << remote_data, SCIDisconnectDataInterrupt, h[remote_data]);
  TRY(1U << remote_data | P, SCITriggerDataInterrupt, h[remote_data], t->memory, 8);
}

#undef D
#undef L
#undef R
#undef M
#undef S
#undef Q
#undef C
#undef P
#undef A
#undef N

static void try_all_calls(struct Trial trial, enum Argument bad, sci_error_t expected) {
  trial.bad = bad;
  trial.expected = expected;
  try_cluster_calls(&trial, trial.handles);
  try_segment_calls(&trial, trial.handles);
  try_map_calls(&trial, trial.handles);
  try_dma_calls(&trial, trial.handles);
  try_interrupt_calls(&trial, trial.handles);
}

// The calls that have no flags, or no error, to go with a handle.
static void try_odd_calls(enum Argument kind, void* handle) {
  if (kind == local_segment) {
    CHECK(SCIGetLocalSegmentId(handle) == 0 && SCIGetLocalSegmentSize(handle) == 0);
  } else if (kind == remote_segment) {
    CHECK(SCIGetRemoteSegmentId(handle) == 0 && SCIGetRemoteSegmentSize(handle) == 0);
    EQUAL(SCIGetRemoteSegmentNodeId(handle), 0);
  } else if (kind == any_map) {
    CHECK(SCIGetMapPointer(handle) == NULL);
  } else if (kind == map_sequence) {
    CHECK(RESULT(ILLEGAL_PARAMETER, SCICheckSequence, handle, 0) != SCI_SEQ_OK);
    SCIFlush(handle, 0);
    SCIStoreBarrier(handle, 0);
    SCIFlushReadBuffers(handle);
  } else if (kind == dma_queue) {
    EQUAL(SCIDMAQueueState(handle), SCI_DMAQUEUE_ERROR);
  } else if (kind == dma_channel) {
    FAILS(ILLEGAL_PARAMETER, SCIReturnDMAChannel, handle);
  }
}

static void try_handle(struct Trial trial, enum Argument kind, void* handle) {
  trial.handles[kind] = handle;
  try_all_calls(trial, kind, SCI_ERR_ILLEGAL_PARAMETER);
  try_odd_calls(kind, handle);
}

// Opens `sd` anew, and makes one of everything.
static struct Trial good_arguments(void) {
  static dis_dma_vec_t memory[4] = {{.size = 8}};
  struct Trial trial = {.memory = memory, .node = NEAR};
  sci_dma_queue_t queue = NULL;
  sci_dma_channel_t channel = NULL;
  OK(SCIOpen, &sd, 0);
  OK(SCICreateDMAQueue, sd, &queue, 0, 1, 0);
  OK(SCIRequestDMAChannel, sd, &channel, 0, SCI_DMA_TYPE_ADAPTER, 0, 0);
  trial.handles[descriptor] = sd;
  trial.handles[dma_queue] = queue;
  trial.handles[dma_channel] = channel;
  trial.handles[local_segment] = create_segment(ID, PAGE, 0);
  publish(trial.handles[local_segment]);
  const struct Remote remote = map_remote(connect_to(NEAR, ID));
  trial.handles[remote_segment] = remote.segment;
  trial.handles[any_map] = remote.map;
  trial.handles[map_sequence] = remote.sequence;
  trial.handles[local_interrupt] = create_interrupt(NUMBER);
  trial.handles[remote_interrupt] = connect_interrupt(NEAR, NUMBER);
  trial.handles[local_data] = create_data_interrupt(NUMBER);
  trial.handles[remote_data] = connect_data_interrupt(NEAR, NUMBER);
  return trial;
}

// This also shows that the calls that failed have changed nothing.
static void release_all(const struct Trial* trial) {
  void* const* h = trial->handles;
  EQUAL(try_connect(NEAR, ID), SCI_ERR_OK);
  EQUAL(SCIDMAQueueState(h[dma_queue]), SCI_DMAQUEUE_IDLE);
  FAILS(TIMEOUT, SCIWaitForInterrupt, h[local_interrupt], 0, 0);
  OK(SCIRemoveSegment, create_segment(ID + 1, PAGE, 0), 0);
  OK(SCIDisconnectDataInterrupt, h[remote_data], 0);
  OK(SCIRemoveDataInterrupt, h[local_data], 0);
  OK(SCIDisconnectInterrupt, h[remote_interrupt], 0);
  OK(SCIRemoveInterrupt, h[local_interrupt], 0);
  OK(SCIReturnDMAChannel, h[dma_channel]);
  OK(SCIRemoveDMAQueue, h[dma_queue], 0);
  OK(SCIRemoveSequence, h[map_sequence], 0);
  OK(SCIUnmapSegment, h[any_map], 0);
  OK(SCIDisconnectSegment, h[remote_segment], 0);
  OK(SCIRemoveSegment, h[local_segment], 0);
  OK(SCIClose, h[descriptor], 0);
  OK(SCIOpen, &sd, 0);
}

SCENARIO(Misuse, NullGarbageAndMixedUpHandlesAreRefused, ALONE) {
  const struct Trial good = good_arguments();
  void* const garbage[] = {NULL, (void*)1, (void*)0xDEADBEEF, (void*)UINTPTR_MAX, good.memory};
  for (enum Argument kind = 0; kind < handle_kinds; ++kind) {
    for (size_t index = 0; index < COUNT_OF(garbage); ++index) {
      try_handle(good, kind, garbage[index]);
    }
    for (enum Argument step = 1; step < handle_kinds; ++step) {
      try_handle(good, kind, good.handles[(kind + step) % handle_kinds]);
    }
  }
  release_all(&good);
}

SCENARIO(Misuse, StaleHandlesAreRefusedThoughOthersHaveTakenTheirPlace, ALONE) {
  const struct Trial stale = good_arguments();
  release_all(&stale);
  const struct Trial good = good_arguments();
  for (enum Argument kind = 0; kind < handle_kinds; ++kind) {
    try_handle(good, kind, stale.handles[kind]);
  }
  uint8_t byte = 0;
  FAILS(ILLEGAL_PARAMETER, SCIMemCpy, stale.handles[map_sequence], &byte, good.handles[any_map], 0,
        1, SCI_FLAG_ERROR_CHECK);
  release_all(&good);
}

SCENARIO(Misuse, NullPointersAndUnknownFlagsAreRefused, ALONE) {
  const struct Trial good = good_arguments();
  struct Trial trial = good;
  trial.memory = NULL;
  try_all_calls(trial, pointer, SCI_ERR_ILLEGAL_PARAMETER);
  trial = good;
  trial.flags = 0x80000000U;
  try_all_calls(trial, flag_bits, SCI_ERR_ILLEGAL_FLAG);
  // One that other calls take.
  trial.flags = SCI_FLAG_EXCLUSIVE;
  try_all_calls(trial, flag_bits, SCI_ERR_ILLEGAL_FLAG);
  release_all(&good);
}

static void try_adapter(struct Trial trial, unsigned adapter, sci_error_t expected) {
  trial.adapter = adapter;
  try_all_calls(trial, adapter_number, expected);
}

static void try_node(struct Trial trial, unsigned node, sci_error_t expected) {
  trial.node = node;
  try_all_calls(trial, node_number, expected);
}

SCENARIO(Misuse, ImpossibleAdaptersAndNodesAreToldFromAbsentOnes, ALONE) {
  const struct Trial good = good_arguments();
  try_adapter(good, DIS_MAX_NSCIS - 1, SCI_ERR_NO_SUCH_ADAPTERNO);
  try_adapter(good, DIS_MAX_NSCIS, SCI_ERR_ILLEGAL_ADAPTERNO);
  try_adapter(good, 0x10000, SCI_ERR_ILLEGAL_ADAPTERNO);
  try_node(good, 400, SCI_ERR_NO_SUCH_NODEID);
  try_node(good, 0, SCI_ERR_ILLEGAL_NODEID);
  try_node(good, NEAR + 1, SCI_ERR_ILLEGAL_NODEID);
  try_node(good, 0x10000 + NEAR, SCI_ERR_ILLEGAL_NODEID);
  release_all(&good);
}

SCENARIO(Misuse, TheErrorMayBeNull, ALONE) {
  sci_local_segment_t segment = NULL;
  SCICreateSegment(sd, &segment, ID, PAGE, NULL, NULL, 0, NULL);
  EQUAL(SCIGetLocalSegmentSize(segment), PAGE);
  SCIRemoveSegment(segment, 0, NULL);
  EQUAL(SCIGetLocalSegmentSize(segment), 0);
  SCIRemoveSegment(segment, 0, NULL);
}
