/* The handles, callbacks and structures of the SISCI C API. */
#ifndef PORPOISE_SISCI_TYPES_H
#define PORPOISE_SISCI_TYPES_H

#include "dis_types.h"
#include "sisci_error.h"

/* NOLINTBEGIN(readability-identifier-naming,modernize-*): C, and the names that SISCI fixes. */

/* Programs mark the direction of parameters with these. */
#ifndef IN
#define IN
#endif
#ifndef OUT
#define OUT
#endif
#ifndef IN_OUT
#define IN_OUT
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Handles point to nothing that a program could read. One that is null, released or of another
 * kind makes a call fail with SCI_ERR_ILLEGAL_PARAMETER. */
typedef struct sci_desc* sci_desc_t;
typedef struct sci_local_segment* sci_local_segment_t;
typedef struct sci_remote_segment* sci_remote_segment_t;
typedef struct sci_map* sci_map_t;
typedef struct sci_sequence* sci_sequence_t;
typedef struct sci_dma_queue* sci_dma_queue_t;
typedef struct sci_dma_channel* sci_dma_channel_t;
typedef struct sci_local_interrupt* sci_local_interrupt_t;
typedef struct sci_remote_interrupt* sci_remote_interrupt_t;
typedef struct sci_local_data_interrupt* sci_local_data_interrupt_t;
typedef struct sci_remote_data_interrupt* sci_remote_data_interrupt_t;
typedef struct sci_smartio_device* sci_smartio_device_t;

/* An address on a bus. C89 has no 64-bit type of its own. */
__extension__ typedef unsigned long long sci_ioaddr_t;

typedef struct sci_address {
  unsigned short nodeId;
  unsigned short offsHi;
  unsigned int offsLo;
} sci_address_t;

typedef enum {
  SCI_CB_CONNECT = 1,     /* A program has connected. */
  SCI_CB_DISCONNECT,      /* It has let go; or the owner has left, or asks you to let go. */
  SCI_CB_NOT_OPERATIONAL, /* The link is down. Stores may vanish until it is back. */
  SCI_CB_OPERATIONAL,     /* It is back. */
  SCI_CB_LOST             /* The other side has crashed or been killed. */
} sci_segment_cb_reason_t;

typedef enum {
  SCI_CALLBACK_CANCEL = 1, /* Do not call again. */
  SCI_CALLBACK_CONTINUE
} sci_callback_action_t;

typedef enum {
  SCI_DMAQUEUE_IDLE,
  SCI_DMAQUEUE_GATHER, /* Between SCIEnqueueDMATransfer() and SCIPostDMAQueue(). */
  SCI_DMAQUEUE_POSTED,
  SCI_DMAQUEUE_DONE,
  SCI_DMAQUEUE_ABORTED,
  SCI_DMAQUEUE_ERROR
} sci_dma_queue_state_t;

typedef enum {
  SCI_SEQ_OK,            /* Everything since SCIStartSequence() has arrived. */
  SCI_SEQ_RETRIABLE,     /* The link failed and is back: start again and repeat the transfer. */
  SCI_SEQ_NOT_RETRIABLE, /* The link is down, or the segment is gone. */
  SCI_SEQ_PENDING        /* From SCIStartSequence(): the link is down, so call again. */
} sci_sequence_status_t;

typedef enum {
  SCI_DMA_TYPE_DONTCARE = 1,
  SCI_DMA_TYPE_ADAPTER,
  SCI_DMA_TYPE_GLOBAL,
  SCI_DMA_TYPE_SYSTEM,
  SCI_DMA_TYPE_TRANSPARENT
} sci_dma_type_t;

/* Callbacks run on library threads, and may call the API. `arg` is what came with the callback. */
typedef sci_callback_action_t (*sci_cb_local_segment_t)(void* arg, sci_local_segment_t segment,
                                                        sci_segment_cb_reason_t reason,
                                                        unsigned int node, unsigned int adapter,
                                                        sci_error_t status);
typedef sci_callback_action_t (*sci_cb_remote_segment_t)(void* arg, sci_remote_segment_t segment,
                                                         sci_segment_cb_reason_t reason,
                                                         sci_error_t status);
typedef sci_callback_action_t (*sci_cb_dma_t)(void* arg, sci_dma_queue_t queue, sci_error_t status);
typedef sci_callback_action_t (*sci_cb_interrupt_t)(void* arg, sci_local_interrupt_t interrupt,
                                                    sci_error_t status);
/* `data` is aligned for any type, and lasts until the callback returns. */
typedef sci_callback_action_t (*sci_cb_data_interrupt_t)(void* arg,
                                                         sci_local_data_interrupt_t interrupt,
                                                         void* data, unsigned int length,
                                                         sci_error_t status);

/* ---- What SCIQuery() takes, one structure for each command. */

typedef struct sci_query_string {
  char* str;           /* Gets the answer, terminated, and cut short if need be. */
  unsigned int length; /* The room at `str`. */
} sci_query_string_t;

typedef struct sci_query_adapter {
  unsigned int localAdapterNo;
  unsigned int portNo; /* Read only for SCI_Q_ADAPTER_LINK_*. An adapter has one port, 0. */
  unsigned int subcommand;
  void* data; /* Gets the answer, an unsigned int. */
} sci_query_adapter_t;

typedef struct sci_query_system {
  unsigned int subcommand;
  void* data; /* Gets the answer, an unsigned int. */
} sci_query_system_t;

typedef struct sci_dma_capabilities {
  unsigned int num_channels;
  unsigned int max_transfer_size;
  unsigned int max_vector_length;
  unsigned int support_mem2io;
  unsigned int support_io2mem;
  unsigned int support_io2io;
  unsigned int min_align_bytes;
  unsigned int suggested_align_bytes;
} sci_dma_capabilities_t;

typedef struct sci_query_dma {
  unsigned int localAdapterNo;
  unsigned int subcommand;
  void* data; /* Gets an unsigned int, or a sci_dma_capabilities_t. */
} sci_query_dma_t;

typedef struct sci_query_local_segment {
  sci_local_segment_t segment;
  unsigned int subcommand;
  union {
    sci_ioaddr_t ioaddr;
  } data;
} sci_query_local_segment_t;

typedef struct sci_query_remote_segment {
  sci_remote_segment_t segment;
  unsigned int subcommand;
  union {
    sci_ioaddr_t ioaddr;
  } data;
} sci_query_remote_segment_t;

typedef struct sci_query_map {
  sci_map_t map;
  unsigned int subcommand;
  __extension__ unsigned long long data; /* Gets the answer. */
} sci_query_map_t;

/* ---- SmartIO, which Porpoise does not support. These let programs compile. */

typedef struct sci_smartio_device_info {
  __extension__ unsigned long long fdid;
  unsigned short pci_device_id;
  unsigned short pci_vendor_id;
  unsigned int pci_class;
  unsigned short pci_subsystem_device_id;
  unsigned short pci_subsystem_vendor_id;
  __extension__ unsigned long long pci_serial_number;
  unsigned short remote_bdf;
  unsigned short local_bdf;
  unsigned int adapter;
  unsigned int nodeid;
  int physical_slot;
  char user_name[64];
  char uuid[37];
} sci_smartio_device_info_t;

typedef struct sci_smartio_query_device {
  __extension__ unsigned long long fdid;
  unsigned int subcommand;
  void* data;
} sci_smartio_query_device_t;

#ifdef __cplusplus
}
#endif

/* NOLINTEND(readability-identifier-naming,modernize-*) */

#endif
