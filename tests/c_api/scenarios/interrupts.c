// Interrupts that carry nothing.
#include "tests/c_api/harness/steps.h"

SCENARIO(Interrupts, AreFoundByAFreeOrAFixedNumberUntilRemoved, PAIR) {
  const unsigned huge = 0xFEDCBA98;
  sci_local_interrupt_t automatic = NULL;
  sci_local_interrupt_t fixed = NULL;
  sci_remote_interrupt_t remote = NULL;
  unsigned number = 0;
  AS(USER) {
    FAILS(NO_SUCH_INTNO, SCIConnectInterrupt, sd, &remote, NEAR, 0, huge, SCI_INFINITE_TIMEOUT, 0);
  }
  AS(OWNER) {
    unsigned other = 0;
    OK(SCICreateInterrupt, sd, &automatic, 0, &other, NULL, NULL, SCI_FLAG_SHARED_INT);
    OK(SCICreateInterrupt, sd, &automatic, 0, &number, NULL, NULL, SCI_FLAG_COUNTING_INT);
    CHECK(number >= 49152 && number <= 65535 && number != other);
    FAILS(INTNO_USED, SCICreateInterrupt, sd, &fixed, 0, &other, NULL, NULL, SCI_FLAG_FIXED_INTNO);
    FAILS(FLAG_NOT_IMPLEMENTED, SCICreateInterrupt, sd, &fixed, 0, &other, NULL, NULL,
          SCI_FLAG_CONDITIONAL_INTERRUPT);
    fixed = create_interrupt(huge);
  }
  number = largest_of_all(number);
  AS(USER) {
    OK(SCITriggerInterrupt, connect_interrupt(NEAR, huge), 0);
    OK(SCIConnectInterrupt, sd, &remote, NEAR, 0, number, 0, SCI_FLAG_COUNTING_INT);
    OK(SCITriggerInterrupt, remote, 0);
  }
  AS(OWNER) {
    OK(SCIWaitForInterrupt, fixed, PATIENCE, 0);
    OK(SCIWaitForInterrupt, automatic, PATIENCE, 0);
    OK(SCIRemoveInterrupt, automatic, 0);
  }
  AS(USER) {
    EVENTUALLY(CODE_OF(SCITriggerInterrupt, remote, 0) == SCI_ERR_NOT_CONNECTED);
    OK(SCIDisconnectInterrupt, remote, 0);
    FAILS(NO_SUCH_INTNO, SCIConnectInterrupt, sd, &remote, NEAR, 0, number, 0, 0);
  }
}

SCENARIO(Interrupts, EndOneWaitForEachEarlyTriggerOfAnySender, TRIO) {
  sci_local_interrupt_t local = NULL;
  AS(OWNER) {
    local = create_interrupt(NUMBER);
    FAILS(TIMEOUT, SCIWaitForInterrupt, local, 0, 0);
  }
  sci_remote_interrupt_t remote = connect_interrupt(NEAR, NUMBER);
  for (int count = 0; count < 100; ++count) {
    OK(SCITriggerInterrupt, remote, 0);
  }
  OK(SCIDisconnectInterrupt, remote, 0);
  meet();
  AS(OWNER) {
    for (int count = 0; count < 300; ++count) {
      OK(SCIWaitForInterrupt, local, PATIENCE, 0);
    }
    FAILS(TIMEOUT, SCIWaitForInterrupt, local, MOMENT, 0);
  }
}

SCENARIO(Interrupts, ArriveBehindEarlierStores, PAIR) {
  sci_local_interrupt_t local = create_interrupt(NUMBER);
  const struct Pair pair = pair_up(PAGE);
  sci_remote_interrupt_t remote = connect_interrupt(role == OWNER ? FAR : NEAR, NUMBER);
  for (unsigned round = 0; round < 100; ++round) {
    if (role == USER) {
      fill(pair.remote.bytes, PAGE, round);
      OK(SCITriggerInterrupt, remote, 0);
    }
    OK(SCIWaitForInterrupt, local, SCI_INFINITE_TIMEOUT, 0);
    if (role == OWNER) {
      CHECK(has_pattern(pair.local.bytes, PAGE, round));
      OK(SCITriggerInterrupt, remote, 0);
    }
  }
}

static bool is_link_error(sci_error_t outcome) {
  return outcome == SCI_ERR_NO_LINK_ACCESS || outcome == SCI_ERR_NO_REMOTE_LINK_ACCESS;
}

SCENARIO(Interrupts, OfBothKindsFailWhileTheLinkIsDownAndWorkWhenItIsBack, PAIR) {
  sci_local_interrupt_t local = create_interrupt(NUMBER);
  sci_local_data_interrupt_t inbox = create_data_interrupt(NUMBER);
  const struct Pair pair = pair_up(PAGE);
  sci_remote_interrupt_t remote = connect_interrupt(NEAR, NUMBER);
  sci_remote_data_interrupt_t outbox = connect_data_interrupt(NEAR, NUMBER);
  unsigned word = 1;
  link_down(NEAR);
  AS(USER) {
    EQUAL(next_remote_event(pair.remote.segment), SCI_CB_NOT_OPERATIONAL);
    CHECK(is_link_error(CODE_OF(SCITriggerInterrupt, remote, 0)));
    CHECK(is_link_error(CODE_OF(SCITriggerDataInterrupt, outbox, &word, sizeof word, 0)));
  }
  link_up(NEAR);
  AS(USER) {
    word = 2;
    EVENTUALLY(CODE_OF(SCITriggerInterrupt, remote, 0) == SCI_ERR_OK);
    EVENTUALLY(CODE_OF(SCITriggerDataInterrupt, outbox, &word, sizeof word, 0) == SCI_ERR_OK);
  }
  AS(OWNER) {
    OK(SCIWaitForInterrupt, local, PATIENCE, 0);
    FAILS(TIMEOUT, SCIWaitForInterrupt, local, 0, 0);
    EQUAL(receive_word(inbox), 2);
  }
}
