/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What user space sees of porpoise_ntb. There are five kinds of descriptor:
 *
 *   device   /dev/porpoise. The node manager claims it, and makes all the others.
 *   block    Zeroed memory from the node's pool. Map it; the mapping is cached.
 *   line     One end of a connection: notices, doorbells and the far end's death.
 *   view     What the far end of a line granted. Map it; the mapping is write-combined.
 *   monitor  The state of all links and lines, to be read without a system call.
 *
 * Holding a descriptor is the permission to use it. An ioctl that makes one returns it, with
 * close-on-exec set. Reserved fields must be zero.
 */
#ifndef _UAPI_PORPOISE_NTB_H
#define _UAPI_PORPOISE_NTB_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define PORPOISE_ABI_VERSION	1

#define PORPOISE_MAX_ADAPTERS	8
#define PORPOISE_MAX_PEERS	8
#define PORPOISE_MAX_LINES	262144
#define PORPOISE_MAX_NOTICE	480
#define PORPOISE_MAX_COPY	(4 << 20)
#define PORPOISE_NAME_SIZE	32
#define PORPOISE_TEXT_SIZE	256

/* A link's number is adapter * PORPOISE_MAX_PEERS + peer. The last joins the node to itself. */
#define PORPOISE_LOOPBACK	(PORPOISE_MAX_ADAPTERS * PORPOISE_MAX_PEERS)
#define PORPOISE_LINKS		(PORPOISE_LOOPBACK + 1)

/* Touching one byte of a mapping fills in the whole aligned span of addresses around it. */
#define PORPOISE_FAULT_SPAN	(2 << 20)

#define PORPOISE_ACCESS_NONE		0
#define PORPOISE_ACCESS_READ		1
#define PORPOISE_ACCESS_READ_WRITE	2

/* ---- The device. Anybody who can open it may use the two GET calls. */

struct porpoise_claim {
	__u32 version;	/* On EPROTO, the driver's comes back. */
	__u32 node;	/* For the peers to know this host by. Not zero. */
};

struct porpoise_pool_info {
	__u64 size;
	__u64 used;
	__u64 largest_free;
	char advice[PORPOISE_TEXT_SIZE];	/* Why it is smaller than was asked, if it is. */
};

#define PORPOISE_LINK_DOWN		0
#define PORPOISE_LINK_DISABLED		1
#define PORPOISE_LINK_CONNECTING	2
#define PORPOISE_LINK_REFUSED		3
#define PORPOISE_LINK_UP		4

struct porpoise_link_info {
	__u32 state;
	__u32 peer_node;	/* Zero until the peer has said. Kept while the link is down. */
	__u32 peer_disabled;
	__u32 downs;
	__u32 bad_messages;
	__u32 reserved;
	__u64 beat;		/* The last word that the peer's manager gave to PORPOISE_BEAT. */
	char problem[PORPOISE_TEXT_SIZE];
};

/* A device keeps its number for as long as the module is loaded, even while it is unbound. */
struct porpoise_adapter_info {
	__u32 adapter;	/* In. ENODEV if no device has had this number. */
	__u32 peers;	/* Zero while the device is unbound. */
	char name[PORPOISE_NAME_SIZE];		/* The PCI address. */
	char dma_engine[PORPOISE_NAME_SIZE];	/* Empty if there is none. */
	struct porpoise_link_info links[PORPOISE_MAX_PEERS];
};

/* It returns once the peers have followed, or have had two seconds to. */
struct porpoise_set_link {
	__u32 adapter;
	__u32 enabled;
};

/*
 * Posts a word to each peer of an adapter, and reads its canary. A link that has failed without an
 * event from its chip goes down then.
 */
struct porpoise_beat {
	__u32 adapter;
	__u32 reserved;
	__u64 word;
};

struct porpoise_allocate {
	__u64 size;
	__u32 uid;	/* Only kept, so that a later manager knows whom to charge. */
	__u32 reserved;
};

/* DESCRIBE_BLOCK takes fd. NEXT_BLOCK takes id, and gives the next higher block or ENOENT. */
struct porpoise_block_info {
	__u64 id;	/* Never zero, and never reused. */
	__u64 size;
	__u32 uid;
	__s32 fd;
};

#define PORPOISE_EVENT_LINKS	1	/* Some link has changed. */
#define PORPOISE_EVENT_FREED	2	/* Nobody, on any node, can reach the block any more. */

/* The device is readable while there is one. */
struct porpoise_event {
	__u32 kind;
	__u32 reserved;
	__u64 block;
};

/*
 * Lets the far end map the pages of a block that hold size bytes from offset, which starts a page.
 * A grant lasts until the far end lets go or the line revokes it, even if the line closes first.
 * In a dial, fd may instead be a view over the same link. That grants nothing, but lets the far
 * manager take the block behind it.
 */
struct porpoise_grant {
	__u64 offset;
	__u64 size;
	__s32 fd;
	__u32 access;	/* With PORPOISE_ACCESS_NONE the rest is ignored. */
};

struct porpoise_dial {
	__u32 link;
	__u32 reserved;
	struct porpoise_grant grant;
};

struct porpoise_pick_up {
	__u32 link;
	__u32 reserved;
	__u64 call;	/* From the caller's porpoise_line_info. */
};

struct porpoise_answer {
	__s32 line;
	__u32 reserved;
	struct porpoise_grant grant;
};

#define PORPOISE_IOC	0xb9

#define PORPOISE_CLAIM		_IOWR(PORPOISE_IOC, 0x00, struct porpoise_claim)
#define PORPOISE_GET_POOL	_IOR(PORPOISE_IOC, 0x01, struct porpoise_pool_info)
#define PORPOISE_GET_ADAPTER	_IOWR(PORPOISE_IOC, 0x02, struct porpoise_adapter_info)
#define PORPOISE_SET_LINK	_IOW(PORPOISE_IOC, 0x03, struct porpoise_set_link)
#define PORPOISE_ALLOCATE	_IOW(PORPOISE_IOC, 0x04, struct porpoise_allocate)
#define PORPOISE_DESCRIBE_BLOCK	_IOWR(PORPOISE_IOC, 0x05, struct porpoise_block_info)
#define PORPOISE_NEXT_BLOCK	_IOWR(PORPOISE_IOC, 0x06, struct porpoise_block_info)
#define PORPOISE_NEXT_EVENT	_IOR(PORPOISE_IOC, 0x07, struct porpoise_event)
#define PORPOISE_OPEN_MONITOR	_IO(PORPOISE_IOC, 0x08)
#define PORPOISE_DIAL		_IOW(PORPOISE_IOC, 0x09, struct porpoise_dial)
#define PORPOISE_PICK_UP	_IOW(PORPOISE_IOC, 0x0a, struct porpoise_pick_up)
#define PORPOISE_ANSWER		_IOW(PORPOISE_IOC, 0x0b, struct porpoise_answer)
/* These take a line. The first waits, for at most a second, until its answer has arrived. */
#define PORPOISE_COMPLETE	_IOW(PORPOISE_IOC, 0x0c, __s32)
#define PORPOISE_TAKE_SHOWN	_IOW(PORPOISE_IOC, 0x0d, __s32)
#define PORPOISE_BEAT		_IOW(PORPOISE_IOC, 0x0e, struct porpoise_beat)

/*
 * ---- A line. write() sends a notice and read() takes one: reliably, in order, and across link
 * failures. read() returns 0 once the far end has gone, and never blocks. After OPEN_VIEW, a line
 * also turns readable when its link has changed since the last read(), which may give EAGAIN.
 */

struct porpoise_line_info {
	__u64 call;
	__u64 far_size;
	__u32 far_access;
	__u32 link;
	__u32 number;		/* Its place in porpoise_status. */
	__u32 dma_engine;	/* Whether PORPOISE_COPY can work. */
};

#define PORPOISE_BELLS	2

/* The eventfds that the far end rings, or -1. They may also ring for no reason. */
struct porpoise_bells {
	__s32 fds[PORPOISE_BELLS];
};

#define PORPOISE_GET_LINE	_IOR(PORPOISE_IOC, 0x20, struct porpoise_line_info)
/* Works once. The far end's memory stays taken until the view's last mapping is gone. */
#define PORPOISE_OPEN_VIEW	_IO(PORPOISE_IOC, 0x21)
#define PORPOISE_ATTACH		_IOW(PORPOISE_IOC, 0x22, struct porpoise_bells)
#define PORPOISE_REVOKE		_IO(PORPOISE_IOC, 0x23)

/*
 * ---- A view. While its link is down, and for good once it is revoked or lost, each of its pages
 * is one private dummy page that starts as all ones.
 */

#define PORPOISE_COPY_PUSH	0
#define PORPOISE_COPY_PULL	1

/* Returns when the engine is done. EOPNOTSUPP means that the CPU must make this copy. */
struct porpoise_copy {
	__u64 address;
	__u64 offset;
	__u32 size;
	__u32 direction;
};

/* The argument is the bell's number. */
#define PORPOISE_RING		_IO(PORPOISE_IOC, 0x30)
#define PORPOISE_COPY		_IOW(PORPOISE_IOC, 0x31, struct porpoise_copy)

/*
 * ---- A monitor maps a porpoise_status and then, from the next page on, one page for each link
 * but the loopback. That page lies on the peer, and its first word is PORPOISE_CANARY while stores
 * get through. Reading it flushes posted writes, and shows a failure that no kernel has seen yet.
 */

/*
 * On a monitor: rings bell 0 of the view that the caller has mapped at the argument's address.
 * So a program needs no descriptor for each connection.
 */
#define PORPOISE_RING_AT	_IO(PORPOISE_IOC, 0x40)

#define PORPOISE_CANARY		0x50524f50

#define PORPOISE_LINE_LIVE	0
#define PORPOISE_LINE_REVOKED	1
#define PORPOISE_LINE_LOST	2	/* The peer has restarted, or a device has gone. */

/* Each entry changes before any mapping turns into the dummy page. */
struct porpoise_status {
	__u32 link_changes[1024];	/* Odd while the link is down. */
	__u8 lines[PORPOISE_MAX_LINES];
};

#endif
