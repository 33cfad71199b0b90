// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Opens one window in each direction of a link, onto the whole pool. The pool's owner chooses the
 * window. Both sides then try to translate it, since a chip lets only one of them do that, and the
 * NTB API makes the other's call succeed.
 */
#include <linux/bitfield.h>
#include <linux/io.h>

#include "porpoise.h"

#define INBOX_SIZE	(PAGE_SIZE + sizeof(struct pp_mailbox))

struct demands {
	resource_size_t address_alignment;
	resource_size_t size_alignment;
	resource_size_t largest;
};

/* Of our outbound windows: until a link is up, that is the only hint about the inbound ones. */
size_t pp_window_largest(struct ntb_dev *ntb)
{
	resource_size_t size, largest = 0;
	phys_addr_t start;
	int index;

	for (index = 0; index < ntb_peer_mw_count(ntb); index++)
		if (!ntb_peer_mw_get_addr(ntb, index, &start, &size))
			largest = max(largest, size);
	return largest ? rounddown_pow_of_two(largest) : 0;
}

int pp_window_prepare(struct pp_link *link)
{
	struct pp_block *block;

	if (link->inbox_block)
		return 0;
	block = pp_block_carve(INBOX_SIZE, PP_MAILBOX_UNIT);
	if (IS_ERR(block))
		return PTR_ERR(block);
	if (block->offset / PP_MAILBOX_UNIT > FIELD_MAX(PP_HEAD_ARGUMENT)) {
		pp_block_put(block);
		return -ENOSPC;
	}
	link->inbox_block = block;
	link->inbox = pp_pool.memory + block->offset + PAGE_SIZE;
	return 0;
}

void pp_window_discard(struct pp_link *link)
{
	pp_block_put(link->inbox_block);
	link->inbox_block = NULL;
	link->inbox = NULL;
}

/* Safe in an interrupt. */
void pp_window_set_canary(struct pp_link *link, u32 value)
{
	__le32 *canary = pp_pool.memory + link->inbox_block->offset;

	WRITE_ONCE(*canary, cpu_to_le32(value));
}

static u64 alignment_of(const struct demands *window)
{
	return max_t(u64, window->address_alignment, SZ_4K);
}

/* A larger window can be worse: it may want more alignment, or hold registers too. */
static int merit_of(struct pp_link *link, int index, const struct demands *window)
{
	bool is_aligned = link->adapter->pool_address % alignment_of(window) == 0;
	resource_size_t twin = 0;
	phys_addr_t start;

	if (index < ntb_peer_mw_count(link->adapter->ntb))
		ntb_peer_mw_get_addr(link->adapter->ntb, index, &start, &twin);
	return 4 * is_aligned + 2 * (window->largest >= pp_blocks_limit()) +
	       (twin >= pp_blocks_limit());
}

/* The peer's windows are dealt out to its own peers in turn. Returns the best of our share. */
static int choose_inbound(struct pp_link *link, struct demands *best)
{
	struct ntb_dev *ntb = link->adapter->ntb;
	int count = min_t(int, ntb_mw_count(ntb, link->peer), FIELD_MAX(PP_WINDOW_INDEX) + 1);
	int index, chosen = -1, highest = -1;

	*best = (struct demands) {};
	for (index = ntb_peer_resource_idx(ntb, link->peer); index >= 0 && index < count;
	     index += link->adapter->peers) {
		struct demands window;
		int merit;

		if (ntb_mw_get_align(ntb, link->peer, index, &window.address_alignment,
				     &window.size_alignment, &window.largest) || !window.largest)
			continue;
		merit = window.largest < SZ_1M ? 0 : merit_of(link, index, &window);
		if (merit > highest || (merit == highest && window.largest > best->largest)) {
			*best = window;
			highest = merit;
			chosen = index;
		}
	}
	return chosen;
}

static int fit_pool(struct pp_link *link, const struct demands *window)
{
	size_t size = rounddown_pow_of_two(window->largest);
	size_t pool = pp_blocks_limit();
	u64 alignment = alignment_of(window);

	if (size < pool) {
		if (size < SZ_1M || !pp_blocks_confine(size))
			return pp_link_blame(link, -ENOSPC,
					     "the window has %zu KiB, too few for the pool's %zu MiB; enlarge its BAR, or load porpoise_ntb with a smaller pool_size",
					     size / SZ_1K, pool / SZ_1M);
		snprintf(pp_pool.advice, sizeof(pp_pool.advice),
			 "a window of %s has %zu MiB, so the rest of the pool's %zu MiB is not used; enlarge its BAR in the BIOS or the card's configuration",
			 link->adapter->name, size / SZ_1M, pp_pool.size / SZ_1M);
		dev_warn(&link->adapter->ntb->dev, "%s\n", pp_pool.advice);
		pool = size;
	}
	if (link->adapter->pool_address % alignment ||
	    pool % max_t(u64, window->size_alignment, 1))
		return pp_link_blame(link, -EINVAL,
				     "the chip wants the pool at a multiple of %llu KiB, and it is at %pad; set pool_size to the window's %zu MiB, or give such a pool_address",
				     alignment / SZ_1K, &link->adapter->pool_address, size / SZ_1M);
	return 0;
}

/* The peer has stopped writing: it has answered this round's hello. */
int pp_window_expose(struct pp_link *link, struct pp_exposure *exposure)
{
	struct demands window;
	int index = choose_inbound(link, &window);
	int error;

	if (index < 0)
		return pp_link_blame(link, -ENODEV,
				     "the peer has no memory window for this host; configure one");
	error = fit_pool(link, &window);
	if (error)
		return error;
	*exposure = (struct pp_exposure) {
		.address = link->adapter->pool_address,
		.size = pp_blocks_limit(),
		.mailbox = link->inbox_block->offset,
		.index = index,
	};
	memset(link->inbox, 0, sizeof(*link->inbox));
	pp_window_set_canary(link, PORPOISE_CANARY);
	/* Ahead of the greeting; pairs with the peer's reading that before it writes here. */
	wmb();
	error = ntb_mw_set_trans(link->adapter->ntb, link->peer, index, exposure->address,
				 exposure->size);
	if (error)
		return pp_link_blame(link, error,
				     "the chip would not point window %d at the pool (error %d); see the kernel log",
				     index, error);
	link->inbound = index;
	return 0;
}

static void unmap_far_memory(struct pp_link *link)
{
	if (link->far_memory)
		iounmap(link->far_memory);
	link->far_memory = NULL;
	link->outbox = NULL;
}

/* On x86 this mapping also settles the memory type of the programs' ones, so it covers them. */
static int map_far_memory(struct pp_link *link, phys_addr_t start, size_t size)
{
	if (link->far_memory && link->far_start == start && link->far_size == size)
		return 0;
	unmap_far_memory(link);
	link->far_memory = ioremap_wc(start, size);
	if (!link->far_memory)
		return pp_link_blame(link, -ENOMEM, "cannot map the window at %pa", &start);
	link->far_start = start;
	link->far_size = size;
	return 0;
}

int pp_window_reach(struct pp_link *link, const struct pp_exposure *exposure)
{
	struct ntb_dev *ntb = link->adapter->ntb;
	int index = exposure->index, error;
	resource_size_t size;
	phys_addr_t start;

	if (index >= ntb_peer_mw_count(ntb) || index % link->adapter->peers != link->peer ||
	    exposure->mailbox + INBOX_SIZE > exposure->size ||
	    ntb_peer_mw_get_addr(ntb, index, &start, &size) || !PAGE_ALIGNED(start)) {
		pp_count(link, PP_BAD_GREETINGS);
		return pp_link_blame(link, -EPROTO,
				     "the peer offers an impossible window: number %d, %llu bytes, mailbox at %llu",
				     index, exposure->size, exposure->mailbox);
	}
	if (exposure->size > size)
		return pp_link_blame(link, -ENOSPC,
				     "the peer's pool has %llu MiB, but the window only %llu KiB; enlarge its BAR or the hardware driver's max_mw_size, or give the peer a smaller pool_size",
				     exposure->size / SZ_1M, (u64)size / SZ_1K);
	error = ntb_peer_mw_set_trans(ntb, link->peer, index, exposure->address, exposure->size);
	if (error)
		return pp_link_blame(link, error,
				     "the chip would not point window %d at the peer's pool (error %d); see the kernel log",
				     index, error);
	link->outbound = index;
	error = map_far_memory(link, start, exposure->size);
	if (error)
		return error;
	link->far_canary = exposure->mailbox;
	link->outbox = link->far_memory + exposure->mailbox + PAGE_SIZE;
	return 0;
}

/* The link must not be live. */
void pp_window_close(struct pp_link *link)
{
	struct ntb_dev *ntb = link->adapter->ntb;

	unmap_far_memory(link);
	if (link->outbound >= 0)
		ntb_peer_mw_clear_trans(ntb, link->peer, link->outbound);
	/* Where only the writer translates, the call succeeds and stops nothing. */
	if (link->inbound >= 0 && !ntb_mw_clear_trans(ntb, link->peer, link->inbound) &&
	    ntb->ops->mw_set_trans)
		link->peer_may_write = false;
	link->outbound = -1;
	link->inbound = -1;
}
