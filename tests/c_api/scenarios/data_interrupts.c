// Interrupts that carry a message.
#include "tests/c_api/harness/steps.h"

#define LONGEST 1024U

struct Mail {
  sci_local_data_interrupt_t inbox;    // OWNER's.
  sci_remote_data_interrupt_t outbox;  // Every role's.
};

static struct Mail set_up_mail(void) {
  struct Mail mail = {0};
  AS(OWNER) { mail.inbox = create_data_interrupt(NUMBER); }
  mail.outbox = connect_data_interrupt(NEAR, NUMBER);
  return mail;
}

SCENARIO(DataInterrupts, HaveNumbersOfTheirOwnUntilRemoved, PAIR) {
  sci_local_data_interrupt_t inbox = NULL;
  sci_remote_data_interrupt_t outbox = NULL;
  unsigned number = 0;
  AS(OWNER) {
    sci_local_data_interrupt_t twin = NULL;
    create_interrupt(NUMBER);
    OK(SCICreateDataInterrupt, sd, &inbox, 0, &number, NULL, NULL, 0);
    CHECK(number >= 49152 && number <= 65535);
    FAILS(INTNO_USED, SCICreateDataInterrupt, sd, &twin, 0, &number, NULL, NULL,
          SCI_FLAG_FIXED_INTNO);
    create_interrupt(number);
  }
  number = largest_of_all(number);
  AS(USER) {
    FAILS(NO_SUCH_INTNO, SCIConnectDataInterrupt, sd, &outbox, NEAR, 0, NUMBER,
          SCI_INFINITE_TIMEOUT, 0);
    outbox = connect_data_interrupt(NEAR, number);
    send_word(outbox, 42);
  }
  AS(OWNER) {
    EQUAL(receive_word(inbox), 42);
    OK(SCIRemoveDataInterrupt, inbox, 0);
  }
  AS(USER) {
    EVENTUALLY(CODE_OF(SCITriggerDataInterrupt, outbox, &number, 1, 0) == SCI_ERR_NOT_CONNECTED);
    OK(SCIDisconnectDataInterrupt, outbox, 0);
  }
}

SCENARIO(DataInterrupts, CarryMessagesWholeAndKeepOneThatDoesNotFit, PAIR) {
  const struct Mail mail = set_up_mail();
  const unsigned lengths[] = {0, 1, 60, 100, LONGEST};
  uint8_t message[LONGEST + 1] = {0};
  AS(USER) {
    FAILS(OUT_OF_RANGE, SCITriggerDataInterrupt, mail.outbox, message, LONGEST + 1, 0);
    for (unsigned index = 0; index < COUNT_OF(lengths); ++index) {
      fill(message, lengths[index], index);
      OK(SCITriggerDataInterrupt, mail.outbox, message, lengths[index], 0);
    }
    OK(SCIDisconnectDataInterrupt, mail.outbox, 0);
  }
  AS(OWNER) {
    unsigned length = 0;
    for (unsigned index = 0; index < COUNT_OF(lengths); ++index) {
      if (lengths[index] > 0) {
        length = lengths[index] - 1;
        FAILS(OVERFLOW, SCIWaitForDataInterrupt, mail.inbox, message, &length, PATIENCE, 0);
      }
      length = sizeof message;
      OK(SCIWaitForDataInterrupt, mail.inbox, message, &length, PATIENCE, 0);
      EQUAL(length, lengths[index]);
      CHECK(has_pattern(message, length, index) && message[length] == 0);
    }
    FAILS(TIMEOUT, SCIWaitForDataInterrupt, mail.inbox, message, &length, 0, 0);
    FAILS(TIMEOUT, SCIWaitForDataInterrupt, mail.inbox, message, &length, 2, 0);
  }
}

SCENARIO(DataInterrupts, RefuseRatherThanWaitOrLoseWhenTheReceiverIsBehind, PAIR) {
  const struct Mail mail = set_up_mail();
  unsigned sent = 0;
  AS(USER) {
    while (CODE_OF(SCITriggerDataInterrupt, mail.outbox, &sent, sizeof sent, 0) == SCI_ERR_OK) {
      CHECK(++sent < 1000000);
    }
    CHECK(sent > 0);
    FAILS(NOSPC, SCITriggerDataInterrupt, mail.outbox, &sent, sizeof sent, 0);
  }
  sent = largest_of_all(sent);
  AS(OWNER) {
    for (unsigned word = 0; word < sent; ++word) {
      EQUAL(receive_word(mail.inbox), word);
    }
  }
  AS(USER) { send_word(mail.outbox, ~0U); }
  AS(OWNER) { EQUAL(receive_word(mail.inbox), ~0U); }
}

SCENARIO(DataInterrupts, KeepTheOrderOfEachOfSeveralSenders, TRIO) {
  const struct Mail mail = set_up_mail();
  unsigned next[MAX_ROLES] = {0};
  for (unsigned count = 0; role != OWNER && count < 1000; ++count) {
    send_word(mail.outbox, count * MAX_ROLES + (unsigned)role);
  }
  for (unsigned count = 0; role == OWNER && count < 2000; ++count) {
    const unsigned word = receive_word(mail.inbox);
    EQUAL(word / MAX_ROLES, next[word % MAX_ROLES]++);
  }
}
