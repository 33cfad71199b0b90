// Callbacks of segments and interrupts, and what they may do.
#include <signal.h>

#include "tests/c_api/harness/steps.h"

// What a callback is given as its argument.
struct Listener {
  sci_callback_action_t action;  // What it returns.
  union {
    sci_local_segment_t local;
    sci_remote_segment_t remote;
    sci_local_interrupt_t interrupt;
    sci_local_data_interrupt_t inbox;
  };
  struct Notes notes;
};

static sci_callback_action_t hear(struct Listener* listener, void* handle, sci_error_t status,
                                  unsigned value) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  CHECK(sigismember(&blocked, SIGALRM) && sigismember(&blocked, SIGINT));
  CHECK(handle == listener->local);
  EQUAL(status, SCI_ERR_OK);
  note(&listener->notes, value);
  return listener->action;
}

static sci_callback_action_t hear_local(void* listener, sci_local_segment_t segment,
                                        sci_segment_cb_reason_t reason, unsigned node,
                                        unsigned adapter, sci_error_t status) {
  EQUAL(node, FAR);
  EQUAL(adapter, 0);
  return hear(listener, segment, status, reason);
}

static sci_callback_action_t hear_remote(void* listener, sci_remote_segment_t segment,
                                         sci_segment_cb_reason_t reason, sci_error_t status) {
  return hear(listener, segment, status, reason);
}

static sci_callback_action_t hear_trigger(IN void* listener, IN sci_local_interrupt_t interrupt,
                                          IN sci_error_t status) {
  return hear(listener, interrupt, status, 0);
}

static sci_callback_action_t hear_message(void* listener, sci_local_data_interrupt_t interrupt,
                                          void* data, unsigned length, sci_error_t status) {
  EQUAL((uintptr_t)data % _Alignof(max_align_t), 0);
  CHECK(has_pattern(data, length, length));
  return hear(listener, interrupt, status, length);
}

static void send_pattern(sci_remote_data_interrupt_t outbox, unsigned length) {
  uint8_t message[1024];
  fill(message, length, length);
  OK(SCITriggerDataInterrupt, outbox, message, length, 0);
}

// OWNER listens to its segment, and USER to its connection.
static void listen_to_segment(struct Listener* listener, unsigned flags) {
  AS(OWNER) {
    OK(SCICreateSegment, sd, &listener->local, ID, PAGE, hear_local, listener, flags);
    publish(listener->local);
  }
  AS(USER) {
    OK(SCIConnectSegment, sd, &listener->remote, NEAR, ID, 0, hear_remote, listener, 0,
       flags | SCI_FLAG_ASYNCHRONOUS_CONNECT);
  }
}

static void listen_to_interrupt(struct Listener* listener, unsigned number,
                                sci_cb_interrupt_t callback, unsigned flags) {
  OK(SCICreateInterrupt, sd, &listener->interrupt, 0, &number, callback, listener,
     SCI_FLAG_FIXED_INTNO | flags);
}

static void listen_to_messages(struct Listener* listener, unsigned flags) {
  unsigned number = NUMBER;
  OK(SCICreateDataInterrupt, sd, &listener->inbox, 0, &number, hear_message, listener,
     SCI_FLAG_FIXED_INTNO | flags);
}

SCENARIO(Callbacks, OfSegmentsGetEveryEventInPlaceOfAWait, PAIR) {
  static struct Listener listener = {.action = SCI_CALLBACK_CONTINUE};
  listen_to_segment(&listener, SCI_FLAG_USE_CALLBACK);
  EQUAL(next_note(&listener.notes), SCI_CB_CONNECT);
  AS(OWNER) {
    FAILS(ILLEGAL_OPERATION, SCIWaitForLocalSegmentEvent, listener.local, NULL, NULL, 0, 0);
    OK(SCISetSegmentUnavailable, listener.local, 0, SCI_FLAG_NOTIFY);
  }
  AS(USER) {
    EQUAL(next_note(&listener.notes), SCI_CB_DISCONNECT);
    FAILS(ILLEGAL_OPERATION, SCIWaitForRemoteSegmentEvent, listener.remote, NULL, 0, 0);
    crash();
  }
  EQUAL(next_note(&listener.notes), SCI_CB_LOST);
}

SCENARIO(Callbacks, OfInterruptsGetEveryTriggerInPlaceOfAWait, PAIR) {
  static struct Listener triggers = {.action = SCI_CALLBACK_CONTINUE};
  static struct Listener messages = {.action = SCI_CALLBACK_CONTINUE};
  AS(OWNER) {
    listen_to_interrupt(&triggers, NUMBER, hear_trigger, SCI_FLAG_USE_CALLBACK);
    listen_to_messages(&messages, SCI_FLAG_USE_CALLBACK);
  }
  AS(USER) {
    sci_remote_interrupt_t remote = connect_interrupt(NEAR, NUMBER);
    sci_remote_data_interrupt_t outbox = connect_data_interrupt(NEAR, NUMBER);
    for (unsigned length = 0; length < 30; ++length) {
      OK(SCITriggerInterrupt, remote, 0);
      send_pattern(outbox, length);
    }
  }
  AS(OWNER) {
    unsigned length = 0;
    for (; length < 30; ++length) {
      next_note(&triggers.notes);
      EQUAL(next_note(&messages.notes), length);
    }
    CHECK(stays_silent(&triggers.notes) && stays_silent(&messages.notes));
    FAILS(ILLEGAL_OPERATION, SCIWaitForInterrupt, triggers.interrupt, 0, 0);
    FAILS(ILLEGAL_OPERATION, SCIWaitForDataInterrupt, messages.inbox, &length, &(unsigned){4}, 0,
          0);
  }
}

SCENARIO(Callbacks, ThatCancelLeaveTheRestToWaits, PAIR) {
  static struct Listener events = {.action = SCI_CALLBACK_CANCEL};
  static struct Listener triggers = {.action = SCI_CALLBACK_CANCEL};
  static struct Listener messages = {.action = SCI_CALLBACK_CANCEL};
  listen_to_interrupt(&triggers, NUMBER, hear_trigger, SCI_FLAG_USE_CALLBACK);
  listen_to_messages(&messages, SCI_FLAG_USE_CALLBACK);
  listen_to_segment(&events, SCI_FLAG_USE_CALLBACK);
  AS(USER) {
    sci_remote_interrupt_t remote = connect_interrupt(NEAR, NUMBER);
    sci_remote_data_interrupt_t outbox = connect_data_interrupt(NEAR, NUMBER);
    OK(SCITriggerInterrupt, remote, 0);
    OK(SCITriggerInterrupt, remote, 0);
    send_pattern(outbox, 1);
    send_word(outbox, 42);
    connect_to(NEAR, ID);
  }
  AS(OWNER) {
    unsigned word = 0;
    EVENTUALLY(CODE_OF(SCIWaitForInterrupt, triggers.interrupt, 0, 0) == SCI_ERR_OK);
    EVENTUALLY(CODE_OF(SCIWaitForDataInterrupt, messages.inbox, &word, &(unsigned){4}, 0, 0) ==
               SCI_ERR_OK);
    EVENTUALLY(CODE_OF(SCIWaitForLocalSegmentEvent, events.local, NULL, NULL, 0, 0) == SCI_ERR_OK);
    CHECK(word == 42 && triggers.notes.written == 1 && messages.notes.written == 1);
    OK(SCIRemoveSegment, events.local, 0);
  }
  AS(USER) {
    EVENTUALLY(CODE_OF(SCIWaitForRemoteSegmentEvent, events.remote, NULL, 0, 0) == SCI_ERR_OK);
  }
  EQUAL(events.notes.written, 1);
}

SCENARIO(Callbacks, NeverRunWithoutTheirFlag, PAIR) {
  static struct Listener events;
  static struct Listener triggers;
  static struct Listener messages;
  listen_to_interrupt(&triggers, NUMBER, hear_trigger, 0);
  listen_to_messages(&messages, 0);
  listen_to_segment(&events, 0);
  OK(SCITriggerInterrupt, connect_interrupt(own_node, NUMBER), 0);
  send_word(connect_data_interrupt(own_node, NUMBER), 42);
  AS(USER) {
    sci_dma_queue_t queue = NULL;
    OK(SCICreateDMAQueue, sd, &queue, 0, 1, 0);
    OK(SCIStartDmaTransferMem, queue, "x", events.remote, 1, 0, note_dma, &events.notes, 0);
  }
  CHECK(stays_silent(&events.notes));
  EQUAL(role == OWNER ? next_local_event(events.local) : next_remote_event(events.remote),
        SCI_CB_CONNECT);
  OK(SCIWaitForInterrupt, triggers.interrupt, PATIENCE, 0);
  EQUAL(receive_word(messages.inbox), 42);
}

// A server: for each request it offers a segment, and rings the client when that is ready.
static sci_callback_action_t serve(void* argument, sci_local_data_interrupt_t inbox, void* data,
                                   unsigned length, sci_error_t status) {
  static struct Local previous;
  const unsigned id = *(unsigned*)data;
  CHECK(length == sizeof id && status == SCI_ERR_OK);
  if (previous.segment != NULL) {
    OK(SCIUnmapSegment, previous.map, 0);
    OK(SCIRemoveSegment, previous.segment, 0);
    OK(SCIRemoveDataInterrupt, inbox, 0);
  }
  previous = offer(id, PAGE);
  fill(previous.bytes, PAGE, id);
  OK(SCIRemoveInterrupt, create_interrupt(id), 0);
  sci_remote_interrupt_t client = connect_interrupt(FAR, NUMBER);
  OK(SCITriggerInterrupt, client, 0);
  OK(SCIDisconnectInterrupt, client, 0);
  note(argument, id);
  return SCI_CALLBACK_CONTINUE;
}

SCENARIO(Callbacks, CanMakeUseAndRemoveThingsEvenTheirOwn, PAIR) {
  static struct Notes served;
  sci_local_data_interrupt_t inbox = NULL;
  AS(OWNER) {
    OK(SCICreateDataInterrupt, sd, &inbox, 0, &(unsigned){NUMBER}, serve, &served,
       SCI_FLAG_FIXED_INTNO | SCI_FLAG_USE_CALLBACK);
  }
  AS(USER) {
    sci_local_interrupt_t ready = create_interrupt(NUMBER);
    sci_remote_data_interrupt_t outbox = connect_data_interrupt(NEAR, NUMBER);
    for (unsigned id = 100; id < 102; ++id) {
      send_word(outbox, id);
      OK(SCIWaitForInterrupt, ready, PATIENCE, 0);
      CHECK(has_pattern(map_remote(connect_to(NEAR, id)).bytes, PAGE, id));
    }
    EQUAL(try_connect(NEAR, 100), SCI_ERR_NO_SUCH_SEGMENT);
  }
  AS(OWNER) {
    EQUAL(next_note(&served), 100);
    EQUAL(next_note(&served), 101);
    FAILS(ILLEGAL_PARAMETER, SCIRemoveDataInterrupt, inbox, 0);
  }
}

static sci_callback_action_t remove_own_segment(void* notes, sci_local_segment_t segment,
                                                sci_segment_cb_reason_t reason, unsigned node,
                                                unsigned adapter, sci_error_t status) {
  CHECK(reason == SCI_CB_CONNECT && node == FAR && adapter == 0 && status == SCI_ERR_OK);
  note(notes, CODE_OF(SCIRemoveSegment, segment, 0));
  return SCI_CALLBACK_CONTINUE;
}

static sci_callback_action_t let_go(void* notes, sci_remote_segment_t segment,
                                    sci_segment_cb_reason_t reason, sci_error_t status) {
  CHECK(reason == SCI_CB_DISCONNECT && status == SCI_ERR_OK);
  note(notes, CODE_OF(SCIDisconnectSegment, segment, 0));
  return SCI_CALLBACK_CONTINUE;
}

SCENARIO(Callbacks, OfSegmentsCanRemoveOrDisconnectThem, PAIR) {
  static struct Notes notes;
  sci_local_segment_t local = NULL;
  sci_remote_segment_t remote = NULL;
  AS(OWNER) {
    OK(SCICreateSegment, sd, &local, ID, PAGE, remove_own_segment, &notes, SCI_FLAG_USE_CALLBACK);
    publish(local);
  }
  AS(USER) {
    OK(SCIConnectSegment, sd, &remote, NEAR, ID, 0, let_go, &notes, 0, SCI_FLAG_USE_CALLBACK);
  }
  EQUAL(next_note(&notes), SCI_ERR_OK);
  CHECK(stays_silent(&notes));
  CHECK(SCIGetLocalSegmentSize(local) == 0 && SCIGetRemoteSegmentSize(remote) == 0);
}

static struct Listener releaser = {.action = SCI_CALLBACK_CONTINUE};

static sci_callback_action_t wait_for_releaser(void* argument, sci_local_interrupt_t interrupt,
                                               sci_error_t status) {
  struct Listener* listener = argument;
  hear(listener, interrupt, status, 1);
  next_note(&releaser.notes);
  return hear(listener, interrupt, status, 2);
}

static void remove_blocked_interrupt(void* argument) {
  struct Listener* listener = argument;
  OK(SCIRemoveInterrupt, listener->interrupt, 0);
  EQUAL(listener->notes.written, 2);
}

SCENARIO(Callbacks, MayBlockOnEachOtherAndRemovalWaitsForThem, ALONE) {
  static struct Listener blocked = {.action = SCI_CALLBACK_CONTINUE};
  struct Task removal;
  listen_to_interrupt(&blocked, NUMBER, wait_for_releaser, SCI_FLAG_USE_CALLBACK);
  listen_to_interrupt(&releaser, NUMBER + 1, hear_trigger, SCI_FLAG_USE_CALLBACK);
  sci_remote_interrupt_t release = connect_interrupt(NEAR, NUMBER + 1);
  OK(SCITriggerInterrupt, connect_interrupt(NEAR, NUMBER), 0);
  EQUAL(next_note(&blocked.notes), 1);
  start_sleeper(&removal, remove_blocked_interrupt, &blocked);
  OK(SCITriggerInterrupt, release, 0);
  join_task(&removal);
}
