// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Commands to the host, the link state that it reports, and port numbers. */
#include <linux/pci.h>

#include "ivntb.h"

#define IVNTB_COMMAND_TIMEOUT	(30 * HZ)

static bool ivntb_host_is_idle(struct ivntb *dev)
{
	return readl(&dev->own->commands_done) == readl(&dev->own->commands_sent);
}

/* Returns once the command has taken effect in every guest. Sleeps. */
int ivntb_run_command(struct ivntb *dev, const struct ivntb_command *command)
{
	int err = -ETIMEDOUT;

	mutex_lock(&dev->command_lock);
	/* After a timeout, the host may yet read the old command. */
	if (ivntb_host_is_idle(dev)) {
		memcpy_toio(&dev->own->command, command, sizeof(*command));
		/* The command before its count; pairs with Port.take_command() on the host. */
		wmb();
		writel(readl(&dev->own->commands_sent) + 1, &dev->own->commands_sent);
		ivntb_interrupt(dev, IVNTB_HOST_ID, 0);
		if (wait_event_timeout(dev->command_done, ivntb_host_is_idle(dev),
				       IVNTB_COMMAND_TIMEOUT))
			err = 0;
	}
	mutex_unlock(&dev->command_lock);
	if (err)
		dev_err(&dev->ntb.pdev->dev, "the host ignored command %u\n", command->opcode);
	return err;
}

static int ivntb_run_opcode(struct ivntb *dev, enum ivntb_opcode opcode)
{
	return ivntb_run_command(dev, &(struct ivntb_command){ .opcode = opcode });
}

int ivntb_reset(struct ivntb *dev)
{
	return ivntb_run_opcode(dev, IVNTB_RESET);
}

static u64 ivntb_peers_in(struct ivntb *dev, u32 report)
{
	u64 peers = 0;
	int pidx;

	for (pidx = 0; pidx < dev->peer_count; pidx++)
		if (report & IVNTB_REPORT_PORTS & BIT(ivntb_port_of(dev, pidx)))
			peers |= BIT_ULL(pidx);
	return peers;
}

/*
 * A real link comes up at both ends at once, but here a peer may hear of it first. Its doorbells
 * and messages then wait, for clients such as ntb_perf drop those that precede the link event.
 */
bool ivntb_link_is_coming_up(struct ivntb *dev)
{
	return ivntb_peers_in(dev, readl(&dev->own->reachable)) & ~READ_ONCE(dev->link_mask);
}

static void ivntb_deliver_report(struct ivntb *dev, u32 report)
{
	u64 peers = ivntb_peers_in(dev, report);

	if (peers != dev->link_mask) {
		WRITE_ONCE(dev->link_mask, peers);
		ntb_link_event(&dev->ntb);
		ivntb_interrupt(dev, dev->port, IVNTB_VECTOR_DOORBELL);
		ivntb_interrupt(dev, dev->port, IVNTB_VECTOR_MESSAGE);
	}
	/* Only now may the host report again, or retrain a link. */
	spin_lock(&dev->lock);
	writel(report, &dev->own->link_seen);
	spin_unlock(&dev->lock);
	ivntb_interrupt(dev, IVNTB_HOST_ID, 0);
}

irqreturn_t ivntb_host_irq(int irq, void *data)
{
	struct ivntb *dev = data;
	u32 report = readl(&dev->own->link_report);

	if (report != readl(&dev->own->link_seen))
		ivntb_deliver_report(dev, report);
	wake_up(&dev->command_done);
	return IRQ_HANDLED;
}

static u64 ivntb_link_is_up(struct ntb_dev *ntb, enum ntb_speed *speed, enum ntb_width *width)
{
	u64 peers = READ_ONCE(to_ivntb(ntb)->link_mask);

	if (speed)
		*speed = peers ? NTB_SPEED_GEN3 : NTB_SPEED_NONE;
	if (width)
		*width = peers ? NTB_WIDTH_8 : NTB_WIDTH_NONE;
	return peers;
}

static int ivntb_link_enable(struct ntb_dev *ntb, enum ntb_speed speed, enum ntb_width width)
{
	return ivntb_run_opcode(to_ivntb(ntb), IVNTB_ENABLE_LINK);
}

static int ivntb_link_disable(struct ntb_dev *ntb)
{
	int err = ivntb_run_opcode(to_ivntb(ntb), IVNTB_DISABLE_LINK);

	/* ntb_pingpong may leave a message behind, and ntb_perf would then wait for ever. */
	ntb_msg_clear_sts(ntb, ntb_msg_inbits(ntb));
	return err;
}

/* The numbers that clients see have gaps on some chips, and are then no use as an index. */
static int ivntb_public_number(struct ivntb *dev, int port)
{
	return port * (dev->chip->port_stride ?: 1);
}

static int ivntb_port_number(struct ntb_dev *ntb)
{
	struct ivntb *dev = to_ivntb(ntb);

	return ivntb_public_number(dev, dev->port);
}

static int ivntb_peer_port_count(struct ntb_dev *ntb)
{
	return to_ivntb(ntb)->peer_count;
}

static int ivntb_peer_port_number(struct ntb_dev *ntb, int pidx)
{
	struct ivntb *dev = to_ivntb(ntb);

	if (!ivntb_has_peer(dev, pidx))
		return -EINVAL;
	return ivntb_public_number(dev, ivntb_port_of(dev, pidx));
}

static int ivntb_peer_port_idx(struct ntb_dev *ntb, int number)
{
	int pidx;

	for (pidx = 0; pidx < to_ivntb(ntb)->peer_count; pidx++)
		if (ivntb_peer_port_number(ntb, pidx) == number)
			return pidx;
	return -EINVAL;
}

void ivntb_init_link(struct ivntb *dev)
{
	mutex_init(&dev->command_lock);
	init_waitqueue_head(&dev->command_done);
	dev->ops.link_is_up = ivntb_link_is_up;
	dev->ops.link_enable = ivntb_link_enable;
	dev->ops.link_disable = ivntb_link_disable;

	if (dev->peer_count > 1 || dev->chip->is_switch)
		dev->ntb.topo = NTB_TOPO_SWITCH;
	else
		dev->ntb.topo = dev->port ? NTB_TOPO_B2B_DSD : NTB_TOPO_B2B_USD;

	if (dev->peer_count > 1 || dev->chip->port_stride) {
		dev->ops.port_number = ivntb_port_number;
		dev->ops.peer_port_count = ivntb_peer_port_count;
		dev->ops.peer_port_number = ivntb_peer_port_number;
		dev->ops.peer_port_idx = ivntb_peer_port_idx;
	}
}
