/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What two drivers say to each other. link.c describes the handshake. */
#ifndef PORPOISE_WIRE_H
#define PORPOISE_WIRE_H

#include <linux/bits.h>
#include <linux/sizes.h>

#include "uapi/porpoise_ntb.h"

#define PP_WIRE_VERSION		1

/*
 * ---- A greeting is four words, in scratchpads or message registers:
 *
 *            word 0                          word 1    word 2          word 3
 *   hello    head; oldest version spoken     nonce     the peer's      CRC
 *   off      head; enum pp_off_reason        nonce     zero            CRC
 *   window   head; the mailbox's place       address, size, index      CRC, seeded with both nonces
 *
 * A hello is the same in every version.
 */
#define PP_GREETING_WORDS	4
#define PP_GREETING_MAGIC	0xd5

#define PP_HEAD_MAGIC		GENMASK(31, 24)
#define PP_HEAD_VERSION		GENMASK(23, 18)
#define PP_HEAD_KIND		GENMASK(17, 16)
#define PP_HEAD_ARGUMENT	GENMASK(15, 0)

#define PP_WINDOW_ADDRESS	GENMASK_ULL(63, 12)
#define PP_WINDOW_ORDER		GENMASK_ULL(11, 6)
#define PP_WINDOW_INDEX		GENMASK_ULL(5, 0)
#define PP_MAILBOX_UNIT		SZ_64K

enum pp_greeting_kind {
	PP_GREETING_NONE,
	PP_GREETING_HELLO,
	PP_GREETING_OFF,
	PP_GREETING_WINDOW,
};

enum pp_off_reason {
	PP_OFF_NONE,
	PP_OFF_DISABLED,
	PP_OFF_REFUSED,
	PP_OFF_GONE,	/* The sender forgets all its connections. */
};

/* ---- A mailbox lies in its reader's pool, behind the page with the canary. */

#define PP_BELL_SLOTS		1024
#define PP_MESSAGE_SLOTS	64

#define PP_BELL_SEQUENCE	GENMASK_ULL(63, 40)
#define PP_BELL_NAME		GENMASK_ULL(39, 1)
#define PP_BELL_NUMBER		BIT_ULL(0)

/* Each end has its own name for a connection: even at the caller, and one more at the callee. */
#define PP_NAME_MASK		GENMASK_ULL(38, 0)

struct pp_join {
	__le64 session;		/* Zero if the sender has none to resume. */
	__le32 node;
	__le32 page_size;
	__le32 reserved;
	__le32 check;
};

enum pp_message_kind {
	PP_MESSAGE_SYNC,	/* The name is the sender's nonce. Older mail has all been sent. */
	PP_MESSAGE_NODE,	/* The name is the sender's node id. */
	PP_MESSAGE_CALL,	/* With a pp_offer. */
	PP_MESSAGE_ANSWER,	/* With a pp_offer. */
	PP_MESSAGE_NOTICE,
	PP_MESSAGE_CLOSE,
	PP_MESSAGE_REVOKE,
	PP_MESSAGE_RELEASE,	/* The sender will never again reach what it was granted. */
};

#define PP_RING_ON_ACK		BIT(0)

struct pp_offer {
	__le64 offset;		/* In the sender's pool; or the name of the connection shown. */
	__le64 size;
	__le32 access;
	__le32 shows;
};

struct pp_message {
	__le64 sequence;	/* From 1. It is written last. */
	__le32 check;		/* Of the sequence and what follows, seeded with both nonces. */
	__le16 length;
	u8 kind;
	u8 flags;
	__le64 name;
	union {
		struct pp_offer offer;
		u8 body[PORPOISE_MAX_NOTICE + 8];
	};
};

struct pp_mailbox {
	struct pp_join join;
	u8 to_next_line[40];
	__le64 acknowledged;
	__le64 beat;		/* From manager to manager. */
	u8 to_bells[48];
	__le64 bells[PP_BELL_SLOTS];
	struct pp_message messages[PP_MESSAGE_SLOTS];
	u8 engine_source[64];	/* For trying a DMA engine. */
	u8 engine_target[64];
};

static_assert(sizeof(struct pp_message) == 512 && sizeof(struct pp_mailbox) == 41216);

#endif
