/* The SISCI C API, version 2, on Porpoise. Link with -lsisci.
 *
 * Most calls end in `flags` and `error`. `error` gets SCI_ERR_OK or the cause of failure, and a
 * call that fails has changed nothing. A flag that a call's comment does not name gives
 * SCI_ERR_ILLEGAL_FLAG. Comments leave out the prefixes SCI_FLAG_ and SCI_ERR_.
 *
 * Every call is safe from any thread, and from callbacks. A callback runs only if USE_CALLBACK
 * comes with it. Set PORPOISE_SISCI_LOG=1 to have the cause of each failure written to stderr. */
#ifndef PORPOISE_SISCI_API_H
#define PORPOISE_SISCI_API_H

#include <stddef.h>

#include "sisci_constants.h"
#include "sisci_error.h"
#include "sisci_types.h"

/* NOLINTBEGIN(readability-identifier-naming,modernize-*): C, and the names that SISCI fixes. */

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Starting, and asking about the cluster. */

/* Joins the node that PORPOISE_NODE names, or else the lowest. NOT_AVAILABLE if no cluster runs.
 * Calls nest: each has its SCITerminate(), even one that has failed. */
void SCIInitialize(unsigned int flags, sci_error_t* error);

/* The last one leaves the node, as soon as no descriptor is open. */
void SCITerminate(void);

/* Makes a descriptor, which can hold any number of resources. Flags: THREAD_SAFE (no effect). */
void SCIOpen(sci_desc_t* sd, unsigned int flags, sci_error_t* error);

/* Also releases what was made from the descriptor, except maps. */
void SCIClose(sci_desc_t sd, unsigned int flags, sci_error_t* error);

/* A constant text, for any value. */
const char* SCIGetErrorString(sci_error_t error);

void SCIGetLocalNodeId(unsigned int adapter, unsigned int* node, unsigned int flags,
                       sci_error_t* error);

/* 1 if a connection to `node` could be made now; otherwise 0, and `error` says why not. */
int SCIProbeNode(sci_desc_t sd, unsigned int adapter, unsigned int node, unsigned int flags,
                 sci_error_t* error);

/* Puts in entry 0 the node that `name` stands for: a host's name or address, or "node8" or "8".
 * NO_SUCH_NODEID if there is none. */
void SCIGetNodeIdByAdapterName(const char* name, dis_nodeId_list_t* nodes, dis_virt_adapter_t* kind,
                               unsigned int flags, sci_error_t* error);

/* Names the answer to SCI_Q_ADAPTER_CARD_TYPE. */
const char* SCIGetAdapterTypeString(unsigned int type);

/* `data` is the structure that belongs to `command`. ILLEGAL_QUERY for an unknown command or
 * subcommand. Flags: DMA_ADAPTER, DMA_GLOBAL, DMA_SYSDMA (all get the same answers). */
void SCIQuery(unsigned int command, void* data, unsigned int flags, sci_error_t* error);

/* ---- Local segments. */

/* Makes `size` zeroed bytes, under an id that is unique on this node, or else SEGMENTID_USED.
 *   USE_CALLBACK   Report connections and the link's changes to `callback`.
 *   EMPTY          No memory yet: SCIRegisterSegmentMemory() gives it up to `size` bytes.
 *   PRIVATE        It can never be made available. It takes no id from others.
 *   AUTO_ID        Ignore `id`, and take a free one.
 *   BROADCAST      Join the multicast group `id`. The segment is the memory of all members.
 *   ALLOW_UNICAST  With BROADCAST: programs may also connect by this node's id.
 *   DMA_GLOBAL, DMA_SOURCE_ONLY   No effect. */
void SCICreateSegment(sci_desc_t sd, sci_local_segment_t* segment, unsigned int id, size_t size,
                      sci_cb_local_segment_t callback, void* callback_arg, unsigned int flags,
                      sci_error_t* error);

/* Comes before SCISetSegmentAvailable() on the same adapter.
 * Flags: DMA_SOURCE_ONLY, DMA_GLOBAL, BROADCAST (no effect). */
void SCIPrepareSegment(sci_local_segment_t segment, unsigned int adapter, unsigned int flags,
                       sci_error_t* error);

/* Lets programs connect. SEGMENT_NOT_PREPARED; ILLEGAL_OPERATION for a PRIVATE segment.
 * Flags: BROADCAST (no effect). */
void SCISetSegmentAvailable(sci_local_segment_t segment, unsigned int adapter, unsigned int flags,
                            sci_error_t* error);

/* Takes no new connections. Those that exist live on, unless a flag says otherwise.
 *   NOTIFY            They get SCI_CB_DISCONNECT, and still work.
 *   FORCE_DISCONNECT  They get SCI_CB_DISCONNECT, and their maps turn into scratch memory.
 *   BROADCAST         No effect. */
void SCISetSegmentUnavailable(sci_local_segment_t segment, unsigned int adapter, unsigned int flags,
                              sci_error_t* error);

/* Works in any state. Maps stay safe to use, here and at peers. Flags: FORCE_REMOVE (no effect). */
void SCIRemoveSegment(sci_local_segment_t segment, unsigned int flags, sci_error_t* error);

/* These return 0 for a bad handle. */
unsigned int SCIGetLocalSegmentId(sci_local_segment_t segment);
size_t SCIGetLocalSegmentSize(sci_local_segment_t segment);

/* Takes the oldest event. TIMEOUT; CANCELLED if the segment is removed meanwhile;
 * ILLEGAL_OPERATION while a callback takes the events. */
sci_segment_cb_reason_t SCIWaitForLocalSegmentEvent(sci_local_segment_t segment, unsigned int* node,
                                                    unsigned int* adapter, unsigned int timeout,
                                                    unsigned int flags, sci_error_t* error);

/* Lets other programs on this node call SCIAttachLocalSegment(). */
void SCIShareSegment(sci_local_segment_t segment, unsigned int flags, sci_error_t* error);

/* Becomes an equal holder of a shared segment. It and its connections last until the last holder
 * has removed it. NO_SUCH_SEGMENT; ACCESS if it is not shared, or not with this user.
 * Flags: USE_CALLBACK; BROADCAST, to join a multicast group that exists. */
void SCIAttachLocalSegment(sci_desc_t sd, sci_local_segment_t* segment, unsigned int id,
                           size_t* size, sci_cb_local_segment_t callback, void* callback_arg,
                           unsigned int flags, sci_error_t* error);

/* Makes the caller's memory that of an EMPTY segment, keeping its address and content. Peers can
 * reach the whole of each page that it touches. ILLEGAL_ADDRESS for a stack, a shared mapping or a
 * page that is registered already; OUT_OF_RANGE if it is larger than the segment.
 * Flags: LOCK_USER_MEM (no effect). */
void SCIRegisterSegmentMemory(void* address, size_t size, sci_local_segment_t segment,
                              unsigned int flags, sci_error_t* error);

/* ---- Remote segments, and maps. */

/* Connects to a segment on any node, this one included. It does not wait, whatever `timeout` is:
 * NO_SUCH_SEGMENT until the segment is available. CONNECTION_REFUSED if it is another user's.
 *   USE_CALLBACK          Report the owner's leaving and the link's changes to `callback`.
 *   BROADCAST             Reach the multicast group `id`. Pass DIS_BROADCAST_NODEID_GROUP_ALL.
 *                         This does wait for the first member: `timeout`, but at most 5 s.
 *   ASYNCHRONOUS_CONNECT  Also report success as the event SCI_CB_CONNECT.
 *   DMA_GLOBAL            No effect. */
void SCIConnectSegment(sci_desc_t sd, sci_remote_segment_t* segment, unsigned int node,
                       unsigned int id, unsigned int adapter, sci_cb_remote_segment_t callback,
                       void* callback_arg, unsigned int timeout, unsigned int flags,
                       sci_error_t* error);

/* Lets DMA to the segment finish first. BUSY while the segment is mapped. */
void SCIDisconnectSegment(sci_remote_segment_t segment, unsigned int flags, sci_error_t* error);

/* These return 0 for a bad handle. */
size_t SCIGetRemoteSegmentSize(sci_remote_segment_t segment);
unsigned int SCIGetRemoteSegmentId(sci_remote_segment_t segment);
unsigned int SCIGetRemoteSegmentNodeId(sci_remote_segment_t segment);

/* As SCIWaitForLocalSegmentEvent(). `status` gets SCI_ERR_OK with each event. */
sci_segment_cb_reason_t SCIWaitForRemoteSegmentEvent(sci_remote_segment_t segment,
                                                     sci_error_t* status, unsigned int timeout,
                                                     unsigned int flags, sci_error_t* error);

/* Maps any range of bytes, or gives OUT_OF_RANGE and NULL. The pointer is safe to use until
 * SCIUnmapSegment(), whatever becomes of the segment or the link. `address` is a wish, or NULL.
 *   FIXED_MAP_ADDR  Map at `address`, in place of what is there. OFFSET_ALIGNMENT unless it is as
 *                   far into a page as `offset`.
 *   READONLY_MAP    Stores fault.
 *   BROADCAST, IO_MAP_IOSPACE, SHARED_MAP, WRITE_BACK_CACHE_MAP   No effect.
 *   LOCK_OPERATION  Gives FLAG_NOT_IMPLEMENTED: atomics do not cross an NTB. */
void* SCIMapLocalSegment(sci_local_segment_t segment, sci_map_t* map, size_t offset, size_t size,
                         void* address, unsigned int flags, sci_error_t* error);
volatile void* SCIMapRemoteSegment(sci_remote_segment_t segment, sci_map_t* map, size_t offset,
                                   size_t size, void* address, unsigned int flags,
                                   sci_error_t* error);

/* Sequences on the map outlive it. */
void SCIUnmapSegment(sci_map_t map, unsigned int flags, sci_error_t* error);

/* NULL for a bad handle. */
volatile void* SCIGetMapPointer(sci_map_t map);

/* ---- Sequences, flushes, and copies by the CPU. */

/* A sequence tells whether accesses through a map took effect. A new one has been started.
 * Flags: FAST_BARRIER (no effect). */
void SCICreateMapSequence(sci_map_t map, sci_sequence_t* sequence, unsigned int flags,
                          sci_error_t* error);
void SCIRemoveSequence(sci_sequence_t sequence, unsigned int flags, sci_error_t* error);

/* Forgets earlier faults. Repeat it while it gives SCI_SEQ_PENDING. */
sci_sequence_status_t SCIStartSequence(sci_sequence_t sequence, unsigned int flags,
                                       sci_error_t* error);

/* Waits for earlier stores to land, and judges all accesses since the start.
 * Flags: NO_FLUSH, NO_STORE_BARRIER (no effect). */
sci_sequence_status_t SCICheckSequence(sci_sequence_t sequence, unsigned int flags,
                                       sci_error_t* error);

/* Sends this thread's earlier stores on their way, ahead of its later ones, and is a barrier to
 * the compiler. Neither argument is read. */
void SCIFlush(sci_sequence_t sequence, unsigned int flags);

/* Returns once this thread's earlier stores have landed in the sequence's segment. */
void SCIStoreBarrier(sci_sequence_t sequence, unsigned int flags);

/* Keeps later loads behind earlier ones. Nothing is ever read ahead. */
void SCIFlushReadBuffers(sci_sequence_t sequence);

/* Copies any number of bytes from `memory` to `offset` in the map, and flushes. OUT_OF_RANGE past
 * the end of the map. `sequence` may be NULL.
 *   BLOCK_READ   Copy the other way.
 *   ERROR_CHECK  Return when the bytes have arrived, or give TRANSFER_FAILED. */
void SCIMemCpy(sci_sequence_t sequence, void* memory, sci_map_t map, size_t offset, size_t size,
               unsigned int flags, sci_error_t* error);

/* Copies to a pointer into a map, and flushes. The source comes first. */
void SCIMemWrite(void* source, volatile void* target, size_t size, unsigned int flags,
                 sci_error_t* error);

/* A full fence, which is all that hosts with coherent I/O need. `map` may be NULL.
 * Flags: CACHE_FLUSH, CACHE_INVALIDATE. */
void SCICacheSync(sci_map_t map, void* address, size_t length, unsigned int flags,
                  sci_error_t* error);

/* ---- DMA. It runs on the adapter's engine if there is one, and otherwise on the CPU. */

/* `max_entries` limits only SCIEnqueueDMATransfer().
 * Flags: DMA_USER_MEM, DMA_ADAPTER, DMA_GLOBAL, DMA_SYSDMA (no effect). */
void SCICreateDMAQueue(sci_desc_t sd, sci_dma_queue_t* queue, unsigned int adapter,
                       unsigned int max_entries, unsigned int flags, sci_error_t* error);

/* Lets transfers and their callbacks finish first. */
void SCIRemoveDMAQueue(sci_dma_queue_t queue, unsigned int flags, sci_error_t* error);

/* Starts a copy from local to remote memory, behind any that the queue still holds. Sizes and
 * offsets need no alignment. OUT_OF_RANGE; SEGMENT_NOT_CONNECTED if the owner has left;
 * TRANSFER_FAILED if the link is down, or an earlier failure has not been reported yet.
 *   DMA_READ      Copy the other way.
 *   DMA_WAIT      Return when it has ended.
 *   USE_CALLBACK  Call `callback` once when it has ended.
 *   DMA_ADAPTER, DMA_GLOBAL, DMA_SYSDMA, DMA_USER_MEM, BROADCAST   No effect. */
void SCIStartDmaTransfer(sci_dma_queue_t queue, sci_local_segment_t local,
                         sci_remote_segment_t remote, size_t local_offset, size_t size,
                         size_t remote_offset, sci_cb_dma_t callback, void* callback_arg,
                         unsigned int flags, sci_error_t* error);

/* The same for any number of ranges, in order. The vector may be reused on return. */
void SCIStartDmaTransferVec(sci_dma_queue_t queue, sci_local_segment_t local,
                            sci_remote_segment_t remote, size_t length, dis_dma_vec_t* vector,
                            sci_cb_dma_t callback, void* callback_arg, unsigned int flags,
                            sci_error_t* error);

/* The same for plain memory, which must stay valid until the transfer has ended. */
void SCIStartDmaTransferMem(sci_dma_queue_t queue, void* memory, sci_remote_segment_t remote,
                            size_t size, size_t remote_offset, sci_cb_dma_t callback,
                            void* callback_arg, unsigned int flags, sci_error_t* error);

/* Waits while the queue is POSTED, and returns its state. TIMEOUT, and the transfer goes on;
 * TRANSFER_FAILED along with SCI_DMAQUEUE_ERROR. */
sci_dma_queue_state_t SCIWaitForDMAQueue(sci_dma_queue_t queue, unsigned int timeout,
                                         unsigned int flags, sci_error_t* error);

/* Cheap enough to poll. SCI_DMAQUEUE_ERROR for a bad handle. */
sci_dma_queue_state_t SCIDMAQueueState(sci_dma_queue_t queue);

/* Drops what has not been copied yet, if anything. On return the queue touches no memory. */
void SCIAbortDMAQueue(sci_dma_queue_t queue, unsigned int flags, sci_error_t* error);

/* Channels of every type stand for the adapter's one way of doing DMA, and are never exclusive.
 * OUT_OF_RANGE unless `id` is SCI_DMA_CHANNEL_ID_DONTCARE or below the capabilities' num_channels.
 * Flags: DMA_CHANNEL_SHARED. */
void SCIRequestDMAChannel(sci_desc_t sd, sci_dma_channel_t* channel, unsigned int adapter,
                          sci_dma_type_t type, unsigned int id, unsigned int flags,
                          sci_error_t* error);
void SCIReturnDMAChannel(sci_dma_channel_t channel, sci_error_t* error);

/* Queues and segments need none of these, so they only check their handles. */
void SCIAssignDMAChannel(sci_dma_channel_t channel, sci_dma_queue_t queue, unsigned int flags,
                         sci_error_t* error);
void SCIPrepareLocalSegmentForDMA(sci_dma_channel_t channel, sci_local_segment_t segment,
                                  unsigned int flags, sci_error_t* error);
void SCIUnprepareLocalSegmentForDMA(sci_dma_channel_t channel, sci_local_segment_t segment,
                                    unsigned int flags, sci_error_t* error);
void SCIPrepareRemoteSegmentForDMA(sci_dma_channel_t channel, sci_remote_segment_t segment,
                                   unsigned int flags, sci_error_t* error);
void SCIUnprepareRemoteSegmentForDMA(sci_dma_channel_t channel, sci_remote_segment_t segment,
                                     unsigned int flags, sci_error_t* error);

/* ---- Interrupts. Each trigger ends one wait or makes one callback, even if it came early. */

/* `number` gets a free number. The interrupt can be reached through every adapter.
 *   FIXED_INTNO   Take the number that is there, or give INTNO_USED.
 *   USE_CALLBACK  Hand triggers to `callback`.
 *   COUNTING_INT, SHARED_INT, BROADCAST   No effect.
 *   CONDITIONAL_INTERRUPT   Gives FLAG_NOT_IMPLEMENTED. */
void SCICreateInterrupt(sci_desc_t sd, sci_local_interrupt_t* interrupt, unsigned int adapter,
                        unsigned int* number, sci_cb_interrupt_t callback, void* callback_arg,
                        unsigned int flags, sci_error_t* error);
void SCIRemoveInterrupt(sci_local_interrupt_t interrupt, unsigned int flags, sci_error_t* error);

/* TIMEOUT; CANCELLED if the interrupt is removed meanwhile; ILLEGAL_OPERATION while a callback
 * takes the triggers. */
void SCIWaitForInterrupt(sci_local_interrupt_t interrupt, unsigned int timeout, unsigned int flags,
                         sci_error_t* error);

/* Does not wait, whatever `timeout` is: NO_SUCH_INTNO until the interrupt exists. With the node
 * DIS_BROADCAST_NODEID_GROUP_ALL, it reaches the interrupt of that number on each node that has
 * one. Flags: COUNTING_INT, SHARED_INT (no effect); BROADCAST, which is the same as that node. */
void SCIConnectInterrupt(sci_desc_t sd, sci_remote_interrupt_t* interrupt, unsigned int node,
                         unsigned int adapter, unsigned int number, unsigned int timeout,
                         unsigned int flags, sci_error_t* error);
void SCIDisconnectInterrupt(sci_remote_interrupt_t interrupt, unsigned int flags,
                            sci_error_t* error);

/* Arrives behind this thread's earlier stores. NOT_CONNECTED if the interrupt is gone. */
void SCITriggerInterrupt(sci_remote_interrupt_t interrupt, unsigned int flags, sci_error_t* error);

/* ---- Data interrupts: the same, with numbers of their own and messages of up to 1024 bytes. */

void SCICreateDataInterrupt(sci_desc_t sd, sci_local_data_interrupt_t* interrupt,
                            unsigned int adapter, unsigned int* number,
                            sci_cb_data_interrupt_t callback, void* callback_arg,
                            unsigned int flags, sci_error_t* error);
void SCIRemoveDataInterrupt(sci_local_data_interrupt_t interrupt, unsigned int flags,
                            sci_error_t* error);

/* `length` holds the room at `data`, and gets the message's size. A message that does not fit
 * stays queued, with OVERFLOW. */
void SCIWaitForDataInterrupt(sci_local_data_interrupt_t interrupt, void* data, unsigned int* length,
                             unsigned int timeout, unsigned int flags, sci_error_t* error);

void SCIConnectDataInterrupt(sci_desc_t sd, sci_remote_data_interrupt_t* interrupt,
                             unsigned int node, unsigned int adapter, unsigned int number,
                             unsigned int timeout, unsigned int flags, sci_error_t* error);
void SCIDisconnectDataInterrupt(sci_remote_data_interrupt_t interrupt, unsigned int flags,
                                sci_error_t* error);

/* Never waits: NOSPC if the receiver is too far behind. OUT_OF_RANGE for a longer message. */
void SCITriggerDataInterrupt(sci_remote_data_interrupt_t interrupt, void* data, unsigned int length,
                             unsigned int flags, sci_error_t* error);

/* ---- The forms of API version 1. */

/* Adds a range to an idle or gathering queue; its size comes last. MAX_ENTRIES;
 * SEGMENT_NOT_PREPARED; ILLEGAL_OPERATION while the queue is POSTED.
 * Flags: DMA_READ; DMA_POST, DMA_WAIT and DMA_RESET, which go on to those steps. */
sci_dma_queue_state_t SCIEnqueueDMATransfer(sci_dma_queue_t queue, sci_local_segment_t local,
                                            sci_remote_segment_t remote, size_t local_offset,
                                            size_t remote_offset, size_t size, unsigned int flags,
                                            sci_error_t* error);

/* Starts what has been gathered. Flags: USE_CALLBACK, DMA_WAIT, DMA_RESET. */
void SCIPostDMAQueue(sci_dma_queue_t queue, sci_cb_dma_t callback, void* callback_arg,
                     unsigned int flags, sci_error_t* error);

/* Makes the queue idle. ILLEGAL_OPERATION while it is POSTED. */
void SCIResetDMAQueue(sci_dma_queue_t queue, unsigned int flags, sci_error_t* error);

/* SCIMemCpy() with no sequence. */
void SCIMemCopy(void* memory, sci_map_t map, size_t offset, size_t size, unsigned int flags,
                sci_error_t* error);

/* Copies between two maps. Flags: ERROR_CHECK. */
void SCITransferBlock(sci_map_t source, size_t source_offset, sci_map_t target,
                      size_t target_offset, size_t size, unsigned int flags, sci_error_t* error);

/* ---- Physical memory and SmartIO. These give NOT_SUPPORTED, and return 0 if anything. */

void SCIAttachPhysicalMemory(sci_ioaddr_t io_address, void* address, unsigned int bus, size_t size,
                             sci_local_segment_t segment, unsigned int flags, sci_error_t* error);
sci_ioaddr_t SCIGetMapPhysAddr(sci_map_t map);

/* `ids` is untyped because programs disagree on the width of an id. */
size_t SCIGetDeviceList(sci_desc_t sd, void* ids, size_t max_ids,
                        const sci_smartio_device_info_t* filter, unsigned int flags,
                        sci_error_t* error);
void SCIBorrowDevice(sci_desc_t sd, sci_smartio_device_t* device, sci_ioaddr_t fdid,
                     unsigned int flags, sci_error_t* error);
void SCIReturnDevice(sci_smartio_device_t device, unsigned int flags, sci_error_t* error);
sci_ioaddr_t SCIGetFabricDeviceId(sci_smartio_device_t device);
void SCICreateDeviceSegment(sci_smartio_device_t device, unsigned int id, size_t size,
                            unsigned int memory_type, unsigned int access_hints, unsigned int flags,
                            sci_error_t* error);
void SCIConnectDeviceSegment(sci_smartio_device_t device, sci_remote_segment_t* segment,
                             unsigned int id, unsigned int memory_type,
                             sci_cb_remote_segment_t callback, void* callback_arg,
                             unsigned int flags, sci_error_t* error);
void SCIMapLocalSegmentForDevice(sci_local_segment_t segment, unsigned int adapter,
                                 sci_smartio_device_t device, sci_ioaddr_t* io_address,
                                 size_t offset, size_t size, unsigned int flags,
                                 sci_error_t* error);
void SCIUnmapLocalSegmentForDevice(sci_local_segment_t segment, unsigned int adapter,
                                   sci_smartio_device_t device, unsigned int flags,
                                   sci_error_t* error);
void SCIMapRemoteSegmentForDevice(sci_remote_segment_t segment, sci_smartio_device_t device,
                                  sci_ioaddr_t* io_address, size_t offset, size_t size,
                                  unsigned int flags, sci_error_t* error);
void SCIUnmapRemoteSegmentForDevice(sci_remote_segment_t segment, sci_smartio_device_t device,
                                    unsigned int flags, sci_error_t* error);
void SCIRegisterPCIeRequester(sci_desc_t sd, unsigned int adapter, unsigned int bus,
                              unsigned int devfn, unsigned int flags, sci_error_t* error);
void SCIUnregisterPCIeRequester(sci_desc_t sd, unsigned int adapter, unsigned int bus,
                                unsigned int devfn, unsigned int flags, sci_error_t* error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* NOLINTEND(readability-identifier-naming,modernize-*) */

#endif
