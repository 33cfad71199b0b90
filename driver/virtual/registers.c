// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Doorbells, scratchpads and messages, which go from guest to guest without the host. */
#include <linux/atomic.h>
#include <linux/bitfield.h>
#include <linux/bitops.h>

#include "ivntb.h"

/* The message status bits, where IDT has them. */
#define IVNTB_FAILED_BITS	GENMASK_ULL(IVNTB_MESSAGES - 1, 0)
#define IVNTB_FULL_SHIFT	16
#define IVNTB_FULL_BITS		(IVNTB_FAILED_BITS << IVNTB_FULL_SHIFT)
#define IVNTB_STATUS_BITS	(IVNTB_FAILED_BITS | IVNTB_FULL_BITS)

/* The registers of a peer, or NULL while its link is down. */
static struct ivntb_port __iomem *ivntb_reach(struct ivntb *dev, int pidx)
{
	int port = ivntb_port_of(dev, pidx);

	lockdep_assert_held(&dev->lock);
	return readl(&dev->own->reachable) & BIT(port) ? &dev->control->ports[port] : NULL;
}

static void ivntb_change_bits(struct ivntb *dev, u64 *word, u64 clear, u64 set)
{
	unsigned long flags;

	spin_lock_irqsave(&dev->lock, flags);
	WRITE_ONCE(*word, (*word & ~clear) | set);
	spin_unlock_irqrestore(&dev->lock, flags);
	/*
	 * A mask before the look at what is pending; pairs with the interrupt that separates a
	 * sender's store from the handler's look at the mask.
	 */
	mb();
}

static u64 ivntb_db_valid_mask(struct ntb_dev *ntb)
{
	return BIT_ULL(to_ivntb(ntb)->chip->doorbells) - 1;
}

static u64 ivntb_db_read(struct ntb_dev *ntb)
{
	struct ivntb *dev = to_ivntb(ntb);
	unsigned int bit;
	u64 bits = 0;

	for (bit = 0; bit < dev->chip->doorbells; bit++)
		if (readb(&dev->own->doorbells[bit]))
			bits |= BIT_ULL(bit);
	return bits;
}

static void ivntb_write_doorbells(struct ivntb_port __iomem *port, u64 bits, bool rung)
{
	for (; bits; bits &= bits - 1)
		writeb(rung, &port->doorbells[__ffs64(bits)]);
}

static int ivntb_db_clear(struct ntb_dev *ntb, u64 bits)
{
	if (bits & ~ivntb_db_valid_mask(ntb))
		return -EINVAL;
	ivntb_write_doorbells(to_ivntb(ntb)->own, bits, false);
	/* Cleared before the client looks for work; pairs with wmb() in ivntb_peer_db_set(). */
	mb();
	return 0;
}

static u64 ivntb_db_read_mask(struct ntb_dev *ntb)
{
	return READ_ONCE(to_ivntb(ntb)->doorbell_mask);
}

static int ivntb_db_set_mask(struct ntb_dev *ntb, u64 bits)
{
	struct ivntb *dev = to_ivntb(ntb);

	if (bits & ~ivntb_db_valid_mask(ntb))
		return -EINVAL;
	ivntb_change_bits(dev, &dev->doorbell_mask, 0, bits);
	return 0;
}

static int ivntb_db_clear_mask(struct ntb_dev *ntb, u64 bits)
{
	struct ivntb *dev = to_ivntb(ntb);

	if (bits & ~ivntb_db_valid_mask(ntb))
		return -EINVAL;
	ivntb_change_bits(dev, &dev->doorbell_mask, bits, 0);
	if (ivntb_db_read(ntb) & bits)
		ivntb_interrupt(dev, dev->port, IVNTB_VECTOR_DOORBELL);
	return 0;
}

static void ivntb_ring(struct ivntb *dev, int port, u64 bits)
{
	ivntb_write_doorbells(&dev->control->ports[port], bits, true);
	ivntb_interrupt(dev, port, IVNTB_VECTOR_DOORBELL);
}

static int ivntb_peer_db_set(struct ntb_dev *ntb, u64 bits)
{
	struct ivntb *dev = to_ivntb(ntb);
	unsigned long flags;
	int pidx;

	if (bits & ~ivntb_db_valid_mask(ntb))
		return -EINVAL;
	/* A doorbell follows writes to the windows; pairs with mb() in ivntb_db_clear(). */
	wmb();
	spin_lock_irqsave(&dev->lock, flags);
	for (pidx = 0; pidx < dev->peer_count; pidx++)
		if (ivntb_reach(dev, pidx))
			ivntb_ring(dev, ivntb_port_of(dev, pidx), bits);
	if (dev->chip->doorbells_echo)
		ivntb_ring(dev, dev->port, bits);
	spin_unlock_irqrestore(&dev->lock, flags);
	return 0;
}

irqreturn_t ivntb_doorbell_irq(int irq, void *data)
{
	struct ivntb *dev = data;

	if (ivntb_db_read(&dev->ntb) & ~ivntb_db_read_mask(&dev->ntb) &&
	    !ivntb_link_is_coming_up(dev))
		ntb_db_event(&dev->ntb, 0);
	return IRQ_HANDLED;
}

static int ivntb_spad_count(struct ntb_dev *ntb)
{
	return to_ivntb(ntb)->chip->scratchpads;
}

static bool ivntb_has_spad(struct ntb_dev *ntb, int sidx)
{
	return sidx >= 0 && sidx < ivntb_spad_count(ntb);
}

static u32 ivntb_spad_read(struct ntb_dev *ntb, int sidx)
{
	return ivntb_has_spad(ntb, sidx) ? readl(&to_ivntb(ntb)->own->scratchpads[sidx]) : U32_MAX;
}

static int ivntb_spad_write(struct ntb_dev *ntb, int sidx, u32 value)
{
	if (!ivntb_has_spad(ntb, sidx))
		return -EINVAL;
	writel(value, &to_ivntb(ntb)->own->scratchpads[sidx]);
	return 0;
}

static u32 ivntb_peer_spad_read(struct ntb_dev *ntb, int pidx, int sidx)
{
	struct ivntb *dev = to_ivntb(ntb);
	struct ivntb_port __iomem *peer;
	unsigned long flags;
	u32 value;

	if (!ivntb_has_peer(dev, pidx) || !ivntb_has_spad(ntb, sidx))
		return U32_MAX;
	spin_lock_irqsave(&dev->lock, flags);
	peer = ivntb_reach(dev, pidx);
	value = peer ? readl(&peer->scratchpads[sidx]) : U32_MAX;
	spin_unlock_irqrestore(&dev->lock, flags);
	return value;
}

static int ivntb_peer_spad_write(struct ntb_dev *ntb, int pidx, int sidx, u32 value)
{
	struct ivntb *dev = to_ivntb(ntb);
	struct ivntb_port __iomem *peer;
	unsigned long flags;

	if (!ivntb_has_peer(dev, pidx) || !ivntb_has_spad(ntb, sidx))
		return -EINVAL;
	spin_lock_irqsave(&dev->lock, flags);
	peer = ivntb_reach(dev, pidx);
	if (peer)
		writel(value, &peer->scratchpads[sidx]);
	spin_unlock_irqrestore(&dev->lock, flags);
	return 0;
}

static int ivntb_msg_count(struct ntb_dev *ntb)
{
	return IVNTB_MESSAGES;
}

static u64 ivntb_msg_inbits(struct ntb_dev *ntb)
{
	return IVNTB_FULL_BITS;
}

static u64 ivntb_msg_outbits(struct ntb_dev *ntb)
{
	return IVNTB_FAILED_BITS;
}

static bool ivntb_is_full(struct ivntb_port __iomem *port, int midx, u64 word)
{
	return (FIELD_GET(IVNTB_MESSAGE_SERIAL, word) ^ (readl(&port->messages_taken) >> midx)) & 1;
}

static u32 ivntb_full_registers(struct ivntb_port __iomem *port)
{
	u32 full = 0;
	int midx;

	for (midx = 0; midx < IVNTB_MESSAGES; midx++)
		if (ivntb_is_full(port, midx, readq(&port->messages[midx])))
			full |= BIT(midx);
	return full;
}

static u64 ivntb_msg_read_sts(struct ntb_dev *ntb)
{
	struct ivntb *dev = to_ivntb(ntb);

	return READ_ONCE(dev->failed_messages) | ivntb_full_registers(dev->own) << IVNTB_FULL_SHIFT;
}

static int ivntb_msg_clear_sts(struct ntb_dev *ntb, u64 bits)
{
	struct ivntb *dev = to_ivntb(ntb);
	unsigned long flags;
	u32 emptied;

	spin_lock_irqsave(&dev->lock, flags);
	WRITE_ONCE(dev->failed_messages, dev->failed_messages & ~bits);
	emptied = ivntb_full_registers(dev->own) & (bits >> IVNTB_FULL_SHIFT);
	writel(readl(&dev->own->messages_taken) ^ emptied, &dev->own->messages_taken);
	spin_unlock_irqrestore(&dev->lock, flags);
	return 0;
}

static int ivntb_msg_set_mask(struct ntb_dev *ntb, u64 bits)
{
	struct ivntb *dev = to_ivntb(ntb);

	if (bits & ~IVNTB_STATUS_BITS)
		return -EINVAL;
	ivntb_change_bits(dev, &dev->message_mask, 0, bits);
	return 0;
}

static int ivntb_msg_clear_mask(struct ntb_dev *ntb, u64 bits)
{
	struct ivntb *dev = to_ivntb(ntb);

	ivntb_change_bits(dev, &dev->message_mask, bits, 0);
	if (ivntb_msg_read_sts(ntb) & bits)
		ivntb_interrupt(dev, dev->port, IVNTB_VECTOR_MESSAGE);
	return 0;
}

static u32 ivntb_msg_read(struct ntb_dev *ntb, int *pidx, int midx)
{
	struct ivntb *dev = to_ivntb(ntb);
	u64 word;

	if (midx < 0 || midx >= IVNTB_MESSAGES)
		return U32_MAX;
	word = readq(&dev->own->messages[midx]);
	/* A register that was never written names peer 0. */
	if (pidx)
		*pidx = max(ivntb_pidx_of(dev, FIELD_GET(IVNTB_MESSAGE_SENDER, word)), 0);
	return FIELD_GET(IVNTB_MESSAGE_DATA, word);
}

static bool ivntb_fill_if_empty(struct ivntb_port __iomem *port, int midx, u64 message)
{
	u64 old = readq(&port->messages[midx]);
	u64 serial = (old & IVNTB_MESSAGE_SERIAL) + FIELD_PREP(IVNTB_MESSAGE_SERIAL, 1);

	/* Not cmpxchg(), which loses its lock prefix in a guest with one CPU. */
	return !ivntb_is_full(port, midx, old) &&
	       sync_cmpxchg((u64 __force *)&port->messages[midx], old, serial | message) == old;
}

static int ivntb_peer_msg_write(struct ntb_dev *ntb, int pidx, int midx, u32 data)
{
	struct ivntb *dev = to_ivntb(ntb);
	u64 message = FIELD_PREP(IVNTB_MESSAGE_SENDER, dev->port) | data;
	struct ivntb_port __iomem *peer;
	unsigned long flags;

	if (!ivntb_has_peer(dev, pidx) || midx < 0 || midx >= IVNTB_MESSAGES)
		return -EINVAL;
	spin_lock_irqsave(&dev->lock, flags);
	peer = ivntb_reach(dev, pidx);
	if (peer && ivntb_fill_if_empty(peer, midx, message)) {
		ivntb_interrupt(dev, ivntb_port_of(dev, pidx), IVNTB_VECTOR_MESSAGE);
	} else if (peer) {
		WRITE_ONCE(dev->failed_messages, dev->failed_messages | BIT_ULL(midx));
		ivntb_interrupt(dev, dev->port, IVNTB_VECTOR_MESSAGE);
	}
	spin_unlock_irqrestore(&dev->lock, flags);
	return 0;
}

irqreturn_t ivntb_message_irq(int irq, void *data)
{
	struct ivntb *dev = data;

	if (ivntb_msg_read_sts(&dev->ntb) & ~READ_ONCE(dev->message_mask) &&
	    !ivntb_link_is_coming_up(dev))
		ntb_msg_event(&dev->ntb);
	return IRQ_HANDLED;
}

static void ivntb_offer_doorbells(struct ntb_dev_ops *ops)
{
	ops->db_valid_mask = ivntb_db_valid_mask;
	ops->db_read = ivntb_db_read;
	ops->db_clear = ivntb_db_clear;
	ops->db_read_mask = ivntb_db_read_mask;
	ops->db_set_mask = ivntb_db_set_mask;
	ops->db_clear_mask = ivntb_db_clear_mask;
	ops->peer_db_set = ivntb_peer_db_set;
}

static void ivntb_offer_scratchpads(struct ntb_dev_ops *ops)
{
	ops->spad_count = ivntb_spad_count;
	ops->spad_read = ivntb_spad_read;
	ops->spad_write = ivntb_spad_write;
	ops->peer_spad_read = ivntb_peer_spad_read;
	ops->peer_spad_write = ivntb_peer_spad_write;
}

static void ivntb_offer_messages(struct ntb_dev_ops *ops)
{
	ops->msg_count = ivntb_msg_count;
	ops->msg_inbits = ivntb_msg_inbits;
	ops->msg_outbits = ivntb_msg_outbits;
	ops->msg_read_sts = ivntb_msg_read_sts;
	ops->msg_clear_sts = ivntb_msg_clear_sts;
	ops->msg_set_mask = ivntb_msg_set_mask;
	ops->msg_clear_mask = ivntb_msg_clear_mask;
	ops->msg_read = ivntb_msg_read;
	ops->peer_msg_write = ivntb_peer_msg_write;
}

/* All starts masked. What the registers held stays, for clients must not trust it anyway. */
void ivntb_init_registers(struct ivntb *dev)
{
	dev->doorbell_mask = ivntb_db_valid_mask(&dev->ntb);
	dev->message_mask = IVNTB_STATUS_BITS;
	ivntb_offer_doorbells(&dev->ops);
	if (dev->chip->scratchpads)
		ivntb_offer_scratchpads(&dev->ops);
	if (dev->chip->messages)
		ivntb_offer_messages(&dev->ops);
}
