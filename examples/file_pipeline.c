/* Streams a file of any size to another node, with the SISCI C API. Either side may start first.
 *
 *   cc file_pipeline.c pipeline/[a-z]*.c $(pkg-config --cflags --libs sisci) -o file_pipeline
 *   porpoise run --node 8 -- ./file_pipeline receive 4 copy.iso &
 *   porpoise run --node 4 -- ./file_pipeline send 8 original.iso
 *
 * Each side has two buffers, so that the sender reads one block while DMA moves the one before,
 * and the receiver writes one while the next arrives. Data interrupts hand the buffers over:
 *
 *   sender                                receiver
 *   DMA into a free buffer, FILLED  --->  add it to the checksum, write it out
 *                                   <---  EMPTIED
 *   END, with size and checksum     --->  compare them, give the file its name
 *                                   <---  STORED or DAMAGED
 *
 * Functions that return bool return whether they succeeded, and have said why if not. */
#define _XOPEN_SOURCE 700 /* NOLINT(readability-identifier-naming) */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pipeline/checksum.h"
#include "pipeline/files.h"
#include "pipeline/peer.h"
#include "pipeline/trouble.h"

/* ---- The sender. */

typedef struct Sender {
  Peer* peer;
  sci_dma_queue_t queue;
  unsigned int free_buffers; /* The receiver's. */
  size_t in_flight;          /* The size of the block that DMA is moving, or 0. */
} Sender;

/* A pipe may be silent for hours, and the receiver may die meanwhile. */
static bool read_block(Peer* peer, int input, unsigned char* block, size_t* size) {
  bool at_end = false;
  for (*size = 0; *size < BLOCK_SIZE && !at_end;) {
    if (!peer_is_there(peer) || !input_read_some(input, block, BLOCK_SIZE, size, &at_end)) {
      return false;
    }
  }
  return true;
}

static bool await_free_buffers(Sender* sender, unsigned int wanted) {
  for (; sender->free_buffers < wanted; ++sender->free_buffers) {
    if (!peer_expect(sender->peer, message_emptied)) {
      return false;
    }
  }
  return true;
}

static bool start_block(Sender* sender, size_t offset, size_t size) {
  sci_error_t error;
  if (!await_free_buffers(sender, 1)) {
    return false;
  }
  --sender->free_buffers;
  sender->in_flight = size;
  SCIStartDmaTransfer(sender->queue, sender->peer->local, sender->peer->remote, offset, size,
                      offset, NULL, NULL, NO_FLAGS, &error);
  return sisci_ok(error, "start DMA to the receiver");
}

/* The receiver may hear of a block only when all of it is there. */
static bool finish_block(Sender* sender) {
  const Message filled = {.kind = message_filled, .size = sender->in_flight};
  sci_error_t error;
  if (sender->in_flight == 0) {
    return true;
  }
  sender->in_flight = 0;
  SCIWaitForDMAQueue(sender->queue, SCI_INFINITE_TIMEOUT, NO_FLAGS, &error);
  return sisci_ok(error, "finish DMA to the receiver") && peer_tell(sender->peer, filled);
}

static bool send_blocks(Sender* sender, int input, Message* total) {
  size_t size = BLOCK_SIZE;
  for (size_t offset = 0; size == BLOCK_SIZE; offset = next_buffer(offset)) {
    unsigned char* block = sender->peer->buffers + offset;
    if (!read_block(sender->peer, input, block, &size)) {
      return false;
    }
    total->size += size;
    total->checksum = checksum_add(total->checksum, block, size);
    if (!finish_block(sender) || (size > 0 && !start_block(sender, offset, size))) {
      return false;
    }
  }
  return finish_block(sender) && await_free_buffers(sender, BUFFER_COUNT);
}

static bool send_stream(Peer* peer, int input, Message* total) {
  Sender sender = {.peer = peer, .free_buffers = BUFFER_COUNT};
  Message verdict;
  sci_error_t error;
  SCICreateDMAQueue(peer->descriptor, &sender.queue, peer->route.adapter, 1, NO_FLAGS, &error);
  if (!sisci_ok(error, "create a DMA queue")) {
    return false;
  }
  const bool sent = send_blocks(&sender, input, total);
  SCIAbortDMAQueue(sender.queue, NO_FLAGS, &error);
  SCIRemoveDMAQueue(sender.queue, NO_FLAGS, &error);
  if (!sent || !peer_tell(peer, *total) || !peer_hear(peer, &verdict)) {
    return false;
  }
  return verdict.kind == message_stored ||
         complain("the receiver's checksum differs: the data was damaged on its way");
}

static bool send_file(Route route, const char* path, Message* total) {
  Peer peer;
  const int input = input_open(path);
  if (input < 0) {
    return false;
  }
  const bool sent = peer_open(&peer, route) && send_stream(&peer, input, total);
  peer_close(&peer);
  close(input);
  return sent;
}

/* ---- The receiver. */

/* `claim` gets what the sender says that it has sent. */
static bool receive_blocks(Peer* peer, Output* output, Message* total, Message* claim) {
  const Message emptied = {.kind = message_emptied};
  for (size_t offset = 0; peer_hear(peer, claim); offset = next_buffer(offset)) {
    if (claim->kind == message_end) {
      return true;
    }
    if (claim->kind != message_filled || claim->size > BLOCK_SIZE) {
      return complain("the sender is out of step");
    }
    const unsigned char* block = peer->buffers + offset;
    const size_t size = (size_t)claim->size;
    total->size += size;
    total->checksum = checksum_add(total->checksum, block, size);
    if (!output_write(output, block, size) || !peer_tell(peer, emptied)) {
      return false;
    }
  }
  return false;
}

static bool receive_stream(Peer* peer, Output* output, Message* total) {
  Message claim;
  if (!receive_blocks(peer, output, total, &claim)) {
    return false;
  }
  if (claim.size != total->size || claim.checksum != total->checksum) {
    peer_say_last(peer, message_damaged);
    return complain("the checksum differs: %" PRIu64 " bytes with CRC-32 %08" PRIx32
                    " were sent, and %" PRIu64 " with %08" PRIx32 " came",
                    claim.size, claim.checksum, total->size, total->checksum);
  }
  if (!output_commit(output)) {
    return false;
  }
  peer_say_last(peer, message_stored);
  return true;
}

static bool receive_file(Route route, const char* path, Message* total) {
  Peer peer;
  Output output;
  bool received = output_open(&output, path);
  if (received) {
    received = peer_open(&peer, route) && receive_stream(&peer, &output, total);
    peer_close(&peer);
  }
  output_close(&output);
  return received;
}

/* ---- The command line. */

static bool explain_usage(void) {
  fputs(
      "Usage: file_pipeline [-a ADAPTER] [-s STREAM] [-w SECONDS] send|receive NODE FILE\n"
      "  NODE  The other side's node\n"
      "  FILE  A path, or - for standard input or output\n"
      "  -a    The adapter to use (0)\n"
      "  -s    From 0 to 255, to tell apart transfers between the same two nodes (0)\n"
      "  -w    How long to wait for the other side to start (60)\n",
      stderr);
  return false;
}

static bool parse_number(const char* text, unsigned int most, unsigned int* number) {
  char* end;
  const unsigned long value = strtoul(text, &end, 10);
  if (*text < '0' || *text > '9' || *end != '\0' || value > most) {
    return complain("'%s' is not a number from 0 to %u", text, most);
  }
  *number = (unsigned int)value;
  return true;
}

static bool parse_option(int letter, Route* route) {
  switch (letter) {
    case 'a':
      return parse_number(optarg, UINT8_MAX, &route->adapter);
    case 's':
      return parse_number(optarg, UINT8_MAX, &route->stream);
    case 'w':
      return parse_number(optarg, 1000000, &route->patience_seconds);
    default:
      return explain_usage();
  }
}

static bool parse_arguments(int argc, char** argv, Route* route, const char** path) {
  for (int letter; (letter = getopt(argc, argv, "a:s:w:")) != -1;) {
    if (!parse_option(letter, route)) {
      return false;
    }
  }
  if (argc - optind != 3) {
    return explain_usage();
  }
  route->sending = strcmp(argv[optind], "send") == 0;
  if (!route->sending && strcmp(argv[optind], "receive") != 0) {
    return explain_usage();
  }
  *path = argv[optind + 2];
  return parse_number(argv[optind + 1], UINT16_MAX, &route->node);
}

int main(int argc, char** argv) {
  Route route = {.patience_seconds = 60};
  Message total = {.kind = message_end};
  const char* path = NULL;
  sci_error_t error;
  if (!parse_arguments(argc, argv, &route, &path)) {
    return EXIT_FAILURE;
  }
  catch_signals();
  checksum_prepare();
  SCIInitialize(NO_FLAGS, &error);
  if (!sisci_ok(error, "start SISCI")) {
    return EXIT_FAILURE;
  }
  const bool done = (route.sending ? send_file : receive_file)(route, path, &total);
  SCITerminate();
  if (!done) {
    return EXIT_FAILURE;
  }
  /* Not on standard output, which may be the file. */
  fprintf(stderr, "%s %" PRIu64 " bytes with CRC-32 %08" PRIx32 "\n",
          route.sending ? "Sent" : "Received", total.size, total.checksum);
  return EXIT_SUCCESS;
}
