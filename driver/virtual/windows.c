// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Memory windows: the chip's rules are enforced here, and the host does the translating. */
#include <linux/log2.h>
#include <linux/pci.h>

#include "ivntb.h"

static bool ivntb_has_window(struct ivntb *dev, int widx)
{
	return widx >= 0 && widx < dev->window_count;
}

static resource_size_t ivntb_reported_align(struct ivntb *dev)
{
	return dev->chip->address_rule == IVNTB_ALIGN_TO_WINDOW ? dev->window_size : PAGE_SIZE;
}

static bool ivntb_chip_accepts(struct ivntb *dev, u64 address, resource_size_t size)
{
	if (size > dev->window_size || !IS_ALIGNED(size, dev->chip->size_align))
		return false;
	if (size && dev->chip->address_rule == IVNTB_ALIGN_TO_SIZE)
		return IS_ALIGNED(address, rounddown_pow_of_two(size));
	return IS_ALIGNED(address, ivntb_reported_align(dev));
}

/* Points this port's window at the peer, or the peer's window at this port, as the chip does. */
static int ivntb_translate(struct ntb_dev *ntb, int pidx, int widx, u64 address,
			   resource_size_t size)
{
	struct ivntb *dev = to_ivntb(ntb);
	struct ivntb_command command = {
		.opcode = IVNTB_TRANSLATE,
		.window_port = ivntb_port_of(dev, pidx),
		.window = widx,
		.target_port = dev->port,
		.address = address,
		.size = PAGE_ALIGN(size),
	};

	if (!ivntb_has_peer(dev, pidx) || !ivntb_has_window(dev, widx) ||
	    !ivntb_chip_accepts(dev, address, size))
		return -EINVAL;
	if (dev->chip->outbound_translation)
		swap(command.window_port, command.target_port);
	return ivntb_run_command(dev, &command);
}

static int ivntb_mw_count(struct ntb_dev *ntb, int pidx)
{
	struct ivntb *dev = to_ivntb(ntb);

	return ivntb_has_peer(dev, pidx) ? dev->window_count : -EINVAL;
}

static int ivntb_mw_get_align(struct ntb_dev *ntb, int pidx, int widx, resource_size_t *addr_align,
			      resource_size_t *size_align, resource_size_t *size_max)
{
	struct ivntb *dev = to_ivntb(ntb);

	if (!ivntb_has_peer(dev, pidx) || !ivntb_has_window(dev, widx))
		return -EINVAL;
	if (addr_align)
		*addr_align = ivntb_reported_align(dev);
	if (size_align)
		*size_align = dev->chip->size_align;
	if (size_max)
		*size_max = dev->window_size;
	return 0;
}

static int ivntb_peer_mw_count(struct ntb_dev *ntb)
{
	return to_ivntb(ntb)->window_count;
}

static int ivntb_peer_mw_get_addr(struct ntb_dev *ntb, int widx, phys_addr_t *base,
				  resource_size_t *size)
{
	struct ivntb *dev = to_ivntb(ntb);

	if (!ivntb_has_window(dev, widx))
		return -EINVAL;
	if (base)
		*base = pci_resource_start(ntb->pdev, IVNTB_MEMORY_BAR) +
			(widx + 1) * dev->window_size;
	if (size)
		*size = dev->window_size;
	return 0;
}

/* There are no operations to clear: the core then sets a translation of size 0. */
void ivntb_init_windows(struct ivntb *dev)
{
	dev->ops.mw_count = ivntb_mw_count;
	dev->ops.mw_get_align = ivntb_mw_get_align;
	dev->ops.peer_mw_count = ivntb_peer_mw_count;
	dev->ops.peer_mw_get_addr = ivntb_peer_mw_get_addr;
	if (dev->chip->outbound_translation)
		dev->ops.peer_mw_set_trans = ivntb_translate;
	else
		dev->ops.mw_set_trans = ivntb_translate;
}
