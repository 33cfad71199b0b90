// Steps that many scenarios take, on `sd` and adapter 0. This is the header that they include.
#pragma once

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/c_api/harness/check.h"
#include "tests/c_api/harness/scenario.h"
#include "tests/c_api/harness/tasks.h"

#define ID 7U       // Of the usual segment.
#define NUMBER 11U  // Of the usual interrupt.
#define GROUP 1U
#define EVERY_NODE DIS_BROADCAST_NODEID_GROUP_ALL
#define PAGE ((size_t)getpagesize())
#define BLOCK ((size_t)256 * 1024)  // Too much for DMA to copy inside the call.
#define LARGE ((size_t)2 * 1024 * 1024)
#define VAST ((size_t)16 * 1024 * 1024)

struct Local {
  sci_local_segment_t segment;
  sci_map_t map;
  uint8_t* bytes;
};

struct Remote {
  sci_remote_segment_t segment;
  sci_map_t map;
  uint8_t* bytes;
  sci_sequence_t sequence;
};

// What each side of a connection has.
struct Pair {
  struct Local local;     // OWNER's is available as ID. USER's is private, and as large.
  struct Remote remote;   // Only USER has this,
  sci_dma_queue_t queue;  // and this.
};

sci_local_segment_t create_segment(unsigned id, size_t size, unsigned flags);
void publish(sci_local_segment_t segment);
struct Local map_local(sci_local_segment_t segment);
// Creates, publishes and maps.
struct Local offer(unsigned id, size_t size);

sci_error_t try_connect(unsigned node, unsigned id);
sci_remote_segment_t connect_to(unsigned node, unsigned id);
struct Remote map_remote(sci_remote_segment_t segment);
// Stores a pattern through the map, and waits until it has landed.
void store(const struct Remote* remote, size_t size, unsigned seed);

// For all roles at once.
struct Pair pair_up(size_t size);

sci_segment_cb_reason_t next_local_event(sci_local_segment_t segment);
sci_segment_cb_reason_t next_remote_event(sci_remote_segment_t segment);
void await_link(const struct Remote* remote);

sci_local_interrupt_t create_interrupt(unsigned number);
sci_remote_interrupt_t connect_interrupt(unsigned node, unsigned number);
sci_local_data_interrupt_t create_data_interrupt(unsigned number);
sci_remote_data_interrupt_t connect_data_interrupt(unsigned node, unsigned number);
void send_word(sci_remote_data_interrupt_t interrupt, unsigned word);
unsigned receive_word(sci_local_data_interrupt_t interrupt);

// Notes the status in the Notes at `notes`.
sci_callback_action_t note_dma(void* notes, sci_dma_queue_t queue, sci_error_t status);
// Starts 8 GiB of DMA, which is to be cut short, on a pair of VAST segments. `notes` may be NULL.
void start_endless_dma(const struct Pair* pair, struct Notes* notes);

unsigned ask_adapter(unsigned adapter, unsigned subcommand);
