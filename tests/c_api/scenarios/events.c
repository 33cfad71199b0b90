// Waiting for the events of segments.
#include "tests/c_api/harness/steps.h"

// The segment's next event, at whichever end this role is.
static sci_segment_cb_reason_t next_event(const struct Pair* pair) {
  sci_error_t status = UNTOUCHED;
  unsigned node = 0;
  unsigned adapter = 9;
  if (role == USER) {
    const sci_segment_cb_reason_t reason =
        RESULT(OK, SCIWaitForRemoteSegmentEvent, pair->remote.segment, &status, PATIENCE, 0);
    EQUAL(status, SCI_ERR_OK);
    return reason;
  }
  const sci_segment_cb_reason_t reason =
      RESULT(OK, SCIWaitForLocalSegmentEvent, pair->local.segment, &node, &adapter, PATIENCE, 0);
  EQUAL(node, FAR);
  EQUAL(adapter, 0);
  return reason;
}

static struct Pair pair_with_no_events_left(void) {
  const struct Pair pair = pair_up(PAGE);
  AS(OWNER) { EQUAL(next_event(&pair), SCI_CB_CONNECT); }
  return pair;
}

SCENARIO(Events, TellTheOwnerWhoComesAndGoes, PAIR) {
  const struct Pair pair = pair_with_no_events_left();
  AS(OWNER) {
    FAILS(TIMEOUT, SCIWaitForLocalSegmentEvent, pair.local.segment, NULL, NULL, 0, 0);
    FAILS(TIMEOUT, SCIWaitForLocalSegmentEvent, pair.local.segment, NULL, NULL, 2, 0);
  }
  AS(USER) {
    FAILS(TIMEOUT, SCIWaitForRemoteSegmentEvent, pair.remote.segment, NULL, 0, 0);
    OK(SCIUnmapSegment, pair.remote.map, 0);
    OK(SCIDisconnectSegment, pair.remote.segment, 0);
  }
  AS(OWNER) { EQUAL(next_event(&pair), SCI_CB_DISCONNECT); }
}

SCENARIO(Events, ConfirmAnAsynchronousConnectAndThenReportRemoval, PAIR) {
  struct Pair pair = {0};
  AS(OWNER) { pair.local = offer(ID, PAGE); }
  AS(USER) {
    OK(SCIConnectSegment, sd, &pair.remote.segment, NEAR, ID, 0, NULL, NULL, 0,
       SCI_FLAG_ASYNCHRONOUS_CONNECT);
  }
  EQUAL(next_event(&pair), SCI_CB_CONNECT);
  AS(OWNER) { OK(SCIRemoveSegment, pair.local.segment, 0); }
  AS(USER) { EQUAL(next_event(&pair), SCI_CB_DISCONNECT); }
}

SCENARIO(Events, FollowTheLinkAtBothEnds, PAIR) {
  const struct Pair pair = pair_with_no_events_left();
  link_down(NEAR);
  EQUAL(next_event(&pair), SCI_CB_NOT_OPERATIONAL);
  link_up(NEAR);
  EQUAL(next_event(&pair), SCI_CB_OPERATIONAL);
}

// USER both owns and uses a segment, and OWNER hears of its end on each.
static void check_end_of_user(void (*end)(void), sci_segment_cb_reason_t expected) {
  const struct Pair pair = pair_with_no_events_left();
  struct Remote remote = {0};
  AS(USER) { offer(ID + 1, PAGE); }
  AS(OWNER) { remote = map_remote(connect_to(FAR, ID + 1)); }
  AS(USER) { end(); }
  EQUAL(next_event(&pair), expected);
  EQUAL(next_remote_event(remote.segment), expected);
  store(&remote, PAGE, 1);
  EQUAL(RESULT(OK, SCICheckSequence, remote.sequence, 0), SCI_SEQ_NOT_RETRIABLE);
}

static void exit_untidily(void) { exit(0); }

SCENARIO(Events, CallAnExitWithoutCleaningUpADisconnect, PAIR) {
  check_end_of_user(exit_untidily, SCI_CB_DISCONNECT);
}

SCENARIO(Events, CallAKilledPeerLost, PAIR) { check_end_of_user(crash, SCI_CB_LOST); }
