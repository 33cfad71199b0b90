// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Copies between a program's memory and a view, on a dmaengine channel. */
#include <linux/dma-mapping.h>
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "porpoise.h"

#define ENGINE_PATIENCE	(2 * HZ)

static bool use_dma = true;
module_param(use_dma, bool, 0444);
MODULE_PARM_DESC(use_dma, "Copy on a DMA engine if there is one (default: yes)");

/* Bytes that are contiguous for the engine. */
struct piece {
	dma_addr_t address;
	size_t size;
};

struct transfer {
	struct dma_chan *channel;
	struct device *engine;
	bool pulls;
	size_t size;

	/* The program's memory: part of a block, or pinned pages. */
	struct pp_block *block;
	size_t offset;
	struct page **pages;
	int pinned;

	struct piece *pieces;
	int mapped;
	dma_addr_t far;

	atomic_t unfinished;
	bool failed;
	struct completion done;
};

static bool is_near(struct dma_chan *channel, void *adapter)
{
	int node = dev_to_node(adapter);

	return node == NUMA_NO_NODE || node == dev_to_node(channel->device->dev);
}

/* Also called when a manager starts, for an engine whose driver came after ours. */
void pp_dma_acquire(struct pp_adapter *adapter)
{
	dma_cap_mask_t wanted;

	if (!use_dma || !adapter->ntb || adapter->dma)
		return;
	dma_cap_zero(wanted);
	dma_cap_set(DMA_MEMCPY, wanted);
	WRITE_ONCE(adapter->dma, dma_request_channel(wanted, is_near, &adapter->ntb->pdev->dev));
	if (adapter->dma)
		pp_adapter_work_soon(adapter);
}

/* Empty if the CPU copies. */
const char *pp_dma_engine(const struct pp_adapter *adapter)
{
	struct dma_chan *channel = READ_ONCE(adapter->dma);

	return channel && !READ_ONCE(adapter->dma_is_blocked) ? dma_chan_name(channel) : "";
}

/* No link of the adapter is live, so this waits for the last copy. */
void pp_dma_release(struct pp_adapter *adapter)
{
	struct dma_chan *channel;
	int peer;

	mutex_lock(&adapter->dma_lock);
	pp_lock();
	channel = adapter->dma;
	WRITE_ONCE(adapter->dma, NULL);
	adapter->dma_is_blocked = false;
	pp_unlock();
	for (peer = 0; peer < PORPOISE_MAX_PEERS; peer++)
		adapter->links[peer].engine_proven = false;
	mutex_unlock(&adapter->dma_lock);
	if (channel)
		dma_release_channel(channel);
}

/* A block's pages cannot be pinned, but the block can be held. */
static void hold_block(struct transfer *transfer, unsigned long address)
{
	unsigned long needed = transfer->pulls ? VM_WRITE : VM_READ;
	struct vm_area_struct *vma;

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, address);
	if (vma && pp_block_of(vma->vm_file) && (vma->vm_flags & needed) &&
	    transfer->size <= vma->vm_end - address) {
		transfer->block = pp_block_get(pp_block_of(vma->vm_file));
		transfer->offset = transfer->block->offset + PFN_PHYS(vma->vm_pgoff) +
				   (address - vma->vm_start);
	}
	mmap_read_unlock(current->mm);
}

static int hold_local(struct transfer *transfer, unsigned long address)
{
	int pages = PFN_UP(offset_in_page(address) + transfer->size);

	hold_block(transfer, address);
	transfer->pieces = kcalloc(transfer->block ? 1 : pages, sizeof(struct piece), GFP_KERNEL);
	if (!transfer->pieces || transfer->block)
		return transfer->pieces ? 0 : -ENOMEM;

	transfer->offset = offset_in_page(address);
	transfer->pages = kcalloc(pages, sizeof(*transfer->pages), GFP_KERNEL);
	if (!transfer->pages)
		return -ENOMEM;
	transfer->pinned = pin_user_pages_fast(address & PAGE_MASK, pages,
					       transfer->pulls ? FOLL_WRITE : 0, transfer->pages);
	return transfer->pinned == pages ? 0 : -EOPNOTSUPP;
}

static void let_go_local(struct transfer *transfer)
{
	if (transfer->pinned > 0)
		unpin_user_pages_dirty_lock(transfer->pages, transfer->pinned, transfer->pulls);
	pp_block_put(transfer->block);
	kfree(transfer->pages);
	kfree(transfer->pieces);
}

static enum dma_data_direction local_direction(const struct transfer *transfer)
{
	return transfer->pulls ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

static int map_local(struct transfer *transfer)
{
	enum dma_data_direction direction = local_direction(transfer);
	size_t left = transfer->size, offset = transfer->offset;

	for (; left; offset = 0) {
		struct piece *piece = &transfer->pieces[transfer->mapped];

		if (transfer->block) {
			piece->size = left;
			piece->address = pp_pool_map(transfer->engine, offset, left, direction);
		} else {
			piece->size = min(left, PAGE_SIZE - offset);
			piece->address = dma_map_page(transfer->engine,
						      transfer->pages[transfer->mapped], offset,
						      piece->size, direction);
		}
		if (dma_mapping_error(transfer->engine, piece->address))
			return -EOPNOTSUPP;
		transfer->mapped++;
		left -= piece->size;
	}
	return 0;
}

static void unmap_local(struct transfer *transfer)
{
	enum dma_data_direction direction = local_direction(transfer);
	struct piece *piece;

	for (piece = transfer->pieces; piece < transfer->pieces + transfer->mapped; piece++) {
		if (transfer->block)
			pp_pool_unmap(transfer->engine, piece->address, piece->size, direction);
		else
			dma_unmap_page(transfer->engine, piece->address, piece->size, direction);
	}
}

static void finish_one(struct transfer *transfer)
{
	if (atomic_dec_and_test(&transfer->unfinished))
		complete(&transfer->done);
}

static void on_piece_done(void *argument, const struct dmaengine_result *result)
{
	struct transfer *transfer = argument;

	if (result && result->result != DMA_TRANS_NOERROR)
		transfer->failed = true;
	finish_one(transfer);
}

static int submit(struct transfer *transfer, const struct piece *piece, dma_addr_t far)
{
	struct dma_async_tx_descriptor *job =
		dmaengine_prep_dma_memcpy(transfer->channel, transfer->pulls ? piece->address : far,
					  transfer->pulls ? far : piece->address, piece->size,
					  DMA_PREP_INTERRUPT | DMA_CTRL_ACK);

	if (!job)
		return -EOPNOTSUPP;
	job->callback_result = on_piece_done;
	job->callback_param = transfer;
	atomic_inc(&transfer->unfinished);
	if (!dma_submit_error(dmaengine_submit(job)))
		return 0;
	finish_one(transfer);
	return -EOPNOTSUPP;
}

/* When this returns, the engine no longer touches either side. */
static int run(struct transfer *transfer)
{
	dma_addr_t far = transfer->far;
	int piece, error = 0;

	init_completion(&transfer->done);
	atomic_set(&transfer->unfinished, 1);
	for (piece = 0; piece < transfer->mapped && !error; piece++) {
		error = submit(transfer, &transfer->pieces[piece], far);
		far += transfer->pieces[piece].size;
	}
	dma_async_issue_pending(transfer->channel);
	finish_one(transfer);
	if (wait_for_completion_timeout(&transfer->done, ENGINE_PATIENCE))
		return transfer->failed ? -EIO : error;
	/* Some engines cannot be stopped, and then their memory is not ours to give back. */
	if (dmaengine_terminate_sync(transfer->channel))
		wait_for_completion(&transfer->done);
	return -ETIMEDOUT;
}

static int copy_at(struct transfer *transfer, phys_addr_t far)
{
	enum dma_data_direction direction = transfer->pulls ? DMA_TO_DEVICE : DMA_FROM_DEVICE;
	int error;

	if (!is_dma_copy_aligned(transfer->channel->device, transfer->offset, far, transfer->size))
		return -EOPNOTSUPP;
	transfer->engine = transfer->channel->device->dev;
	transfer->far = dma_map_resource(transfer->engine, far, transfer->size, direction, 0);
	if (dma_mapping_error(transfer->engine, transfer->far))
		return -EOPNOTSUPP;
	error = map_local(transfer) ?: run(transfer);
	unmap_local(transfer);
	dma_unmap_resource(transfer->engine, transfer->far, transfer->size, direction, 0);
	return error;
}

/* Whether the engine's trial word has arrived. Called under pp_lock(), on a live link. */
static void judge_engine(struct pp_link *link, u64 word)
{
	if (readq(link->outbox->engine_target) == word) {
		link->engine_proven = true;
	} else if (readl(link->far_memory + link->far_canary) == PORPOISE_CANARY) {
		WRITE_ONCE(link->adapter->dma_is_blocked, true);
		dev_warn(&link->adapter->ntb->dev,
			 "the writes of %s do not cross the bridge, so the CPU will copy\n",
			 dma_chan_name(link->adapter->dma));
	}
}

/*
 * A switch drops, without a word, the writes of a requester that is not in its table. So an engine
 * is used on a link only after one of its writes has been read back. Called under dma_lock.
 */
static void try_engine(struct pp_link *link)
{
	struct piece piece;
	struct transfer trial = { .size = sizeof(link->inbox->engine_source), .pieces = &piece };
	u64 word = get_random_u64();
	phys_addr_t far;
	u32 changes;

	if (link->engine_proven || !READ_ONCE(link->live) || !*pp_dma_engine(link->adapter))
		return;
	pp_lock();
	changes = pp_link_changes(link);
	link->copying = !(changes & 1);
	if (link->copying) {
		trial.channel = link->adapter->dma;
		trial.block = pp_block_get(link->inbox_block);
		trial.offset = (void *)link->inbox->engine_source - pp_pool.memory;
		*(__le64 *)link->inbox->engine_source = cpu_to_le64(word);
	}
	far = link->far_start + link->far_canary + PAGE_SIZE +
	      offsetof(struct pp_mailbox, engine_target);
	pp_unlock();
	if (!trial.block)
		return;
	copy_at(&trial, far);
	pp_lock();
	link->copying = false;
	if (pp_link_changes(link) == changes)
		judge_engine(link, word);
	pp_unlock();
	pp_block_put(trial.block);
}

/* Early, so that queries tell the truth before the first copy. */
void pp_dma_try_engine(struct pp_adapter *adapter)
{
	int peer;

	if (!mutex_trylock(&adapter->dma_lock))
		return;
	for (peer = 0; peer < PORPOISE_MAX_PEERS; peer++)
		try_engine(&adapter->links[peer]);
	mutex_unlock(&adapter->dma_lock);
}

/* No lock is held while the engine runs, so a stuck one delays only this link's next greeting. */
static int copy_on_link(struct transfer *transfer, struct pp_end *end, size_t offset)
{
	struct pp_link *link = end->link;
	phys_addr_t far;
	int error;

	pp_lock();
	far = link->far_start + end->far_offset + offset;
	transfer->channel = link->adapter->dma;
	if (!link->live || !pp_end_is_live(end))
		error = -ENOLINK;
	else
		error = link->engine_proven && *pp_dma_engine(link->adapter) ? 0 : -EOPNOTSUPP;
	link->copying = !error;
	end->copying = !error;
	pp_unlock();
	if (error)
		return error;

	error = copy_at(transfer, far);
	if (!error)
		atomic64_add(transfer->size, &link->counters[PP_DMA_BYTES]);
	else if (error != -EOPNOTSUPP)
		pp_count(link, PP_DMA_ERRORS);

	pp_lock();
	link->copying = false;
	end->copying = false;
	if (!pp_end_is_live(end))
		pp_end_release(end);
	pp_unlock();
	return error;
}

/* The range has been checked against the grant. */
int pp_dma_copy(struct pp_end *end, const struct porpoise_copy *copy)
{
	struct transfer transfer = {
		.pulls = copy->direction == PORPOISE_COPY_PULL,
		.size = copy->size,
	};
	struct pp_adapter *adapter = end->link->adapter;
	int error;

	if (!adapter)
		return -EOPNOTSUPP;
	error = hold_local(&transfer, copy->address) ?: mutex_lock_killable(&adapter->dma_lock);
	if (!error) {
		try_engine(end->link);
		error = copy_on_link(&transfer, end, copy->offset);
		mutex_unlock(&adapter->dma_lock);
	}
	let_go_local(&transfer);
	return error;
}
