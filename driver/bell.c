// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Any number of programs' bells on one doorbell bit. The sender notes the connection in a ring in
 * the receiver's pool, whose interrupt handler signals that connection's eventfd. A bell is only a
 * hint, so the ring needs no flow control: if some may have been lost, all of them ring.
 */
#include <linux/bitfield.h>
#include <linux/io.h>

#include "compat.h"
#include "porpoise.h"

#define SEQUENCE_MASK	((u32)FIELD_MAX(PP_BELL_SEQUENCE))

/* Under bell_lock, which keeps the end from going. */
static void signal_named(struct pp_link *link, u64 far_name, unsigned int bell)
{
	struct pp_end *end = xa_load(&link->ends, far_name ^ 1);

	pp_count(link, PP_BELLS_RECEIVED);
	if (end && end->bells[bell])
		pp_signal(end->bells[bell]);
}

static void post(struct pp_end *end, unsigned int bell)
{
	struct pp_link *link = end->link;
	u32 sequence = link->next_bell_out++;

	writeq(FIELD_PREP(PP_BELL_SEQUENCE, sequence & SEQUENCE_MASK) |
	       FIELD_PREP(PP_BELL_NAME, end->name) | bell,
	       &link->outbox->bells[sequence % PP_BELL_SLOTS]);
	/* Ahead of the next entry and of the doorbell; pairs with pp_bells_receive(). */
	wmb();
}

void pp_bell_ring(struct pp_end *end, unsigned int bell)
{
	struct pp_link *link = end->link;

	down_read(&link->access);
	if (link->live && pp_end_is_live(end)) {
		spin_lock_irq(&link->bell_lock);
		if (link->adapter)
			post(end, bell);
		else
			signal_named(link, end->name, bell);
		spin_unlock_irq(&link->bell_lock);
		if (link->adapter)
			pp_adapter_ring(link, false);
		pp_count(link, PP_BELLS_SENT);
	}
	up_read(&link->access);
}

static bool receive_one(struct pp_link *link)
{
	u64 entry = le64_to_cpu(READ_ONCE(link->inbox->bells[link->next_bell_in % PP_BELL_SLOTS]));
	u32 ahead = (FIELD_GET(PP_BELL_SEQUENCE, entry) - link->next_bell_in) & SEQUENCE_MASK;

	if (ahead > SEQUENCE_MASK / 2)
		return false;
	if (ahead) {
		link->overrun = true;
		pp_count(link, PP_BELL_OVERRUNS);
	}
	link->next_bell_in += ahead + 1;
	signal_named(link, FIELD_GET(PP_BELL_NAME, entry), FIELD_GET(PP_BELL_NUMBER, entry));
	return true;
}

/* Safe in an interrupt. Returns whether pp_bells_ring_all() is due. */
bool pp_bells_receive(struct pp_link *link)
{
	unsigned int budget = PP_BELL_SLOTS;
	unsigned long flags;
	bool overrun;

	spin_lock_irqsave(&link->bell_lock, flags);
	while (budget-- && !(pp_link_changes(link) & 1) && receive_one(link))
		;
	overrun = link->overrun;
	spin_unlock_irqrestore(&link->bell_lock, flags);
	return overrun;
}

void pp_bells_ring_all(struct pp_link *link)
{
	struct pp_end *end;
	unsigned long name;
	unsigned int bell;

	spin_lock_irq(&link->bell_lock);
	link->overrun = false;
	spin_unlock_irq(&link->bell_lock);
	xa_for_each(&link->ends, name, end) {
		for (bell = 0; bell < PORPOISE_BELLS; bell++)
			if (end->bells[bell])
				pp_signal(end->bells[bell]);
		cond_resched();
	}
}

/* Gives the end these bells, or none, and lets go of those that it had. */
void pp_bells_swap(struct pp_end *end, struct eventfd_ctx **bells)
{
	unsigned int bell;

	for (bell = 0; bell < PORPOISE_BELLS; bell++) {
		struct eventfd_ctx *former = end->bells[bell];

		spin_lock_irq(&end->link->bell_lock);
		end->bells[bell] = bells ? bells[bell] : NULL;
		spin_unlock_irq(&end->link->bell_lock);
		if (former)
			eventfd_ctx_put(former);
	}
}
