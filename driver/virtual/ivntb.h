/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef IVNTB_H
#define IVNTB_H

#include <linux/interrupt.h>
#include <linux/io.h>
#include <linux/mutex.h>
#include <linux/ntb.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#include "layout.h"

#define IVNTB_REGISTER_BAR	0
#define IVNTB_MEMORY_BAR	2

/* ivshmem's own registers. */
#define IVSHMEM_OWN_ID		8
#define IVSHMEM_DOORBELL	12

enum ivntb_address_rule {
	IVNTB_ALIGN_TO_PAGE,
	IVNTB_ALIGN_TO_WINDOW,
	IVNTB_ALIGN_TO_SIZE,	/* enforced, though only page alignment is reported */
};

/* What a family of real chips offers and demands. */
struct ivntb_chip {
	const char *name;
	enum ivntb_address_rule address_rule;
	unsigned int size_align;
	unsigned int doorbells;
	unsigned int scratchpads;
	unsigned int port_stride;	/* if set, the chip has port operations even for two */
	bool is_switch;			/* without port operations, both sides are port 0 */
	bool outbound_translation;
	bool messages;
	bool doorbells_echo;
};

struct ivntb {
	struct ntb_dev ntb;
	struct ntb_dev_ops ops;
	const struct ivntb_chip *chip;
	void __iomem *ivshmem;
	struct ivntb_control __iomem *control;
	struct ivntb_port __iomem *own;
	int port;
	int peer_count;
	int window_count;
	resource_size_t window_size;

	struct mutex command_lock;	/* one command at a time */
	wait_queue_head_t command_done;
	u64 link_mask;			/* by peer index, as of the last link event */

	/*
	 * Guards the masks and failed_messages. Writes to a peer hold it too, so that one that
	 * began before a link went down cannot land after the link is back.
	 */
	spinlock_t lock;
	u64 doorbell_mask;
	u64 message_mask;
	u64 failed_messages;
};

static inline struct ivntb *to_ivntb(struct ntb_dev *ntb)
{
	return container_of(ntb, struct ivntb, ntb);
}

static inline bool ivntb_has_peer(const struct ivntb *dev, int pidx)
{
	return pidx >= 0 && pidx < dev->peer_count;
}

static inline int ivntb_port_of(const struct ivntb *dev, int pidx)
{
	return pidx < dev->port ? pidx : pidx + 1;
}

static inline int ivntb_pidx_of(const struct ivntb *dev, int port)
{
	return port < dev->port ? port : port - 1;
}

static inline void ivntb_interrupt(struct ivntb *dev, int id, enum ivntb_vector vector)
{
	/* writel() follows earlier stores; pairs with the readl() in that vector's handler. */
	writel(id << 16 | vector, dev->ivshmem + IVSHMEM_DOORBELL);
}

/* link.c */
int ivntb_run_command(struct ivntb *dev, const struct ivntb_command *command);
int ivntb_reset(struct ivntb *dev);
bool ivntb_link_is_coming_up(struct ivntb *dev);
irqreturn_t ivntb_host_irq(int irq, void *data);
void ivntb_init_link(struct ivntb *dev);

/* registers.c */
irqreturn_t ivntb_doorbell_irq(int irq, void *data);
irqreturn_t ivntb_message_irq(int irq, void *data);
void ivntb_init_registers(struct ivntb *dev);

/* windows.c */
void ivntb_init_windows(struct ivntb *dev);

#endif
