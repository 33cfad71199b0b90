/*
 * The sleep and wake handshake of sisci/ring/wake.hpp and waiter.hpp.
 *
 * A store waits in its CPU's buffer until a fence, or until it leaves by itself. With POSTED it
 * then waits on the wire, as on an NTB; without, it lands at once, as on shm, and the sleeper may
 * waive the waker's fence. A lost wake-up shows as an invalid end state: the sleeper is blocked
 * when nothing else can move. Each NO_ macro removes one step.
 */

#define MESSAGES 3
#define WAIVED 1

/* The two directions, named by who writes. */
#define WAKER 0
#define SLEEPER 1

mtype = { DATA, REQUEST, RING };

chan buffer[2] = [8] of { mtype, byte };
chan wire[2] = [12] of { mtype, byte };

byte data;    /* in the sleeper's memory: how many messages have landed */
byte request; /* in the waker's memory */
bool rung;

inline land(what, value) {
  if
  :: what == DATA -> data = value
  :: what == REQUEST -> request = value
  :: what == RING -> rung = true
  fi
}

inline post(side, what, value) {
#ifdef POSTED
  wire[side]!what, value
#else
  land(what, value)
#endif
}

inline drain_buffer(side) {
  atomic {
    do
    :: buffer[side]?what, value -> post(side, what, value)
    :: empty(buffer[side]) -> break
    od;
    what = 0; value = 0
  }
}

inline drain_wire(side) {
  atomic {
    do
    :: wire[side]?what, value -> land(what, value)
    :: empty(wire[side]) -> break
    od;
    what = 0; value = 0
  }
}

/* Stores move along by themselves, but at no promised time. */
active [2] proctype hardware() {
  mtype what; byte value;
end:
  do
  :: atomic { buffer[_pid]?what, value -> post(_pid, what, value); what = 0; value = 0 }
  :: atomic { wire[_pid]?what, value -> land(what, value); what = 0; value = 0 }
  od
}

active proctype waker() {
  mtype what; byte value;
  byte sent, ticket, answered;
  do
  :: sent == MESSAGES -> break
  :: else ->
    sent++;
    buffer[WAKER]!DATA, sent;
    if
    :: request == WAIVED
    :: else ->
#ifndef NO_WAKER_FENCE
      drain_buffer(WAKER);
#endif
      ticket = request;
      if
      :: ticket > WAIVED && ticket != answered ->
        answered = ticket;
        drain_buffer(WAKER); /* a doorbell is itself a fence */
        post(WAKER, RING, 0)
      :: else
      fi
    fi
  od
}

inline arm() {
  ticket++;
  buffer[SLEEPER]!REQUEST, ticket;
#ifndef NO_SLEEPER_FENCE
  drain_buffer(SLEEPER);
#endif
#if defined(POSTED) && !defined(NO_READ_BACK)
  drain_wire(SLEEPER); /* the read pushes our stores */
  drain_wire(WAKER);   /* and its reply the waker's */
#endif
  if
  :: waived ->
    waived = false;
#ifndef NO_HOST_BARRIER
    drain_buffer(WAKER)
#endif
  :: else
  fi
}

active proctype sleeper() {
  mtype what; byte value;
  byte seen, ticket = WAIVED;
  bool waived;
  do
  :: seen == MESSAGES -> break
  :: seen < MESSAGES ->
    if
    :: data > seen ->
      seen++;
#ifndef POSTED
      if
      :: !waived -> waived = true; buffer[SLEEPER]!REQUEST, WAIVED
      :: true
      fi
#endif
    :: else ->
      arm();
      if
#ifndef NO_RECHECK
      :: data > seen
      :: else ->
#else
      :: true ->
#endif
        atomic { rung -> rung = false }
      fi
    fi
  od
}
