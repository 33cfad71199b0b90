/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The driver's objects, and what each file offers the others.
 *
 * Locks, outermost first:
 *   dma_lock        One copy at a time on an adapter's engine.
 *   pp_lock()       All control state. Nobody touches user memory under it.
 *   link->access    Held for reading while the peer's memory is being written or mapped.
 *   link->bell_lock Doorbells and the link's published state. Interrupts take it.
 * Functions are called under pp_lock() unless they say otherwise.
 */
#ifndef PORPOISE_H
#define PORPOISE_H

#include <linux/dma-direction.h>
#include <linux/dmaengine.h>
#include <linux/fs.h>
#include <linux/kref.h>
#include <linux/ntb.h>
#include <linux/rwsem.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "wire.h"

/* The node's exportable memory. Once there, it stays until the module goes. */
struct pp_pool {
	phys_addr_t start;
	size_t size;		/* A power of two. */
	void *memory;
	bool reserved;		/* Set aside at boot, so it has no struct pages. */
	bool abandoned;		/* A peer may still write to it, so it is never given back. */
	char advice[PORPOISE_TEXT_SIZE];
};

struct pp_block {
	struct kref references;
	struct list_head freed;
	u64 id;
	size_t offset;
	size_t size;		/* Whole pages. */
	size_t asked;
	u32 uid;
};

/* A greeting, decoded. */
struct pp_greeting {
	enum pp_greeting_kind kind;
	unsigned int version;
	unsigned int oldest_version;
	enum pp_off_reason reason;
	u32 nonce;
	u32 echo;
	struct pp_exposure {
		u64 address;
		u64 size;
		u64 mailbox;
		unsigned int index;
	} exposure;
};

enum pp_stage {
	PP_IDLE,
	PP_REFUSING,
	PP_LEAVING,
	PP_GREETING,
	PP_EXPOSED,
	PP_JOINING,
	PP_UP,
};

enum pp_counter {
	PP_LINK_UPS,
	PP_LINK_DOWNS,
	PP_SILENT_FAILURES,
	PP_SESSIONS_LOST,
	PP_BAD_GREETINGS,
	PP_BAD_MESSAGES,
	PP_MESSAGES_SENT,
	PP_MESSAGES_RECEIVED,
	PP_BELLS_SENT,
	PP_BELLS_RECEIVED,
	PP_BELL_OVERRUNS,
	PP_REVOCATIONS,
	PP_DUMMY_FAULTS,
	PP_DMA_BYTES,
	PP_DMA_ERRORS,
	PP_COUNTERS,
};

/* One peer of one adapter. Links are never freed, so anything may point at one. */
struct pp_link {
	struct pp_adapter *adapter;	/* NULL for the loopback. */
	unsigned int number;
	int peer;
	struct device *device;
	atomic64_t counters[PP_COUNTERS];

	/* The handshake. A round lasts until the link fails, and a session until a side forgets. */
	enum pp_stage stage;
	u32 nonce;
	u32 peer_nonce;
	u64 session;
	u32 peer_node;
	enum pp_off_reason peer_off;
	bool refused;
	bool peer_may_write;		/* It has our offer, and is not known to have stopped. */
	unsigned long deadline;		/* Of the stages that have one. */
	char problem[PORPOISE_TEXT_SIZE];

	u32 said[PP_GREETING_WORDS];
	u32 heard[PP_GREETING_WORDS];
	u32 last_nonsense;
	unsigned long unsaid;		/* Bit n: word n has yet to be sent. */

	/* The windows. */
	struct pp_block *inbox_block;
	struct pp_mailbox *inbox;
	int inbound;			/* The translated window's index, or -1. */
	int outbound;
	phys_addr_t far_start;
	size_t far_size;
	void __iomem *far_memory;
	size_t far_canary;		/* Its offset. */
	struct pp_mailbox __iomem *outbox;

	struct rw_semaphore access;
	bool live;			/* Under access: the peer's memory may be reached. */
	bool copying;			/* The engine may be reaching it, live or not. */
	bool engine_proven;		/* Under dma_lock. */

	/* Mail. */
	struct list_head letters;	/* Those not yet acknowledged, oldest first. */
	u64 queued;
	u64 sent;
	u64 acknowledged;
	u64 received;
	u64 sync;			/* The letter that was sent on going up. */

	struct xarray ends;		/* By name. Readers may hold bell_lock instead. */
	u64 next_name;
	u64 newest_call;
	bool has_had_call;

	spinlock_t bell_lock;		/* Guards what follows, and the ends' bells. */
	bool broken;			/* Stores may have been lost in this round. */
	bool overrun;
	u32 next_bell_out;
	u32 next_bell_in;
};

struct pp_adapter {
	struct ntb_dev *ntb;		/* NULL while unbound. */
	char name[PORPOISE_NAME_SIZE];
	int peers;
	bool enabled;
	bool departing;
	bool has_scratchpads;
	dma_addr_t pool_address;
	u64 own_bell;			/* Doorbell bits. */
	u64 own_call;
	u64 carrier;			/* As of the last link event. */
	struct delayed_work work;
	unsigned long pause;		/* Until greetings are repeated. */
	unsigned long repeat_at;
	struct mutex dma_lock;		/* One copy at a time, since a timeout ends them all. */
	struct dma_chan *dma;
	bool dma_is_blocked;		/* Its writes do not cross the bridge. */
	struct pp_link links[PORPOISE_MAX_PEERS];
};

/* This node's end of a connection. Its link, its line and its view each hold a reference. */
struct pp_end {
	struct kref references;
	struct pp_link *link;
	u64 name;
	u32 number;

	bool listed;			/* In link->ends. */
	bool parked;			/* A call that nobody has picked up. */
	bool offered;			/* Our call or answer has been sent. */
	bool far_offered;
	bool closed;
	bool far_closed;
	bool released;
	bool far_released;
	bool revoked;
	bool view_taken;
	bool copying;

	struct pp_block *granted;
	u32 granted_access;
	struct pp_block *shown;
	u32 shown_access;

	u64 far_offset;
	u64 far_size;
	u32 far_access;
	struct address_space *mapping;	/* The view's, from its first fault to its release. */
	struct page *dummy;

	struct list_head notices;
	unsigned int unread;
	unsigned int backlog;
	u32 link_changes_read;
	wait_queue_head_t readers;
	struct eventfd_ctx *bells[PORPOISE_BELLS];
};

struct pp_notice {
	struct list_head list;
	size_t length;
	u8 body[];
};

extern struct pp_pool pp_pool;
extern struct pp_adapter pp_adapters[PORPOISE_MAX_ADAPTERS];
extern struct pp_link pp_loopback;
extern struct porpoise_status *pp_status;
extern u32 pp_node;
extern unsigned int pp_end_count;

static inline void pp_count(struct pp_link *link, enum pp_counter counter)
{
	atomic64_inc(&link->counters[counter]);
}

/* These two need no lock. */
static inline u32 pp_link_changes(const struct pp_link *link)
{
	return READ_ONCE(pp_status->link_changes[link->number]);
}

static inline bool pp_end_is_live(const struct pp_end *end)
{
	return READ_ONCE(pp_status->lines[end->number]) == PORPOISE_LINE_LIVE;
}

/* main.c */
void pp_lock(void);
void pp_unlock(void);
void pp_note_progress(void);
bool pp_await(bool (*done)(void *), void *argument, unsigned long timeout);

/* pool.c */
int pp_pool_create(struct device *adapter, size_t window);
void pp_pool_destroy(void);
dma_addr_t pp_pool_map(struct device *device, size_t offset, size_t size,
		       enum dma_data_direction direction);
void pp_pool_unmap(struct device *device, dma_addr_t address, size_t size,
		   enum dma_data_direction direction);

/* block.c, which has a lock of its own and needs no other */
int pp_blocks_start(void);
void pp_blocks_stop(void);
size_t pp_blocks_limit(void);
bool pp_blocks_confine(size_t limit);
void pp_blocks_measure(struct porpoise_pool_info *info);
struct pp_block *pp_block_carve(size_t size, size_t alignment);
int pp_block_allocate(size_t size, u32 uid);
int pp_block_open(struct pp_block *block, int mode);
struct pp_block *pp_block_of(struct file *file);
struct pp_block *pp_block_get(struct pp_block *block);
void pp_block_put(struct pp_block *block);
int pp_block_next(struct porpoise_block_info *info);
void pp_blocks_report_freed(bool wanted);
bool pp_blocks_have_freed(void);
u64 pp_blocks_take_freed(void);

/* adapter.c. The first two are called without the lock. */
int pp_adapters_start(void);
void pp_adapters_stop(void);
void pp_adapter_work_soon(struct pp_adapter *adapter);
int pp_adapter_enable(struct pp_adapter *adapter, bool enabled);
void pp_adapter_ring(struct pp_link *link, bool for_work);

/* link.c */
void pp_link_init(struct pp_link *link, struct pp_adapter *adapter, unsigned int number);
struct pp_link *pp_link_find(unsigned int number);
void pp_link_poll(struct pp_link *link, bool carrier);
void pp_link_read_mail(struct pp_link *link);
void pp_link_on_sync(struct pp_link *link, u64 nonce);
void pp_link_break(struct pp_link *link);
void pp_link_beat(struct pp_link *link, u64 word);
void pp_link_leave(struct pp_link *link, enum pp_off_reason reason);
void pp_link_forget(struct pp_link *link);
u32 pp_link_state(const struct pp_link *link);
__printf(3, 4) int pp_link_blame(struct pp_link *link, int error, const char *format, ...);

/* greeting.c */
int pp_greeting_prepare(struct pp_adapter *adapter);
u32 pp_round_seed(u32 sender_nonce, u32 receiver_nonce);
void pp_greeting_say(struct pp_link *link, const struct pp_greeting *greeting);
void pp_greeting_send(struct pp_link *link, bool again);
void pp_greeting_collect(struct pp_adapter *adapter);
int pp_greeting_hear(struct pp_link *link, struct pp_greeting *greeting);

/* window.c */
size_t pp_window_largest(struct ntb_dev *ntb);
int pp_window_prepare(struct pp_link *link);
void pp_window_discard(struct pp_link *link);
int pp_window_expose(struct pp_link *link, struct pp_exposure *exposure);
int pp_window_reach(struct pp_link *link, const struct pp_exposure *exposure);
void pp_window_close(struct pp_link *link);
void pp_window_set_canary(struct pp_link *link, u32 value);

/* mail.c */
void pp_mail_send(struct pp_link *link, enum pp_message_kind kind, u64 name, const void *body,
		  size_t length);
bool pp_mail_is_backed_up(const struct pp_link *link);
int pp_mail_exchange(struct pp_link *link);
void pp_mail_resume(struct pp_link *link);
void pp_mail_discard(struct pp_link *link);
void pp_mail_loop_back(void);

/* bell.c. The first two need no lock. */
void pp_bell_ring(struct pp_end *end, unsigned int bell);
bool pp_bells_receive(struct pp_link *link);
void pp_bells_ring_all(struct pp_link *link);
void pp_bells_swap(struct pp_end *end, struct eventfd_ctx **bells);

/* connection.c */
struct pp_end *pp_end_dial(struct pp_link *link);
struct pp_end *pp_end_find_call(struct pp_link *link, u64 call, bool *may_come);
int pp_end_offer(struct pp_end *end, const struct porpoise_grant *grant);
void pp_end_close(struct pp_end *end);
void pp_end_release(struct pp_end *end);
void pp_end_put(struct pp_end *end);
int pp_ends_receive(struct pp_link *link, const struct pp_message *message);
void pp_ends_follow_link(struct pp_link *link);
void pp_ends_wake(struct pp_link *link);
void pp_ends_cut_off(struct pp_link *link);
void pp_ends_lose(struct pp_link *link);

/* line.c */
int pp_line_open(struct pp_end *end);
struct pp_end *pp_line_of(struct file *file);

/* view.c */
int pp_view_open(struct pp_end *end);
struct pp_end *pp_view_of(struct file *file);
void pp_view_unmap(struct pp_end *end);
long pp_view_ring_at(unsigned long address);	/* Needs no lock. */

/* dma.c. The last three are called without the lock. */
void pp_dma_acquire(struct pp_adapter *adapter);
const char *pp_dma_engine(const struct pp_adapter *adapter);
void pp_dma_release(struct pp_adapter *adapter);
void pp_dma_try_engine(struct pp_adapter *adapter);
int pp_dma_copy(struct pp_end *end, const struct porpoise_copy *copy);

/* monitor.c. The first two are called without the lock. */
int pp_monitor_start(void);
void pp_monitor_stop(void);
int pp_monitor_open(void);
void pp_monitor_unmap(struct pp_link *link);

/* control.c. The first two are called without the lock, and the last with any. */
int pp_control_start(void);
void pp_control_stop(void);
void pp_control_note_links(void);
void pp_control_wake(void);

/* sysfs.c, all without the lock */
extern const struct attribute_group *pp_pool_groups[];
int pp_sysfs_start(void);
void pp_sysfs_stop(void);
void pp_sysfs_add(struct pp_adapter *adapter);
void pp_sysfs_remove(struct pp_adapter *adapter);

#endif
