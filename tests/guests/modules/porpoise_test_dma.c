// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A DMA_MEMCPY engine for tests, in guests that have no real one: a work item does the copying.
 * It takes bus addresses to be physical, which they are without an IOMMU.
 */
#include <linux/dma-mapping.h>
#include <linux/dmaengine.h>
#include <linux/io.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#define CHANNELS	4
#define SLICE		SZ_256K

struct test_transfer {
	struct dma_async_tx_descriptor descriptor;
	struct list_head node;
	dma_addr_t to;
	dma_addr_t from;
	size_t size;
};

struct test_channel {
	struct dma_chan chan;
	struct work_struct work;
	spinlock_t lock;		/* guards the rest, and the cookies */
	struct list_head submitted;
	struct list_head issued;
	unsigned int terminations;
	dma_cookie_t last_failure;
	bool hung;
};

static bool fail;
module_param(fail, bool, 0644);
MODULE_PARM_DESC(fail, "Transfers copy nothing, and end with DMA_TRANS_WRITE_FAILED");

static bool lose;
module_param(lose, bool, 0644);
MODULE_PARM_DESC(lose, "Transfers copy nothing, and report success");

static bool hang;
module_param(hang, bool, 0644);
MODULE_PARM_DESC(hang, "A channel that starts a transfer stops until it is terminated");

static unsigned long transfers;
module_param(transfers, ulong, 0444);
MODULE_PARM_DESC(transfers, "Counts the transfers that succeeded");
static DEFINE_SPINLOCK(transfers_lock);

static struct platform_device *platform;
static struct dma_device engine;
static struct test_channel channels[CHANNELS];

static struct test_channel *to_channel(struct dma_chan *chan)
{
	return container_of(chan, struct test_channel, chan);
}

/*
 * For RAM, memremap() gives the kernel's own mapping. Elsewhere, a request for write-back is the
 * one kind that takes on whatever type the client holds the range with, and so cannot conflict.
 */
static bool copy_memory(struct test_channel *channel, const struct test_transfer *transfer,
			unsigned int terminations)
{
	void *to = memremap(transfer->to, transfer->size, MEMREMAP_WB);
	void *from = memremap(transfer->from, transfer->size, MEMREMAP_WB);
	size_t done = 0;

	while (to && from && done < transfer->size &&
	       READ_ONCE(channel->terminations) == terminations) {
		size_t size = min_t(size_t, transfer->size - done, SLICE);

		memcpy(to + done, from + done, size);
		done += size;
		cond_resched();
	}
	/* The data before the completion; pairs with the lock in test_tx_status(). */
	wmb();
	if (to)
		memunmap(to);
	if (from)
		memunmap(from);
	return done == transfer->size;
}

static struct test_transfer *take_transfer(struct test_channel *channel, unsigned int *terminations)
{
	struct test_transfer *transfer;

	spin_lock_irq(&channel->lock);
	transfer = list_first_entry_or_null(&channel->issued, struct test_transfer, node);
	if (transfer && READ_ONCE(hang))
		channel->hung = true;
	if (channel->hung)
		transfer = NULL;
	if (transfer)
		list_del(&transfer->node);
	*terminations = channel->terminations;
	spin_unlock_irq(&channel->lock);
	return transfer;
}

/* Returns false if the channel was terminated meanwhile, and so owes no callback. */
static bool complete_cookie(struct test_channel *channel, dma_cookie_t cookie, bool copied,
			    unsigned int terminations)
{
	bool wanted;

	spin_lock_irq(&channel->lock);
	wanted = channel->terminations == terminations;
	if (wanted) {
		channel->chan.completed_cookie = cookie;
		if (!copied)
			channel->last_failure = cookie;
		spin_lock(&transfers_lock);
		transfers += copied;
		spin_unlock(&transfers_lock);
	}
	spin_unlock_irq(&channel->lock);
	return wanted;
}

static void call_back(struct test_transfer *transfer, bool copied)
{
	struct dma_async_tx_descriptor *descriptor = &transfer->descriptor;
	struct dmaengine_result result = {
		.result = copied ? DMA_TRANS_NOERROR : DMA_TRANS_WRITE_FAILED,
		.residue = copied ? 0 : transfer->size,
	};

	/* Real engines call from a tasklet, where the client must not sleep. */
	local_bh_disable();
	if (descriptor->callback_result)
		descriptor->callback_result(descriptor->callback_param, &result);
	else if (descriptor->callback)
		descriptor->callback(descriptor->callback_param);
	local_bh_enable();
}

static void run_transfers(struct work_struct *work)
{
	struct test_channel *channel = container_of(work, struct test_channel, work);
	struct test_transfer *transfer;
	unsigned int terminations;

	while ((transfer = take_transfer(channel, &terminations))) {
		bool copied = !READ_ONCE(fail) &&
			      (READ_ONCE(lose) || copy_memory(channel, transfer, terminations));

		dma_descriptor_unmap(&transfer->descriptor);
		if (complete_cookie(channel, transfer->descriptor.cookie, copied, terminations))
			call_back(transfer, copied);
		kfree(transfer);
	}
}

static dma_cookie_t test_submit(struct dma_async_tx_descriptor *descriptor)
{
	struct test_transfer *transfer = container_of(descriptor, struct test_transfer, descriptor);
	struct dma_chan *chan = descriptor->chan;
	struct test_channel *channel = to_channel(chan);
	unsigned long flags;
	dma_cookie_t cookie;

	spin_lock_irqsave(&channel->lock, flags);
	cookie = chan->cookie == S32_MAX ? DMA_MIN_COOKIE : chan->cookie + 1;
	chan->cookie = cookie;
	descriptor->cookie = cookie;
	list_add_tail(&transfer->node, &channel->submitted);
	spin_unlock_irqrestore(&channel->lock, flags);
	return cookie;
}

static struct dma_async_tx_descriptor *test_prep_memcpy(struct dma_chan *chan, dma_addr_t to,
							dma_addr_t from, size_t size,
							unsigned long flags)
{
	struct test_transfer *transfer = size ? kzalloc(sizeof(*transfer), GFP_NOWAIT) : NULL;

	if (!transfer)
		return NULL;
	dma_async_tx_descriptor_init(&transfer->descriptor, chan);
	transfer->descriptor.flags = flags;
	transfer->descriptor.tx_submit = test_submit;
	transfer->to = to;
	transfer->from = from;
	transfer->size = size;
	return &transfer->descriptor;
}

static void test_issue_pending(struct dma_chan *chan)
{
	struct test_channel *channel = to_channel(chan);
	unsigned long flags;

	spin_lock_irqsave(&channel->lock, flags);
	list_splice_tail_init(&channel->submitted, &channel->issued);
	spin_unlock_irqrestore(&channel->lock, flags);
	queue_work(system_unbound_wq, &channel->work);
}

static enum dma_status test_tx_status(struct dma_chan *chan, dma_cookie_t cookie,
				      struct dma_tx_state *state)
{
	struct test_channel *channel = to_channel(chan);
	enum dma_status status = DMA_ERROR;
	unsigned long flags;

	spin_lock_irqsave(&channel->lock, flags);
	if (cookie != channel->last_failure)
		status = dma_async_is_complete(cookie, chan->completed_cookie, chan->cookie);
	if (state)
		*state = (struct dma_tx_state){ .last = chan->completed_cookie,
						.used = chan->cookie };
	spin_unlock_irqrestore(&channel->lock, flags);
	return status;
}

/* A copy in progress stops at the end of its slice, which test_synchronize() waits for. */
static int test_terminate_all(struct dma_chan *chan)
{
	struct test_channel *channel = to_channel(chan);
	struct test_transfer *transfer, *next;
	unsigned long flags;
	LIST_HEAD(dropped);

	spin_lock_irqsave(&channel->lock, flags);
	list_splice_init(&channel->submitted, &dropped);
	list_splice_init(&channel->issued, &dropped);
	WRITE_ONCE(channel->terminations, channel->terminations + 1);
	channel->hung = false;
	spin_unlock_irqrestore(&channel->lock, flags);

	list_for_each_entry_safe(transfer, next, &dropped, node) {
		dma_descriptor_unmap(&transfer->descriptor);
		kfree(transfer);
	}
	return 0;
}

static void test_synchronize(struct dma_chan *chan)
{
	flush_work(&to_channel(chan)->work);
}

static void test_free_chan_resources(struct dma_chan *chan)
{
	test_terminate_all(chan);
	test_synchronize(chan);
}

/* The core warns of an engine without this. The engine is static, and its users pin the module. */
static void test_release(struct dma_device *device)
{
}

static void describe_engine(void)
{
	struct test_channel *channel;

	engine.dev = &platform->dev;
	dma_cap_set(DMA_MEMCPY, engine.cap_mask);
	engine.device_prep_dma_memcpy = test_prep_memcpy;
	engine.device_issue_pending = test_issue_pending;
	engine.device_tx_status = test_tx_status;
	engine.device_terminate_all = test_terminate_all;
	engine.device_synchronize = test_synchronize;
	engine.device_free_chan_resources = test_free_chan_resources;
	engine.device_release = test_release;
	INIT_LIST_HEAD(&engine.channels);

	for (channel = channels; channel < channels + CHANNELS; channel++) {
		INIT_WORK(&channel->work, run_transfers);
		spin_lock_init(&channel->lock);
		INIT_LIST_HEAD(&channel->submitted);
		INIT_LIST_HEAD(&channel->issued);
		channel->chan.device = &engine;
		list_add_tail(&channel->chan.device_node, &engine.channels);
	}
}

static int test_probe(struct platform_device *device)
{
	platform = device;
	describe_engine();
	return dma_set_mask_and_coherent(&device->dev, DMA_BIT_MASK(64)) ?:
	       dmaenginem_async_device_register(&engine);
}

/* The core finds the engine's module through its device's driver. */
static struct platform_driver test_driver = {
	.driver.name = KBUILD_MODNAME,
};

static int __init test_init(void)
{
	return PTR_ERR_OR_ZERO(platform_create_bundle(&test_driver, test_probe, NULL, 0, NULL, 0));
}
module_init(test_init);

static void __exit test_exit(void)
{
	platform_device_unregister(platform);
	platform_driver_unregister(&test_driver);
}
module_exit(test_exit);

MODULE_DESCRIPTION("A software DMA engine for tests");
MODULE_LICENSE("Dual MIT/GPL");
