// Groups, and interrupts that reach every node.
#include "tests/c_api/harness/steps.h"

static struct Local join_group(unsigned group, size_t size, unsigned flags) {
  const struct Local local = map_local(create_segment(group, size, SCI_FLAG_BROADCAST | flags));
  OK(SCIPrepareSegment, local.segment, 0, SCI_FLAG_BROADCAST);
  OK(SCISetSegmentAvailable, local.segment, 0, 0);
  return local;
}

static sci_error_t try_group(unsigned group) {
  sci_remote_segment_t segment = NULL;
  return CODE_OF(SCIConnectSegment, sd, &segment, EVERY_NODE, group, 0, NULL, NULL, 0,
                 SCI_FLAG_BROADCAST);
}

SCENARIO(Multicast, PlainStoresOfEachMemberReachEveryMember, PAIR) {
  EQUAL(try_group(GROUP), SCI_ERR_NO_SUCH_SEGMENT);
  meet();
  const struct Local local = join_group(GROUP, 2 * PAGE, 0);
  const struct Local other_group = join_group(0, 2 * PAGE, 0);
  const struct Remote remote = map_remote(connect_to(EVERY_NODE, GROUP));
  EQUAL(SCIGetLocalSegmentId(local.segment), GROUP);
  EQUAL(SCIGetRemoteSegmentId(remote.segment), GROUP);
  fill(remote.bytes + (size_t)role * PAGE, PAGE, own_node);
  SCIFlush(NULL, 0);
  EVENTUALLY(has_pattern(local.bytes, PAGE, NEAR) && has_pattern(local.bytes + PAGE, PAGE, FAR));
  CHECK(is_zero(other_group.bytes, 2 * PAGE));
}

SCENARIO(Multicast, CarriesCopiesAndDmaFromASenderThatIsNoMember, TRIO) {
  struct Local local = {0};
  if (role != THIRD) {
    local = join_group(GROUP, 2 * BLOCK, 0);
  }
  meet();
  AS(THIRD) {
    const struct Remote remote = map_remote(connect_to(EVERY_NODE, GROUP));
    const struct Local source = offer(ID, BLOCK);
    sci_dma_queue_t queue = NULL;
    fill(source.bytes, BLOCK, 1);
    OK(SCIMemCpy, remote.sequence, source.bytes, remote.map, 0, BLOCK, SCI_FLAG_ERROR_CHECK);
    OK(SCICreateDMAQueue, sd, &queue, 0, 1, 0);
    OK(SCIStartDmaTransfer, queue, source.segment, remote.segment, 0, BLOCK, BLOCK, NULL, NULL,
       SCI_FLAG_BROADCAST | SCI_FLAG_DMA_WAIT);
  }
  if (role != THIRD) {
    CHECK(has_pattern(local.bytes, BLOCK, 1) && has_pattern(local.bytes + BLOCK, BLOCK, 1));
  }
}

SCENARIO(Multicast, CarriesDmaFromAMembersOwnSegment, PAIR) {
  const struct Local local = join_group(GROUP, 2 * BLOCK, 0);
  AS(USER) {
    sci_dma_queue_t queue = NULL;
    fill(local.bytes, BLOCK, 1);
    OK(SCICreateDMAQueue, sd, &queue, 0, 1, 0);
    OK(SCIStartDmaTransfer, queue, local.segment, connect_to(EVERY_NODE, GROUP), 0, BLOCK, BLOCK,
       NULL, NULL, SCI_FLAG_BROADCAST | SCI_FLAG_DMA_WAIT);
  }
  CHECK(has_pattern(local.bytes + BLOCK, BLOCK, 1));
}

SCENARIO(Multicast, ASenderWaitsForTheFirstMember, PAIR) {
  sci_remote_segment_t segment = NULL;
  FAILS(NO_SUCH_SEGMENT, SCIConnectSegment, sd, &segment, EVERY_NODE, GROUP, 0, NULL, NULL, 30,
        SCI_FLAG_BROADCAST);
  meet();
  if (role == OWNER) {
    usleep(50000);
    const struct Local local = join_group(GROUP, PAGE, 0);
    OK(SCISetSegmentUnavailable, local.segment, 0, SCI_FLAG_BROADCAST);
    OK(SCISetSegmentAvailable, local.segment, 0, SCI_FLAG_BROADCAST);
  } else {
    OK(SCIConnectSegment, sd, &segment, EVERY_NODE, GROUP, 0, NULL, NULL, SCI_INFINITE_TIMEOUT,
       SCI_FLAG_BROADCAST);
  }
  meet();
}

SCENARIO(Multicast, AGroupHasItsFirstMembersSizeAndEndsWithItsLast, PAIR) {
  struct Local local = {0};
  sci_local_segment_t segment = NULL;
  size_t size = 0;
  AS(USER) {
    FAILS(NO_SUCH_SEGMENT, SCIAttachLocalSegment, sd, &segment, GROUP, &size, NULL, NULL,
          SCI_FLAG_BROADCAST);
    local = join_group(GROUP, 2 * PAGE, 0);
    fill(local.bytes, 2 * PAGE, 1);
    SCIFlush(NULL, 0);
  }
  AS(OWNER) {
    FAILS(OUT_OF_RANGE, SCICreateSegment, sd, &segment, GROUP, 3 * PAGE, NULL, NULL,
          SCI_FLAG_BROADCAST);
    OK(SCIRemoveSegment, create_segment(GROUP, PAGE, SCI_FLAG_BROADCAST), 0);
    OK(SCIAttachLocalSegment, sd, &segment, GROUP, &size, NULL, NULL, SCI_FLAG_BROADCAST);
    EQUAL(size, 2 * PAGE);
    local = map_local(segment);
    EVENTUALLY(has_pattern(local.bytes, size, 1));
  }
  OK(SCIUnmapSegment, local.map, 0);
  OK(SCIRemoveSegment, local.segment, 0);
  meet();
  AS(OWNER) {
    EVENTUALLY(CODE_OF(SCICreateSegment, sd, &segment, GROUP, 3 * PAGE, NULL, NULL,
                       SCI_FLAG_BROADCAST) == SCI_ERR_OK);
    CHECK(is_zero(map_local(segment).bytes, 3 * PAGE));
  }
}

SCENARIO(Multicast, AMemberCanBeReachedByItsNodeOnlyIfItAllowsThat, PAIR) {
  const unsigned other = role == OWNER ? FAR : NEAR;
  const struct Local local = join_group(GROUP, PAGE, SCI_FLAG_ALLOW_UNICAST);
  join_group(GROUP + 1, PAGE, 0);
  meet();
  EQUAL(try_connect(other, GROUP + 1), SCI_ERR_NO_SUCH_SEGMENT);
  const struct Remote remote = map_remote(connect_to(other, GROUP));
  EQUAL(SCIGetRemoteSegmentNodeId(remote.segment), other);
  for (int sender = OWNER; sender <= USER; ++sender) {
    AS(sender) { store(&remote, PAGE, (unsigned)sender); }
    CHECK(has_pattern(local.bytes, PAGE, (unsigned)sender));
    meet();
  }
}

SCENARIO(Multicast, InterruptsOfBothKindsReachEveryNode, PAIR) {
  sci_local_interrupt_t local = create_interrupt(NUMBER);
  sci_local_data_interrupt_t inbox = create_data_interrupt(NUMBER);
  meet();
  AS(USER) {
    sci_remote_interrupt_t remote = NULL;
    OK(SCIConnectInterrupt, sd, &remote, EVERY_NODE, 0, NUMBER, 0, SCI_FLAG_BROADCAST);
    OK(SCITriggerInterrupt, remote, 0);
    OK(SCIDisconnectInterrupt, remote, 0);
    send_word(connect_data_interrupt(EVERY_NODE, NUMBER), 42);
  }
  OK(SCIWaitForInterrupt, local, PATIENCE, 0);
  FAILS(TIMEOUT, SCIWaitForInterrupt, local, 0, 0);
  EQUAL(receive_word(inbox), 42);
}

static bool trigger_reaches(sci_remote_interrupt_t remote, sci_local_interrupt_t local) {
  OK(SCITriggerInterrupt, remote, 0);
  return CODE_OF(SCIWaitForInterrupt, local, MOMENT, 0) == SCI_ERR_OK;
}

SCENARIO(Multicast, InterruptsFindMembersThatComeLaterAndOutliveThoseThatGo, PAIR) {
  sci_remote_interrupt_t remote = NULL;
  sci_local_interrupt_t local = NULL;
  AS(USER) {
    FAILS(NO_SUCH_INTNO, SCIConnectInterrupt, sd, &remote, EVERY_NODE, 0, NUMBER, 0, 0);
    local = create_interrupt(NUMBER);
    remote = connect_interrupt(EVERY_NODE, NUMBER);
  }
  AS(OWNER) { local = create_interrupt(NUMBER); }
  AS(USER) { OK(SCITriggerInterrupt, remote, 0); }
  OK(SCIWaitForInterrupt, local, PATIENCE, 0);
  AS(USER) {
    OK(SCIRemoveInterrupt, local, 0);
    local = create_interrupt(NUMBER);
    EVENTUALLY(trigger_reaches(remote, local));
  }
}
