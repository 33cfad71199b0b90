// Copies by the CPU, and the sequences that vouch for them.
#include "tests/c_api/harness/steps.h"

static sci_sequence_status_t verdict_on(sci_sequence_t sequence) {
  return RESULT(OK, SCICheckSequence, sequence, 0);
}

SCENARIO(Copies, WriteAndReadExactlyTheirRangeOfTheMap, PAIR) {
  const struct Pair pair = pair_up(BLOCK);
  const size_t size = BLOCK - 1001;
  uint8_t* own = pair.local.bytes;
  sci_map_t part = NULL;
  AS(USER) {
    OK(SCIMapRemoteSegment, pair.remote.segment, &part, 100, size + 3, NULL, 0);
    fill(own + 1, size, 1);
    OK(SCIMemCpy, NULL, own + 1, part, 3, size, SCI_FLAG_ERROR_CHECK);
    OK(SCIMemCpy, NULL, own, part, size + 3, 0, 0);
    FAILS(OUT_OF_RANGE, SCIMemCpy, NULL, own, part, 4, size, 0);
    FAILS(OUT_OF_RANGE, SCIMemCpy, NULL, own, part, SIZE_MAX, 2, 0);
    FAILS(OUT_OF_RANGE, SCIMemCpy, NULL, own, part, 2, SIZE_MAX, SCI_FLAG_BLOCK_READ);
    FAILS(OUT_OF_RANGE, SCIMemCopy, own, part, 4, size, 0);
    FAILS(OUT_OF_RANGE, SCITransferBlock, pair.local.map, 0, part, 4, size, 0);
    FAILS(OUT_OF_RANGE, SCITransferBlock, part, 4, pair.local.map, 0, size, 0);
  }
  AS(OWNER) {
    CHECK(is_zero(own, 103) && has_pattern(own + 103, size, 1));
    CHECK(is_zero(own + 103 + size, BLOCK - 103 - size));
  }
  AS(USER) {
    memset(own, 0, BLOCK);
    OK(SCIMemCpy, pair.remote.sequence, own + 2, part, 3, size,
       SCI_FLAG_BLOCK_READ | SCI_FLAG_ERROR_CHECK);
    CHECK(is_zero(own, 2) && has_pattern(own + 2, size, 1) && is_zero(own + 2 + size, 999));
  }
}

SCENARIO(Copies, ArriveByEachOfTheOtherCalls, PAIR) {
  const struct Pair pair = pair_up(4000);
  uint8_t* own = pair.local.bytes;
  AS(USER) {
    fill(own, 999, 1);
    OK(SCIMemWrite, own, pair.remote.bytes + 1, 999, 0);
    OK(SCIMemCopy, own, pair.remote.map, 1001, 999, SCI_FLAG_ERROR_CHECK);
    OK(SCITransferBlock, pair.local.map, 0, pair.remote.map, 2001, 999, 0);
    // Without ERROR_CHECK the sequence is not read.
    OK(SCIMemCpy, (sci_sequence_t)own, own, pair.remote.map, 3001, 999, 0);
    OK(SCICacheSync, pair.remote.map, pair.remote.bytes, 4000, SCI_FLAG_CACHE_FLUSH);
    EQUAL(verdict_on(pair.remote.sequence), SCI_SEQ_OK);
    OK(SCITransferBlock, pair.remote.map, 1, pair.local.map, 1001, 999, SCI_FLAG_ERROR_CHECK);
    OK(SCIMemCopy, own + 2001, pair.remote.map, 1, 999, SCI_FLAG_BLOCK_READ);
    CHECK(has_pattern(own + 1001, 999, 1) && has_pattern(own + 2001, 999, 1));
  }
  AS(OWNER) {
    OK(SCICacheSync, NULL, own, 4000, SCI_FLAG_CACHE_FLUSH | SCI_FLAG_CACHE_INVALIDATE);
    for (size_t offset = 0; offset < 4000; offset += 1000) {
      CHECK(own[offset] == 0 && has_pattern(own + offset + 1, 999, 1));
    }
  }
}

SCENARIO(Sequences, VouchForStoresAgainAndAgainAfterOneStart, PAIR) {
  const struct Pair pair = pair_up(PAGE);
  const unsigned flags[] = {0, SCI_FLAG_NO_FLUSH, SCI_FLAG_NO_STORE_BARRIER};
  sci_sequence_t sequence = NULL;
  AS(USER) {
    OK(SCICreateMapSequence, pair.remote.map, &sequence, SCI_FLAG_FAST_BARRIER);
    EQUAL(RESULT(OK, SCIStartSequence, sequence, 0), SCI_SEQ_OK);
  }
  for (unsigned index = 0; index < COUNT_OF(flags); ++index) {
    AS(USER) {
      fill(pair.remote.bytes, PAGE, index);
      EQUAL(RESULT(OK, SCICheckSequence, sequence, flags[index]), SCI_SEQ_OK);
    }
    AS(OWNER) { CHECK(has_pattern(pair.local.bytes, PAGE, index)); }
  }
  AS(USER) { OK(SCIRemoveSequence, sequence, 0); }
}

SCENARIO(Sequences, ReportALinkThatIsDownAndThenAskForARetry, PAIR) {
  const struct Pair pair = pair_up(PAGE);
  const struct Remote* remote = &pair.remote;
  sci_sequence_t idle = NULL;
  AS(USER) { OK(SCICreateMapSequence, remote->map, &idle, 0); }
  link_down(NEAR);
  AS(USER) {
    store(remote, PAGE, 1);
    EVENTUALLY(verdict_on(remote->sequence) == SCI_SEQ_NOT_RETRIABLE);
    EQUAL(RESULT(OK, SCIStartSequence, remote->sequence, 0), SCI_SEQ_PENDING);
    FAILS(TRANSFER_FAILED, SCIMemCpy, remote->sequence, pair.local.bytes, remote->map, 0, PAGE,
          SCI_FLAG_ERROR_CHECK);
    FAILS(TRANSFER_FAILED, SCIMemCpy, NULL, pair.local.bytes, remote->map, 0, PAGE,
          SCI_FLAG_ERROR_CHECK | SCI_FLAG_BLOCK_READ);
    FAILS(TRANSFER_FAILED, SCITransferBlock, pair.local.map, 0, remote->map, 0, PAGE,
          SCI_FLAG_ERROR_CHECK);
  }
  link_up(NEAR);
  AS(USER) {
    await_link(remote);
    EQUAL(verdict_on(idle), SCI_SEQ_RETRIABLE);
    fill(pair.local.bytes, PAGE, 2);
    OK(SCIMemCpy, remote->sequence, pair.local.bytes, remote->map, 0, PAGE, SCI_FLAG_ERROR_CHECK);
    EQUAL(verdict_on(remote->sequence), SCI_SEQ_OK);
  }
  AS(OWNER) { CHECK(has_pattern(pair.local.bytes, PAGE, 2)); }
}

SCENARIO(Sequences, ReportARemovedSegmentForGood, PAIR) {
  const struct Pair pair = pair_up(PAGE);
  AS(OWNER) { OK(SCIRemoveSegment, pair.local.segment, 0); }
  AS(USER) {
    EVENTUALLY(verdict_on(pair.remote.sequence) == SCI_SEQ_NOT_RETRIABLE);
    EQUAL(RESULT(OK, SCIStartSequence, pair.remote.sequence, 0), SCI_SEQ_NOT_RETRIABLE);
    FAILS(TRANSFER_FAILED, SCIMemCpy, NULL, pair.local.bytes, pair.remote.map, 0, PAGE,
          SCI_FLAG_ERROR_CHECK);
  }
}
