// The life of a segment, and connections to it.
#include "tests/c_api/harness/steps.h"

SCENARIO(Segments, StartZeroedAndKnowTheirIdAndSize, PAIR) {
  const unsigned ids[] = {0, ID, 0x80000000U, 0xFFFFFFFFU};
  const unsigned other = role == OWNER ? FAR : NEAR;
  for (unsigned index = 0; index < COUNT_OF(ids); ++index) {
    const struct Local local = offer(ids[index], PAGE + index);
    EQUAL(SCIGetLocalSegmentId(local.segment), ids[index]);
    EQUAL(SCIGetLocalSegmentSize(local.segment), PAGE + index);
    CHECK(is_zero(local.bytes, PAGE + index));
    fill(local.bytes, PAGE, own_node + index);
  }
  meet();
  for (unsigned index = 0; index < COUNT_OF(ids); ++index) {
    const struct Remote remote = map_remote(connect_to(other, ids[index]));
    EQUAL(SCIGetRemoteSegmentId(remote.segment), ids[index]);
    EQUAL(SCIGetRemoteSegmentSize(remote.segment), PAGE + index);
    EQUAL(SCIGetRemoteSegmentNodeId(remote.segment), other);
    CHECK(has_pattern(remote.bytes, PAGE, other + index));
  }
}

SCENARIO(Segments, HoldTheirIdOnTheirNodeUntilRemoved, NEAR, NEAR) {
  struct Local local = {0};
  AS(OWNER) {
    local = offer(ID, PAGE);
    fill(local.bytes, PAGE, 1);
  }
  sci_local_segment_t twin = NULL;
  FAILS(SEGMENTID_USED, SCICreateSegment, sd, &twin, ID, PAGE, NULL, NULL, 0);
  meet();
  AS(OWNER) { OK(SCIRemoveSegment, local.segment, SCI_FLAG_FORCE_REMOVE); }
  AS(USER) { CHECK(is_zero(offer(ID, PAGE).bytes, PAGE)); }
}

SCENARIO(Segments, WithAnAutomaticIdCanBeFoundByIt, PAIR) {
  unsigned id = 0;
  AS(OWNER) {
    create_segment(ID, PAGE, 0);
    const unsigned first = SCIGetLocalSegmentId(create_segment(ID, PAGE, SCI_FLAG_AUTO_ID));
    const struct Local local = map_local(create_segment(ID, PAGE, SCI_FLAG_AUTO_ID));
    id = SCIGetLocalSegmentId(local.segment);
    CHECK(first != ID && id != ID && id != first);
    fill(local.bytes, PAGE, 1);
    publish(local.segment);
  }
  id = largest_of_all(id);
  AS(USER) { CHECK(has_pattern(map_remote(connect_to(NEAR, id)).bytes, PAGE, 1)); }
}

SCENARIO(Segments, ThatArePrivateTakeNoIdAndCannotBeOffered, ALONE) {
  sci_local_segment_t hidden = create_segment(ID, PAGE, SCI_FLAG_PRIVATE);
  create_segment(ID, PAGE, SCI_FLAG_PRIVATE | SCI_FLAG_DMA_GLOBAL | SCI_FLAG_DMA_SOURCE_ONLY);
  EQUAL(SCIGetLocalSegmentId(hidden), ID);
  OK(SCIPrepareSegment, hidden, 0, 0);
  FAILS(ILLEGAL_OPERATION, SCISetSegmentAvailable, hidden, 0, 0);
  EQUAL(try_connect(NEAR, ID), SCI_ERR_NO_SUCH_SEGMENT);
  offer(ID, PAGE);
}

SCENARIO(Segments, OfAnImpossibleSizeAreRefusedAndLeaveTheIdFree, ALONE) {
  sci_local_segment_t segment = NULL;
  FAILS(SIZE_ALIGNMENT, SCICreateSegment, sd, &segment, ID, 0, NULL, NULL, 0);
  FAILS(NOSPC, SCICreateSegment, sd, &segment, ID, (size_t)1 << 44, NULL, NULL, 0);
  FAILS(NOSPC, SCICreateSegment, sd, &segment, ID, SIZE_MAX, NULL, NULL, 0);
  offer(ID, 1);
}

SCENARIO(Segments, ArePreparedAndAvailableOnEachAdapterApart, PAIR) {
  sci_local_segment_t segment = NULL;
  sci_remote_segment_t remote = NULL;
  unsigned adapter = 0;
  if (CODE_OF(SCIGetLocalNodeId, 1, &adapter, 0) == SCI_ERR_NO_SUCH_ADAPTERNO) {
    return;  // These hosts have one adapter.
  }
  AS(OWNER) {
    segment = create_segment(ID, PAGE, 0);
    OK(SCIPrepareSegment, segment, 1, SCI_FLAG_DMA_GLOBAL);
    FAILS(SEGMENT_NOT_PREPARED, SCISetSegmentAvailable, segment, 0, 0);
    OK(SCISetSegmentAvailable, segment, 1, 0);
  }
  AS(USER) {
    EQUAL(try_connect(NEAR, ID), SCI_ERR_NO_SUCH_SEGMENT);
    OK(SCIConnectSegment, sd, &remote, NEAR, ID, 1, NULL, NULL, 0, SCI_FLAG_DMA_GLOBAL);
  }
  AS(OWNER) {
    EQUAL(RESULT(OK, SCIWaitForLocalSegmentEvent, segment, NULL, &adapter, PATIENCE, 0),
          SCI_CB_CONNECT);
    EQUAL(adapter, 1);
    publish(segment);
    OK(SCISetSegmentUnavailable, segment, 1, 0);
  }
  AS(USER) {
    FAILS(NO_SUCH_SEGMENT, SCIConnectSegment, sd, &remote, NEAR, ID, 1, NULL, NULL, 0, 0);
    EQUAL(try_connect(NEAR, ID), SCI_ERR_OK);
  }
}

SCENARIO(Segments, MadeUnavailableKeepTheirConnectionsAndCanReturn, PAIR) {
  const struct Pair pair = pair_up(PAGE);
  AS(OWNER) { OK(SCISetSegmentUnavailable, pair.local.segment, 0, 0); }
  AS(USER) {
    EQUAL(try_connect(NEAR, ID), SCI_ERR_NO_SUCH_SEGMENT);
    FAILS(TIMEOUT, SCIWaitForRemoteSegmentEvent, pair.remote.segment, NULL, MOMENT, 0);
    store(&pair.remote, PAGE, 1);
  }
  AS(OWNER) {
    CHECK(has_pattern(pair.local.bytes, PAGE, 1));
    OK(SCISetSegmentAvailable, pair.local.segment, 0, 0);
  }
  AS(USER) { EQUAL(try_connect(NEAR, ID), SCI_ERR_OK); }
}

SCENARIO(Segments, MadeUnavailableWithNotifyAskTheirUsersToLetGo, PAIR) {
  const struct Pair pair = pair_up(PAGE);
  AS(OWNER) { OK(SCISetSegmentUnavailable, pair.local.segment, 0, SCI_FLAG_NOTIFY); }
  AS(USER) {
    EQUAL(next_remote_event(pair.remote.segment), SCI_CB_DISCONNECT);
    store(&pair.remote, PAGE, 1);
    EQUAL(RESULT(OK, SCICheckSequence, pair.remote.sequence, 0), SCI_SEQ_OK);
  }
  AS(OWNER) { CHECK(has_pattern(pair.local.bytes, PAGE, 1)); }
}

SCENARIO(Segments, MadeUnavailableByForceAreOutOfTheirUsersReach, PAIR) {
  const struct Pair pair = pair_up(PAGE);
  AS(OWNER) {
    fill(pair.local.bytes, PAGE, 1);
    OK(SCISetSegmentUnavailable, pair.local.segment, 0, SCI_FLAG_FORCE_DISCONNECT);
  }
  AS(USER) {
    EQUAL(next_remote_event(pair.remote.segment), SCI_CB_DISCONNECT);
    store(&pair.remote, PAGE, 2);
    EQUAL(RESULT(OK, SCICheckSequence, pair.remote.sequence, 0), SCI_SEQ_NOT_RETRIABLE);
    OK(SCIUnmapSegment, pair.remote.map, 0);
    OK(SCIDisconnectSegment, pair.remote.segment, 0);
  }
  AS(OWNER) { CHECK(has_pattern(pair.local.bytes, PAGE, 1)); }
}

SCENARIO(Segments, CanBeReachedFromTheirOwnProgramAndStayConnectedWhileMapped, ALONE) {
  const struct Local local = offer(ID, PAGE);
  const unsigned names[] = {NEAR, SCI_LOCAL_HOST};
  for (unsigned index = 0; index < COUNT_OF(names); ++index) {
    const struct Remote remote = map_remote(connect_to(names[index], ID));
    EQUAL(SCIGetRemoteSegmentNodeId(remote.segment), NEAR);
    FAILS(BUSY, SCIDisconnectSegment, remote.segment, 0);
    store(&remote, PAGE, index);
    CHECK(has_pattern(local.bytes, PAGE, index));
    OK(SCIUnmapSegment, remote.map, 0);
    OK(SCIDisconnectSegment, remote.segment, 0);
  }
}
