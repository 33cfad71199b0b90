/* The connection between the two sides. Each has a segment of buffers and a data interrupt for
 * messages, and connects to the other's. The events of a connected segment tell of the other
 * side's end or the link's, so no wait needs to guess how long is too long. */
#ifndef PIPELINE_PEER_H
#define PIPELINE_PEER_H

#include <sisci_api.h>
#include <stdbool.h>
#include <stdint.h>

#define NO_FLAGS 0U
#define BLOCK_SIZE ((size_t)1 << 20)
#define BUFFER_COUNT 2

/* Buffers are known by their offsets in a segment, and used in turn. */
static inline size_t next_buffer(size_t offset) {
  return (offset + BLOCK_SIZE) % (BUFFER_COUNT * BLOCK_SIZE);
}

typedef enum MessageKind {
  message_connected = 1,
  message_filled, /* The next buffer holds `size` bytes. */
  message_emptied,
  message_end, /* The whole file had this `size` and `checksum`. */
  message_stored,
  message_damaged
} MessageKind;

typedef struct Message {
  uint32_t kind;
  uint32_t checksum;
  uint64_t size;
} Message;

typedef struct Route {
  bool sending;
  unsigned int node; /* The other side's. */
  unsigned int adapter;
  unsigned int stream;
  unsigned int patience_seconds;
} Route;

/* A handle is NULL until its resource exists. */
typedef struct Peer {
  Route route;
  sci_desc_t descriptor;
  sci_local_data_interrupt_t inbox;
  sci_local_segment_t local;
  sci_map_t map;
  unsigned char* buffers;
  sci_remote_segment_t remote;
  sci_remote_data_interrupt_t outbox;
} Peer;

/* Returns once both sides are connected. peer_close() follows it, even if it fails. */
bool peer_open(Peer* peer, Route route);
void peer_close(Peer* peer);

/* Fails if the other side has gone, the link has failed or a signal has come. Never waits. */
bool peer_is_there(Peer* peer);

bool peer_tell(Peer* peer, Message message);

/* These wait for as long as the other side is there. */
bool peer_hear(Peer* peer, Message* message);
bool peer_expect(Peer* peer, MessageKind kind);

/* Tells it, and lets the other side leave first, so that it cannot take our leaving for a fault. */
void peer_say_last(Peer* peer, MessageKind kind);

#endif
