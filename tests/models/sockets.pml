/*
 * One direction of a SuperSockets connection: promotion, demotion, and what can die meanwhile.
 * It follows supersockets/stream/. The other direction is the same, and shares only the decision
 * to leave.
 *
 * The reader must get bytes 1, 2, 3, ... in order, and an end of file only after all whose write
 * returned. A reset is allowed only if a broker and also its program or the link have died. Nobody
 * may wait for ever, except behind a dead link with a dead broker, where a timeout resets.
 *
 * POSTED is an NTB: stores vanish once the link is dead, and atomics do not cross.
 * Each NO_ macro removes one step, and must make the check fail.
 */
#ifndef BYTES
#define BYTES 2 /* It holds for 3 too, which takes two minutes and 3 GB. */
#endif
#define UNSET 255
#define FIN 254
#define RESET 253

chan tcp = [2 * BYTES + 1] of { byte };

/* The reader's inbox. */
byte ring[BYTES], head, start = UNSET, consumed;
bool frozen, asked_to_leave;

/* The writer's inbox, and its control block. */
bool open, told_to_leave, leaving, replayed, resets_on_close;
byte sent, final_sent = UNSET, final_consumed = UNSET, mark = UNSET;

byte tcp_written, returned;
bool link_dead, writer_gone, writer_killed, broker_dead, far_broker_dead, broker_holds = true;
bool is_closed;

#ifdef POSTED
#define CROSSES (!link_dead)
#else
#define CROSSES true
#endif

#ifdef NO_KERNEL_COUNT
#define REPLAYED_SO_FAR own_count
#else
#define REPLAYED_SO_FAR (tcp_written - mark)
#endif

#ifdef NO_FREEZE
#define MAY_CONSUME true
#else
#define MAY_CONSUME (!frozen)
#endif

/* What the writer keeps: the far ring itself, or on an NTB a copy. */
byte ring_copy[BYTES];

inline post(place, value) {
  if
  :: CROSSES -> place = value
  :: else
  fi
}

inline settle_sent() {
  if
  :: final_sent == UNSET -> final_sent = sent
  :: else
  fi
}

inline announce_leaving() {
  leaving = true;
  d_step { post(asked_to_leave, true) }
}

inline freeze() {
  frozen = true;
  d_step { post(final_consumed, consumed) }
}

/* One try. It can be cut off between any two steps, and taken up by the other party. */
inline replay(is_alive) {
  if
#ifdef POSTED
  :: d_step { is_alive && !replayed && final_consumed == UNSET && link_dead &&
              (broker_dead || far_broker_dead) ->
       tcp!RESET; is_closed = true; replayed = true; settle_sent() }
#else
  :: d_step { is_alive && !replayed && final_consumed == UNSET ->
       frozen = true; final_consumed = consumed }
#endif
  :: atomic { is_alive && !replayed && final_consumed != UNSET -> settle_sent() }
     do
     :: d_step { is_alive && !replayed && mark != UNSET &&
                 final_consumed + REPLAYED_SO_FAR < final_sent ->
          tcp!ring_copy[final_consumed + REPLAYED_SO_FAR]; tcp_written++; own_count++ }
     :: d_step { is_alive && !replayed &&
                 (mark == UNSET || final_consumed + REPLAYED_SO_FAR >= final_sent) ->
          replayed = true; resets_on_close = false }
     :: !is_alive || replayed -> break
     od
  :: !is_alive || replayed
  fi
}

active proctype Writer() {
  byte own_count;
  {
    do
    :: returned == BYTES -> break
    :: returned < BYTES && mark == UNSET && open && !leaving && !told_to_leave ->
       d_step { mark = tcp_written;
#ifndef NO_RESET_ON_CLOSE
                resets_on_close = !replayed;
#endif
       }
#ifdef NO_START
       d_step { post(start, 0) }
#else
       d_step { post(start, tcp_written) }
#endif
    :: d_step { returned < BYTES && (mark == UNSET || replayed) ->
                if :: !is_closed -> tcp!returned + 1; tcp_written++ :: else fi; returned++ }
    :: returned < BYTES && mark != UNSET && !leaving && !told_to_leave ->
       d_step { ring_copy[sent] = returned + 1; post(ring[sent], returned + 1) }
       sent++;
       d_step { post(head, sent) }
       d_step {
#ifndef NO_LATE_CHECK
         if :: leaving -> settle_sent() :: else fi;
         if :: leaving && final_sent != sent :: else -> returned++ fi
#else
         returned++
#endif
       }
    :: mark != UNSET && !replayed && (told_to_leave || broker_dead) && !leaving ->
       announce_leaving()
    :: mark != UNSET && !replayed && leaving && broker_dead -> replay(true)
    od;
    /* Closing. It may overtake a broker that lives; a lock then makes each step whole. */
    announce_leaving();
    if
    :: replayed || mark == UNSET
    :: true -> do :: replayed -> break :: else -> replay(true) od
    fi
  } unless { writer_killed };
  writer_gone = true
}

active proctype WritersBroker() {
  byte own_count;
  {
    /* It may have any reason to leave at any time, and does have one in the end. */
    announce_leaving();
    do
    :: replayed -> break
    :: else -> replay(!broker_dead)
    od
  } unless { broker_dead };
  broker_holds = false
}

active proctype ReadersBroker() {
  {
    d_step { post(told_to_leave, true) }
    freeze();
#ifndef NO_ETHERNET
    d_step { if :: !broker_dead -> final_consumed = consumed :: else fi }
#endif
  } unless { far_broker_dead }
}

active proctype Kernel() {
  d_step { writer_gone && !broker_holds ->
           if
           :: is_closed
           :: !is_closed && resets_on_close -> tcp!RESET
           :: else -> tcp!FIN
           fi;
           is_closed = true }
}

active proctype Reader() {
  byte got, taken, value;
  do
  :: d_step { !open && !frozen && CROSSES -> open = true }
  :: d_step { open && !frozen && start == taken && head > consumed -> value = ring[consumed] }
     d_step { if
              :: MAY_CONSUME -> consumed++; got++; assert(value == got)
              :: else
              fi; value = 0 }
  :: far_broker_dead && (!frozen || final_consumed == UNSET && CROSSES) -> freeze()
  :: atomic { (!open || frozen || start != taken) && nempty(tcp) -> tcp?value;
              if
              :: value == FIN -> assert(got >= returned); break
              :: value == RESET ->
                 assert((broker_dead || far_broker_dead) && (writer_killed || link_dead)); break
              :: else -> taken++; got++; assert(value == got); value = 0
              fi }
  od
}

/* Each may happen at any time, or never. */
active proctype Faults() {
end:
  do
  :: !link_dead -> link_dead = true
  :: !writer_killed && !writer_gone -> writer_killed = true
  :: !broker_dead -> broker_dead = true
  :: !far_broker_dead -> far_broker_dead = true
  :: break
  od
}
