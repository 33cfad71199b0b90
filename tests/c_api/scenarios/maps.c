// Pointers into segments.
#include <sys/mman.h>

#include "tests/c_api/harness/steps.h"

// OWNER maps its own segment, and USER the remote one.
static uint8_t* map_range(const struct Pair* pair, sci_map_t* map, size_t offset, size_t size,
                          void* address, unsigned flags, sci_error_t* error) {
  return role == OWNER
             ? SCIMapLocalSegment(pair->local.segment, map, offset, size, address, flags, error)
             : (uint8_t*)SCIMapRemoteSegment(pair->remote.segment, map, offset, size, address,
                                             flags, error);
}

// The kernel reports the fault that a store would get.
static bool is_writable(uint8_t* address) {
  int ends[2];
  EQUAL(pipe(ends), 0);
  EQUAL(write(ends[1], address, 1), 1);
  const bool writable = read(ends[0], address, 1) == 1;
  close(ends[0]);
  close(ends[1]);
  return writable;
}

SCENARIO(Maps, CarryLoadsAndStoresBothWaysWithAnyHint, PAIR) {
  const struct Pair pair = pair_up(PAGE);
  const unsigned hints[] = {0, SCI_FLAG_IO_MAP_IOSPACE, SCI_FLAG_SHARED_MAP,
                            SCI_FLAG_WRITE_BACK_CACHE_MAP, SCI_FLAG_BROADCAST};
  for (unsigned index = 0; index < COUNT_OF(hints); ++index) {
    sci_map_t map = NULL;
    uint8_t* bytes = RESULT(OK, map_range, &pair, &map, 0, PAGE, NULL, hints[index]);
    CHECK(SCIGetMapPointer(map) == bytes);
    AS(OWNER) { fill(bytes, PAGE, index); }
    AS(USER) {
      SCIFlushReadBuffers(pair.remote.sequence);
      CHECK(has_pattern(bytes, PAGE, index));
      fill(bytes, PAGE, 10 + index);
      SCIStoreBarrier(pair.remote.sequence, 0);
    }
    CHECK(has_pattern(bytes, PAGE, 10 + index));
    OK(SCIUnmapSegment, map, 0);
    meet();
  }
}

SCENARIO(Maps, CoverAnyRangeInsideTheSegmentAndNoOther, PAIR) {
  const size_t size = 3 * PAGE + 5;
  const struct Pair pair = pair_up(size);
  sci_map_t map = NULL;
  AS(OWNER) { fill(pair.local.bytes + PAGE + 3, 2 * PAGE + 2, 1); }
  const uint8_t* bytes = RESULT(OK, map_range, &pair, &map, PAGE + 3, 2 * PAGE + 2, NULL, 0);
  CHECK(has_pattern(bytes, 2 * PAGE + 2, 1));
  CHECK(RESULT(OUT_OF_RANGE, map_range, &pair, &map, 0, size + 1, NULL, 0) == NULL);
  CHECK(RESULT(OUT_OF_RANGE, map_range, &pair, &map, size, 1, NULL, 0) == NULL);
  CHECK(RESULT(OUT_OF_RANGE, map_range, &pair, &map, SIZE_MAX, 2, NULL, 0) == NULL);
  CHECK(RESULT(OUT_OF_RANGE, map_range, &pair, &map, 2, SIZE_MAX, NULL, 0) == NULL);
  CHECK(RESULT(SIZE_ALIGNMENT, map_range, &pair, &map, 0, 0, NULL, 0) == NULL);
  FAILS(FLAG_NOT_IMPLEMENTED, map_range, &pair, &map, 0, PAGE, NULL, SCI_FLAG_LOCK_OPERATION);
}

SCENARIO(Maps, ReplaceWhatIsAtAnAddressOnlyIfItIsFixed, PAIR) {
  const struct Pair pair = pair_up(2 * PAGE);
  const unsigned fixed = SCI_FLAG_FIXED_MAP_ADDR;
  sci_map_t map = NULL;
  uint8_t* place = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  uint8_t* wish = place + PAGE + 16;
  fill(place, 3 * PAGE, 2);
  AS(OWNER) { fill(pair.local.bytes + 16, 100, 1); }
  CHECK(has_pattern(RESULT(OK, map_range, &pair, &map, 16, 100, wish, 0), 100, 1));
  FAILS(OFFSET_ALIGNMENT, map_range, &pair, &map, 16, 100, wish + 1, fixed);
  CHECK(has_pattern(place, 3 * PAGE, 2));
  CHECK(RESULT(OK, map_range, &pair, &map, 16, 100, wish, fixed) == wish);
  CHECK(has_pattern(wish, 100, 1) && has_pattern(place, PAGE, 2));
  OK(SCIUnmapSegment, map, 0);
}

SCENARIO(Maps, ThatAreReadOnlyTakeNoStores, PAIR) {
  const struct Pair pair = pair_up(PAGE);
  uint8_t copy[100];
  sci_map_t map = NULL;
  AS(OWNER) { fill(pair.local.bytes, PAGE, 1); }
  uint8_t* bytes = RESULT(OK, map_range, &pair, &map, 0, PAGE, NULL, SCI_FLAG_READONLY_MAP);
  CHECK(!is_writable(bytes) && is_writable(pair.local.bytes));
  fill(copy, sizeof copy, 2);
  FAILS(ACCESS, SCIMemCpy, NULL, copy, map, 0, sizeof copy, 0);
  FAILS(ACCESS, SCITransferBlock, pair.local.map, 1, map, 0, sizeof copy, 0);
  OK(SCIMemCpy, NULL, copy, map, 0, sizeof copy, SCI_FLAG_BLOCK_READ);
  CHECK(has_pattern(copy, sizeof copy, 1) && has_pattern(bytes, PAGE, 1));
}
