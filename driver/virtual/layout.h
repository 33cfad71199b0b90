/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * BAR 2 of the virtual NTB. tests/guests/rig/layout.py mirrors this file for the host.
 *
 * The BAR starts with the control area, which the host and all ports share. Outbound window i
 * starts at (i + 1) * window_size; the host decides, for each guest, what lies behind it.
 */
#ifndef IVNTB_LAYOUT_H
#define IVNTB_LAYOUT_H

#include <linux/bits.h>
#include <linux/types.h>

#define IVNTB_MAGIC		0x42544e56	/* "VNTB" */
#define IVNTB_VERSION		1

#define IVNTB_MAX_PORTS		4
#define IVNTB_MAX_DOORBELLS	32
#define IVNTB_MAX_SCRATCHPADS	128
#define IVNTB_MESSAGES		4

/* A port's ivshmem id is its number. The host listens on vector 0 of the id after the last. */
#define IVNTB_HOST_ID		IVNTB_MAX_PORTS

enum ivntb_vector {
	IVNTB_VECTOR_HOST,	/* a command is done, or there is a link report */
	IVNTB_VECTOR_DOORBELL,
	IVNTB_VECTOR_MESSAGE,
	IVNTB_VECTORS
};

enum ivntb_opcode {
	IVNTB_RESET = 1,	/* disable the link, and drop the translations that this port set */
	IVNTB_ENABLE_LINK,
	IVNTB_DISABLE_LINK,
	IVNTB_TRANSLATE,
};

/* The operands are for IVNTB_TRANSLATE, where a size of 0 clears the translation. */
struct ivntb_command {
	u32 opcode;
	u32 window_port;	/* whose outbound window */
	u32 window;
	u32 target_port;	/* whose memory */
	u64 address;
	u64 size;
};

/* A link report has a bit for each port whose link is up, and a serial number above those. */
#define IVNTB_REPORT_PORTS	GENMASK(7, 0)

/*
 * A message register is one word, so that senders can race for it. It is full while the lowest bit
 * of its serial number differs from its bit in messages_taken, so that one store can empty several.
 */
#define IVNTB_MESSAGE_DATA	GENMASK_ULL(31, 0)
#define IVNTB_MESSAGE_SENDER	GENMASK_ULL(39, 32)
#define IVNTB_MESSAGE_SERIAL	GENMASK_ULL(63, 40)

struct ivntb_port {
	/* Written by the host. */
	u32 reachable;		/* the ports that writes reach now; ahead of link_report */
	u32 link_report;	/* the next one waits until link_seen equals this one */
	u32 commands_done;

	/* Written by the port's driver, which rings the host for all but messages_taken. */
	u32 link_seen;
	u32 commands_sent;
	u32 messages_taken;
	struct ivntb_command command;

	/* Written by the port's driver and by its peers. */
	u64 messages[IVNTB_MESSAGES];
	u8 doorbells[IVNTB_MAX_DOORBELLS];	/* a byte each, to need no atomic operations */
	u32 scratchpads[IVNTB_MAX_SCRATCHPADS];
};

struct ivntb_control {
	u32 magic;
	u32 version;
	u32 port_count;
	u32 window_count;
	u64 window_size;
	struct ivntb_port ports[IVNTB_MAX_PORTS];
};

#endif
