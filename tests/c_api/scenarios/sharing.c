// Segments that several programs on a node hold. THIRD attaches to what OWNER has made.
#include "tests/c_api/harness/steps.h"

static struct Local attach(size_t expected_size) {
  sci_local_segment_t segment = NULL;
  size_t size = 0;
  OK(SCIAttachLocalSegment, sd, &segment, ID, &size, NULL, NULL, 0);
  EQUAL(size, expected_size);
  EQUAL(SCIGetLocalSegmentId(segment), ID);
  return map_local(segment);
}

// OWNER offers and shares, USER connects, and only then THIRD attaches.
static struct Pair share_between_three(void) {
  struct Pair pair = {0};
  AS(OWNER) {
    pair.local = offer(ID, PAGE);
    OK(SCIShareSegment, pair.local.segment, 0);
  }
  AS(USER) { pair.remote = map_remote(connect_to(NEAR, ID)); }
  AS(THIRD) { pair.local = attach(PAGE); }
  return pair;
}

SCENARIO(Sharing, MustComeBeforeAttachingAndStaysOnTheNode, TRIO) {
  struct Local local = {0};
  sci_local_segment_t held = NULL;
  AS(THIRD) { FAILS(NO_SUCH_SEGMENT, SCIAttachLocalSegment, sd, &held, ID, NULL, NULL, NULL, 0); }
  AS(OWNER) {
    local = map_local(create_segment(ID, 5000, 0));
    fill(local.bytes, 5000, 1);
  }
  AS(THIRD) { FAILS(ACCESS, SCIAttachLocalSegment, sd, &held, ID, NULL, NULL, NULL, 0); }
  AS(OWNER) { OK(SCIShareSegment, local.segment, 0); }
  AS(USER) { FAILS(NO_SUCH_SEGMENT, SCIAttachLocalSegment, sd, &held, ID, NULL, NULL, NULL, 0); }
  AS(THIRD) {
    OK(SCIAttachLocalSegment, sd, &held, ID, NULL, NULL, NULL, 0);
    EQUAL(SCIGetLocalSegmentSize(held), 5000);
    local = map_local(held);
    CHECK(has_pattern(local.bytes, 5000, 1));
    fill(local.bytes, 5000, 2);
    // Nobody has prepared it.
    OK(SCISetSegmentAvailable, held, 0, 0);
  }
  AS(OWNER) { CHECK(has_pattern(local.bytes, 5000, 2)); }
  AS(USER) { EQUAL(try_connect(NEAR, ID), SCI_ERR_OK); }
  AS(OWNER) { OK(SCISetSegmentUnavailable, local.segment, 0, 0); }
  AS(USER) { EQUAL(try_connect(NEAR, ID), SCI_ERR_NO_SUCH_SEGMENT); }
}

SCENARIO(Sharing, GivesEveryHolderTheEventsEvenOfEarlierConnections, TRIO) {
  const struct Pair pair = share_between_three();
  if (role != USER) {
    unsigned node = 0;
    EQUAL(RESULT(OK, SCIWaitForLocalSegmentEvent, pair.local.segment, &node, NULL, PATIENCE, 0),
          SCI_CB_CONNECT);
    EQUAL(node, FAR);
  }
  meet();
  AS(USER) { EQUAL(try_connect(NEAR, ID), SCI_ERR_OK); }
  if (role != USER) {
    EQUAL(next_local_event(pair.local.segment), SCI_CB_CONNECT);
    EQUAL(next_local_event(pair.local.segment), SCI_CB_DISCONNECT);
  }
}

static void check_that_third_holds_it(const struct Pair* pair) {
  AS(USER) {
    FAILS(TIMEOUT, SCIWaitForRemoteSegmentEvent, pair->remote.segment, NULL, MOMENT, 0);
    store(&pair->remote, PAGE, 1);
    EQUAL(RESULT(OK, SCICheckSequence, pair->remote.sequence, 0), SCI_SEQ_OK);
    CHECK(has_pattern(map_remote(connect_to(NEAR, ID)).bytes, PAGE, 1));
  }
  AS(THIRD) { CHECK(has_pattern(pair->local.bytes, PAGE, 1)); }
}

static void check_that_it_has_ended(const struct Pair* pair, sci_segment_cb_reason_t how) {
  AS(USER) {
    EQUAL(next_remote_event(pair->remote.segment), how);
    EQUAL(try_connect(NEAR, ID), SCI_ERR_NO_SUCH_SEGMENT);
  }
}

SCENARIO(Sharing, LastsUntilTheLastHolderRemovesIt, TRIO) {
  const struct Pair pair = share_between_three();
  AS(OWNER) { OK(SCIRemoveSegment, pair.local.segment, 0); }
  check_that_third_holds_it(&pair);
  AS(THIRD) { OK(SCIRemoveSegment, pair.local.segment, 0); }
  check_that_it_has_ended(&pair, SCI_CB_DISCONNECT);
}

SCENARIO(Sharing, LastsUntilTheLastHolderDies, TRIO) {
  const struct Pair pair = share_between_three();
  AS(OWNER) { crash(); }
  check_that_third_holds_it(&pair);
  AS(THIRD) { crash(); }
  check_that_it_has_ended(&pair, SCI_CB_LOST);
}

SCENARIO(Sharing, OutlivesItsCreatorAndThenTheNodeManager, TRIO) {
  const struct Pair pair = share_between_three();
  AS(OWNER) { OK(SCIRemoveSegment, pair.local.segment, 0); }
  kill_manager(NEAR);
  AS(USER) {
    EVENTUALLY(CODE_OF(SCIProbeNode, sd, 0, NEAR, 0) == SCI_ERR_NODE_NOT_RESPONDING);
    EQUAL(try_connect(NEAR, ID), SCI_ERR_NODE_NOT_RESPONDING);
  }
  start_managers();
  AS(USER) { EVENTUALLY(try_connect(NEAR, ID) == SCI_ERR_OK); }
  check_that_third_holds_it(&pair);
  AS(OWNER) { CHECK(has_pattern(attach(PAGE).bytes, PAGE, 1)); }
}

static sci_callback_action_t note_holders_event(void* notes, sci_local_segment_t segment,
                                                sci_segment_cb_reason_t reason, unsigned node,
                                                unsigned adapter, sci_error_t status) {
  CHECK(SCIGetLocalSegmentId(segment) == ID && node == FAR && adapter == 0);
  EQUAL(status, SCI_ERR_OK);
  note(notes, reason);
  return SCI_CALLBACK_CONTINUE;
}

SCENARIO(Sharing, WorksWithinOneProgramAndWithACallback, PAIR) {
  static struct Notes notes;
  const struct Pair pair = pair_up(PAGE);
  AS(OWNER) {
    sci_local_segment_t held = NULL;
    OK(SCIShareSegment, pair.local.segment, 0);
    OK(SCIAttachLocalSegment, sd, &held, ID, NULL, note_holders_event, &notes,
       SCI_FLAG_USE_CALLBACK);
    OK(SCIRemoveSegment, pair.local.segment, 0);
  }
  AS(USER) {
    store(&pair.remote, PAGE, 1);
    EQUAL(RESULT(OK, SCICheckSequence, pair.remote.sequence, 0), SCI_SEQ_OK);
    EQUAL(try_connect(NEAR, ID), SCI_ERR_OK);
  }
  AS(OWNER) {
    CHECK(has_pattern(attach(PAGE).bytes, PAGE, 1));
    EQUAL(next_note(&notes), SCI_CB_CONNECT);
    EQUAL(next_note(&notes), SCI_CB_CONNECT);
    EQUAL(next_note(&notes), SCI_CB_DISCONNECT);
  }
}
