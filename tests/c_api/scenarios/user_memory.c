// Segments whose memory the program brings.
#include <sys/mman.h>

#include "tests/c_api/harness/steps.h"

#define MARGIN 123U

static uint8_t* map_pages(size_t size, int protection, int sharing) {
  void* pages = mmap(NULL, size, protection, sharing | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED);
  return pages;
}

static sci_local_segment_t register_memory(unsigned id, void* memory, size_t size) {
  sci_local_segment_t segment = create_segment(id, size, SCI_FLAG_EMPTY);
  OK(SCIRegisterSegmentMemory, memory, size, segment, SCI_FLAG_LOCK_USER_MEM);
  publish(segment);
  return segment;
}

// OWNER's `buffer` has a margin on each side of the `size` bytes that it registers.
static void check_registered(uint8_t* buffer, size_t size) {
  uint8_t* memory = buffer + MARGIN;
  sci_local_segment_t segment = NULL;
  struct Remote remote = {0};
  AS(OWNER) {
    fill(buffer, MARGIN, 8);
    fill(memory, size, 1);
    fill(memory + size, MARGIN, 9);
    segment = register_memory(ID, memory, size);
    CHECK(has_pattern(map_local(segment).bytes, size, 1));
  }
  AS(USER) {
    remote = map_remote(connect_to(NEAR, ID));
    EQUAL(SCIGetRemoteSegmentSize(remote.segment), size);
    CHECK(has_pattern(remote.bytes, size, 1));
    store(&remote, size, 2);
  }
  AS(OWNER) {
    CHECK(has_pattern(memory, size, 2));
    OK(SCIRemoveSegment, segment, 0);
  }
  AS(USER) { store(&remote, size, 3); }
  AS(OWNER) {
    CHECK(has_pattern(memory, size, 2));
    CHECK(has_pattern(buffer, MARGIN, 8) && has_pattern(memory + size, MARGIN, 9));
  }
}

SCENARIO(UserMemory, MayLieAnywhereInTheHeapAndIsPrivateAgainAfterRemoval, PAIR) {
  const size_t sizes[] = {1, 10000, BLOCK};
  for (size_t index = 0; index < COUNT_OF(sizes); ++index) {
    uint8_t* buffer = malloc(sizes[index] + 2 * MARGIN);
    check_registered(buffer, sizes[index]);
    free(buffer);
  }
}

SCENARIO(UserMemory, MayBeWholePagesOrAStaticArray, PAIR) {
  static uint8_t array[10000 + 2 * MARGIN];
  uint8_t* pages = map_pages(4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
  check_registered(pages + PAGE - MARGIN, 2 * PAGE);
  check_registered(array, 10000);
}

SCENARIO(UserMemory, IsASourceAndATargetForDma, PAIR) {
  uint8_t* buffer = malloc(BLOCK + MARGIN);
  uint8_t* memory = buffer + MARGIN;
  fill(memory, BLOCK, own_node);
  sci_local_segment_t segment = register_memory(ID, memory, BLOCK);
  meet();
  AS(USER) {
    sci_dma_queue_t queue = NULL;
    sci_remote_segment_t remote = connect_to(NEAR, ID);
    OK(SCICreateDMAQueue, sd, &queue, 0, 1, SCI_FLAG_DMA_USER_MEM);
    OK(SCIStartDmaTransfer, queue, segment, remote, 0, BLOCK / 2, BLOCK / 2, NULL, NULL, 0);
    OK(SCIStartDmaTransfer, queue, segment, remote, BLOCK / 2, BLOCK / 2, 0, NULL, NULL,
       SCI_FLAG_DMA_READ | SCI_FLAG_DMA_WAIT);
  }
  CHECK(has_pattern(memory, BLOCK / 2, own_node));
  CHECK(has_pattern(memory + BLOCK / 2, BLOCK / 2, role == OWNER ? FAR : NEAR));
  OK(SCIRemoveSegment, segment, 0);
  free(buffer);
}

static void scribble(void* memory) {
  CHECK(has_pattern(memory, 10000, 1));
  fill(memory, 10000, 2);
}

SCENARIO(UserMemory, IsCopiedForAForkedChild, ALONE) {
  uint8_t* memory = malloc(10000);
  fill(memory, 10000, 1);
  sci_local_segment_t segment = register_memory(ID, memory, 10000);
  EQUAL(in_child(scribble, memory), 0);
  CHECK(has_pattern(memory, 10000, 1));
  const struct Remote remote = map_remote(connect_to(NEAR, ID));
  store(&remote, 10000, 3);
  CHECK(has_pattern(memory, 10000, 3));
  OK(SCIRemoveSegment, segment, 0);
  free(memory);
}

SCENARIO(UserMemory, ThatCannotBeOfferedIsRefused, ALONE) {
  uint8_t* pages = map_pages(4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
  uint8_t* shared = map_pages(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED);
  uint8_t* constant = map_pages(PAGE, PROT_READ, MAP_PRIVATE);
  sci_local_segment_t empty = create_segment(ID, PAGE, SCI_FLAG_EMPTY);
  sci_map_t map = NULL;
  register_memory(ID + 1, pages, 100);
  FAILS(ILLEGAL_OPERATION, SCIPrepareSegment, empty, 0, 0);
  FAILS(ILLEGAL_OPERATION, SCIMapLocalSegment, empty, &map, 0, PAGE, NULL, 0);
  FAILS(ILLEGAL_ADDRESS, SCIRegisterSegmentMemory, __builtin_frame_address(0), 8, empty, 0);
  FAILS(ILLEGAL_ADDRESS, SCIRegisterSegmentMemory, shared, PAGE, empty, 0);
  FAILS(ILLEGAL_ADDRESS, SCIRegisterSegmentMemory, constant, PAGE, empty, 0);
  FAILS(ILLEGAL_ADDRESS, SCIRegisterSegmentMemory, pages + 200, 100, empty, 0);
  FAILS(OUT_OF_RANGE, SCIRegisterSegmentMemory, pages + PAGE, PAGE + 1, empty, 0);
  FAILS(ILLEGAL_OPERATION, SCIRegisterSegmentMemory, pages + PAGE, PAGE,
        create_segment(GROUP, PAGE, SCI_FLAG_BROADCAST), 0);
  FAILS(ILLEGAL_OPERATION, SCIRegisterSegmentMemory, pages + PAGE, PAGE,
        create_segment(ID + 2, PAGE, 0), 0);
  OK(SCIRegisterSegmentMemory, pages + PAGE, 100, empty, 0);
  FAILS(ILLEGAL_OPERATION, SCIRegisterSegmentMemory, pages + 2 * PAGE, 100, empty, 0);
  EQUAL(SCIGetLocalSegmentSize(empty), 100);
}
