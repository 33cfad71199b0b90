#define _XOPEN_SOURCE 700 /* NOLINT(readability-identifier-naming) */

#include "peer.h"

#include <arpa/inet.h>
#include <time.h>

#include "trouble.h"

#define SEGMENT_SIZE (BUFFER_COUNT * BLOCK_SIZE)
#define RETRY_MILLISECONDS 20
#define FAREWELL_MILLISECONDS 5000
#define MESSAGE_WORDS 4

/* The number of a side's segment and interrupt. It names the one node that they are meant for. */
static unsigned int id_of(bool sender, unsigned int stream, unsigned int for_node) {
  return (sender ? 0x21000000U : 0x20000000U) | stream << 16 | for_node;
}

static const char* other_side(const Peer* peer) {
  return peer->route.sending ? "receiver" : "sender";
}

/* The interrupt comes first, so that it exists for whoever has found the segment. */
static bool offer(Peer* peer) {
  const Route* route = &peer->route;
  unsigned int id = id_of(route->sending, route->stream, route->node);
  sci_error_t error;
  SCICreateDataInterrupt(peer->descriptor, &peer->inbox, route->adapter, &id, NULL, NULL,
                         SCI_FLAG_FIXED_INTNO, &error);
  if (error == SCI_ERR_INTNO_USED) {
    return complain("stream %u with node %u is in use: choose another with -s", route->stream,
                    route->node);
  }
  if (!sisci_ok(error, "create an interrupt")) {
    return false;
  }
  SCICreateSegment(peer->descriptor, &peer->local, id, SEGMENT_SIZE, NULL, NULL, NO_FLAGS, &error);
  if (!sisci_ok(error, "create the buffers")) {
    return false;
  }
  peer->buffers =
      SCIMapLocalSegment(peer->local, &peer->map, 0, SEGMENT_SIZE, NULL, NO_FLAGS, &error);
  if (!sisci_ok(error, "map the buffers")) {
    return false;
  }
  SCIPrepareSegment(peer->local, route->adapter, NO_FLAGS, &error);
  if (!sisci_ok(error, "prepare the buffers")) {
    return false;
  }
  SCISetSegmentAvailable(peer->local, route->adapter, NO_FLAGS, &error);
  return sisci_ok(error, "offer the buffers");
}

static time_t seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec;
}

/* SCIConnectSegment() does not wait for the segment to appear, whatever its timeout. */
static bool connect_segment(Peer* peer, unsigned int id) {
  const Route* route = &peer->route;
  const struct timespec pause = {.tv_nsec = RETRY_MILLISECONDS * 1000000L};
  const time_t deadline = seconds_now() + (time_t)route->patience_seconds;
  while (may_go_on()) {
    sci_error_t error;
    SCIConnectSegment(peer->descriptor, &peer->remote, route->node, id, route->adapter, NULL, NULL,
                      SCI_INFINITE_TIMEOUT, NO_FLAGS, &error);
    if (error != SCI_ERR_NO_SUCH_SEGMENT) {
      return sisci_ok(error, "connect to the other side's buffers");
    }
    if (seconds_now() > deadline) {
      return complain("no %s started on node %u within %u s", other_side(peer), route->node,
                      route->patience_seconds);
    }
    nanosleep(&pause, NULL);
  }
  return false;
}

static bool connect_to_other_side(Peer* peer) {
  const Route* route = &peer->route;
  unsigned int own_node;
  sci_error_t error;
  SCIGetLocalNodeId(route->adapter, &own_node, NO_FLAGS, &error);
  if (!sisci_ok(error, "learn this node's id")) {
    return false;
  }
  const unsigned int id = id_of(!route->sending, route->stream, own_node);
  if (!connect_segment(peer, id)) {
    return false;
  }
  SCIConnectDataInterrupt(peer->descriptor, &peer->outbox, route->node, route->adapter, id,
                          SCI_INFINITE_TIMEOUT, NO_FLAGS, &error);
  return sisci_ok(error, "connect to the other side's interrupt");
}

bool peer_open(Peer* peer, Route route) {
  const Message connected = {.kind = message_connected};
  sci_error_t error;
  *peer = (Peer){.route = route};
  SCIOpen(&peer->descriptor, NO_FLAGS, &error);
  if (!sisci_ok(error, "open a descriptor") || !offer(peer) || !connect_to_other_side(peer) ||
      !peer_tell(peer, connected) || !peer_expect(peer, message_connected)) {
    return false;
  }
  /* Or the next transfer's program could find this one, which is taken. */
  SCISetSegmentUnavailable(peer->local, route.adapter, NO_FLAGS, &error);
  return sisci_ok(error, "withdraw the offer");
}

void peer_close(Peer* peer) {
  sci_error_t ignored;
  if (peer->outbox != NULL) {
    SCIDisconnectDataInterrupt(peer->outbox, NO_FLAGS, &ignored);
  }
  if (peer->remote != NULL) {
    SCIDisconnectSegment(peer->remote, NO_FLAGS, &ignored);
  }
  if (peer->map != NULL) {
    SCIUnmapSegment(peer->map, NO_FLAGS, &ignored);
  }
  if (peer->local != NULL) {
    SCIRemoveSegment(peer->local, NO_FLAGS, &ignored);
  }
  if (peer->inbox != NULL) {
    SCIRemoveDataInterrupt(peer->inbox, NO_FLAGS, &ignored);
  }
  if (peer->descriptor != NULL) {
    SCIClose(peer->descriptor, NO_FLAGS, &ignored);
  }
}

bool peer_is_there(Peer* peer) {
  sci_error_t status;
  sci_error_t error;
  const sci_segment_cb_reason_t event =
      SCIWaitForRemoteSegmentEvent(peer->remote, &status, 0, NO_FLAGS, &error);
  if (error == SCI_ERR_TIMEOUT) {
    return may_go_on();
  }
  if (!sisci_ok(error, "watch the other side")) {
    return false;
  }
  switch (event) {
    case SCI_CB_DISCONNECT:
      return complain("the %s on node %u gave up", other_side(peer), peer->route.node);
    case SCI_CB_LOST:
      return complain("the %s on node %u died", other_side(peer), peer->route.node);
    case SCI_CB_NOT_OPERATIONAL:
      return complain("the link to node %u failed", peer->route.node);
    default:
      return may_go_on();
  }
}

/* Messages travel in network byte order, since the hosts may differ in theirs. */
bool peer_tell(Peer* peer, Message message) {
  uint32_t words[MESSAGE_WORDS] = {htonl(message.kind), htonl(message.checksum),
                                   htonl((uint32_t)(message.size >> 32)),
                                   htonl((uint32_t)message.size)};
  sci_error_t error;
  /* It cannot be full: no more messages than buffers are ever unanswered. */
  SCITriggerDataInterrupt(peer->outbox, words, sizeof words, NO_FLAGS, &error);
  return sisci_ok(error, "reach the other side");
}

bool peer_hear(Peer* peer, Message* message) {
  uint32_t words[MESSAGE_WORDS];
  unsigned int length;
  sci_error_t error;
  do {
    if (!peer_is_there(peer)) {
      return false;
    }
    length = sizeof words;
    SCIWaitForDataInterrupt(peer->inbox, words, &length, GLANCE_MILLISECONDS, NO_FLAGS, &error);
  } while (error == SCI_ERR_TIMEOUT);
  if (!sisci_ok(error, "hear the other side")) {
    return false;
  }
  if (length != sizeof words) {
    return complain("the %s sent a malformed message", other_side(peer));
  }
  *message = (Message){.kind = ntohl(words[0]),
                       .checksum = ntohl(words[1]),
                       .size = (uint64_t)ntohl(words[2]) << 32 | ntohl(words[3])};
  return true;
}

bool peer_expect(Peer* peer, MessageKind kind) {
  Message message = {0};
  return peer_hear(peer, &message) &&
         (message.kind == kind || complain("the %s is out of step", other_side(peer)));
}

void peer_say_last(Peer* peer, MessageKind kind) {
  const Message message = {.kind = kind};
  sci_error_t status;
  sci_error_t error;
  if (peer_tell(peer, message)) {
    SCIWaitForRemoteSegmentEvent(peer->remote, &status, FAREWELL_MILLISECONDS, NO_FLAGS, &error);
  }
}
