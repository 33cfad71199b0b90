// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * An NTB client that lets tests of the virtual NTB make any call, even those that ntb_tool would
 * put right first. Write a name and up to four numbers to porpoise_test_client/DEVICE in debugfs,
 * and read the result back. One caller at a time.
 */
#include <linux/debugfs.h>
#include <linux/dma-mapping.h>
#include <linux/dmaengine.h>
#include <linux/io.h>
#include <linux/module.h>
#include <linux/ntb.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#define DMA_PATIENCE	(2 * HZ)
#define PAGE_PATTERN	0x5a

struct client {
	struct ntb_dev *ntb;
	struct dentry *file;
	s64 result;
	u64 link_history;	/* a hexadecimal digit for the mask at each event, newest lowest */
	u64 link_events;
	u64 doorbell_events;
	u64 message_events;
	struct completion dma_done;
	bool dma_failed;
};

static struct dentry *folder;

static void on_dma_done(void *context, const struct dmaengine_result *result)
{
	struct client *client = context;

	client->dma_failed = result->result != DMA_TRANS_NOERROR;
	complete(&client->dma_done);
}

static int run_transfer(struct client *client, struct dma_chan *chan, dma_addr_t to,
			dma_addr_t from, size_t size)
{
	struct dma_async_tx_descriptor *transfer;
	bool done;

	transfer = dmaengine_prep_dma_memcpy(chan, to, from, size, DMA_PREP_INTERRUPT);
	if (!transfer)
		return -ENOMEM;
	transfer->callback_result = on_dma_done;
	transfer->callback_param = client;
	init_completion(&client->dma_done);
	dmaengine_submit(transfer);
	dma_async_issue_pending(chan);
	done = wait_for_completion_timeout(&client->dma_done, DMA_PATIENCE);
	dmaengine_terminate_sync(chan);
	if (!done)
		return -ETIMEDOUT;
	return client->dma_failed ? -EIO : 0;
}

static int copy_through(struct client *client, struct dma_chan *chan, phys_addr_t target,
			struct page *page)
{
	struct device *dev = chan->device->dev;
	dma_addr_t to = dma_map_resource(dev, target, PAGE_SIZE, DMA_FROM_DEVICE, 0);
	dma_addr_t from = dma_map_page(dev, page, 0, PAGE_SIZE, DMA_TO_DEVICE);
	int err = run_transfer(client, chan, to, from, PAGE_SIZE);

	dma_unmap_page(dev, from, PAGE_SIZE, DMA_TO_DEVICE);
	dma_unmap_resource(dev, to, PAGE_SIZE, DMA_FROM_DEVICE, 0);
	return err;
}

/* Copies a page of PAGE_PATTERN to a physical address that is not the kernel's RAM. */
static int dma_fill(struct client *client, phys_addr_t target)
{
	struct dma_chan *chan;
	dma_cap_mask_t wanted;
	struct page *page;
	int err = -ENOMEM;

	dma_cap_zero(wanted);
	dma_cap_set(DMA_MEMCPY, wanted);
	chan = dma_request_chan_by_mask(&wanted);
	if (IS_ERR(chan))
		return PTR_ERR(chan);
	page = alloc_page(GFP_KERNEL);
	if (page) {
		memset(page_address(page), PAGE_PATTERN, PAGE_SIZE);
		err = copy_through(client, chan, target, page);
		__free_page(page);
	}
	dma_release_channel(chan);
	return err;
}

/* A fault for slub_debug to find. */
static int overrun(size_t size)
{
	char *object = kmalloc(size, GFP_KERNEL);

	if (!object)
		return -ENOMEM;
	OPTIMIZER_HIDE_VAR(object);
	object[size] = 0;
	kfree(object);
	return 0;
}

static s64 window_address(struct ntb_dev *ntb, int widx)
{
	phys_addr_t base;

	return ntb_peer_mw_get_addr(ntb, widx, &base, NULL) ?: (s64)base;
}

static s64 address_align(struct ntb_dev *ntb, int pidx, int widx)
{
	resource_size_t align;

	return ntb_mw_get_align(ntb, pidx, widx, &align, NULL, NULL) ?: (s64)align;
}

static int message_sender(struct ntb_dev *ntb, int midx)
{
	int pidx = -EINVAL;

	ntb_msg_read(ntb, &pidx, midx);
	return pidx;
}

static s64 call_kernel(struct client *client, const char *name, const s64 *n)
{
	struct ntb_dev *ntb = client->ntb;

	if (!strcmp(name, "hold_wc"))
		return !!devm_ioremap_wc(&ntb->dev, n[0], n[1]);
	if (!strcmp(name, "hold_cached"))
		return !IS_ERR(devm_memremap(&ntb->dev, n[0], n[1], MEMREMAP_WB));
	if (!strcmp(name, "dma_fill"))
		return dma_fill(client, n[0]);
	if (!strcmp(name, "overrun"))
		return overrun(n[0]);
	if (!strcmp(name, "warn"))
		return WARN_ON(n[0]);
	return -ENOENT;
}

static s64 call_registers(struct client *client, const char *name, const s64 *n)
{
	struct ntb_dev *ntb = client->ntb;

	if (!strcmp(name, "db_read"))
		return ntb_db_read(ntb);
	if (!strcmp(name, "db_clear"))
		return ntb_db_clear(ntb, n[0]);
	if (!strcmp(name, "db_clear_mask"))
		return ntb_db_clear_mask(ntb, n[0]);
	if (!strcmp(name, "peer_db_set"))
		return ntb_peer_db_set(ntb, n[0]);
	if (!strcmp(name, "doorbell_events"))
		return READ_ONCE(client->doorbell_events);
	if (!strcmp(name, "spad_count"))
		return ntb_spad_count(ntb);
	if (!strcmp(name, "spad_read"))
		return ntb_spad_read(ntb, n[0]);
	if (!strcmp(name, "peer_spad_write"))
		return ntb_peer_spad_write(ntb, n[0], n[1], n[2]);
	if (!strcmp(name, "msg_read_sts"))
		return ntb_msg_read_sts(ntb);
	if (!strcmp(name, "msg_clear_sts"))
		return ntb_msg_clear_sts(ntb, n[0]);
	if (!strcmp(name, "msg_clear_mask"))
		return ntb_msg_clear_mask(ntb, n[0]);
	if (!strcmp(name, "msg_read"))
		return ntb_msg_read(ntb, NULL, n[0]);
	if (!strcmp(name, "message_sender"))
		return message_sender(ntb, n[0]);
	if (!strcmp(name, "peer_msg_write"))
		return ntb_peer_msg_write(ntb, n[0], n[1], n[2]);
	if (!strcmp(name, "message_events"))
		return READ_ONCE(client->message_events);
	return call_kernel(client, name, n);
}

static s64 call(struct client *client, const char *name, const s64 *n)
{
	struct ntb_dev *ntb = client->ntb;

	if (!strcmp(name, "port_number"))
		return ntb_port_number(ntb);
	if (!strcmp(name, "peer_port_number"))
		return ntb_peer_port_number(ntb, n[0]);
	if (!strcmp(name, "link_enable"))
		return ntb_link_enable(ntb, NTB_SPEED_AUTO, NTB_WIDTH_AUTO);
	if (!strcmp(name, "link_disable"))
		return ntb_link_disable(ntb);
	if (!strcmp(name, "link_is_up"))
		return ntb_link_is_up(ntb, NULL, NULL);
	if (!strcmp(name, "link_history"))
		return READ_ONCE(client->link_history);
	if (!strcmp(name, "link_events"))
		return READ_ONCE(client->link_events);
	if (!strcmp(name, "mw_count"))
		return ntb_mw_count(ntb, n[0]);
	if (!strcmp(name, "address_align"))
		return address_align(ntb, n[0], n[1]);
	if (!strcmp(name, "window_address"))
		return window_address(ntb, n[0]);
	if (!strcmp(name, "mw_set_trans"))
		return ntb_mw_set_trans(ntb, n[0], n[1], n[2], n[3]);
	if (!strcmp(name, "mw_clear_trans"))
		return ntb_mw_clear_trans(ntb, n[0], n[1]);
	if (!strcmp(name, "peer_mw_set_trans"))
		return ntb_peer_mw_set_trans(ntb, n[0], n[1], n[2], n[3]);
	return call_registers(client, name, n);
}

static ssize_t write_call(struct file *file, const char __user *from, size_t size, loff_t *offset)
{
	struct client *client = file->private_data;
	char text[128] = "", name[32];
	s64 n[4] = {};

	if (size >= sizeof(text) || copy_from_user(text, from, size) ||
	    sscanf(text, "%31s %lld %lld %lld %lld", name, &n[0], &n[1], &n[2], &n[3]) < 1)
		return -EINVAL;
	client->result = call(client, name, n);
	return size;
}

static ssize_t read_result(struct file *file, char __user *to, size_t size, loff_t *offset)
{
	struct client *client = file->private_data;
	char text[32];

	return simple_read_from_buffer(to, size, offset, text,
				       scnprintf(text, sizeof(text), "%lld\n", client->result));
}

static const struct file_operations call_operations = {
	.owner = THIS_MODULE,
	.open = simple_open,
	.read = read_result,
	.write = write_call,
};

static void on_link(void *context)
{
	struct client *client = context;

	client->link_history = client->link_history << 4 | ntb_link_is_up(client->ntb, NULL, NULL);
	client->link_events++;
}

static void on_doorbell(void *context, int vector)
{
	((struct client *)context)->doorbell_events++;
}

static void on_message(void *context)
{
	((struct client *)context)->message_events++;
}

static const struct ntb_ctx_ops events = {
	.link_event = on_link,
	.db_event = on_doorbell,
	.msg_event = on_message,
};

static int client_probe(struct ntb_client *driver, struct ntb_dev *ntb)
{
	struct client *client = devm_kzalloc(&ntb->dev, sizeof(*client), GFP_KERNEL);
	int err;

	if (!client)
		return -ENOMEM;
	client->ntb = ntb;
	err = ntb_set_ctx(ntb, client, &events);
	if (err)
		return err;
	client->file = debugfs_create_file(dev_name(&ntb->dev), 0600, folder, client,
					   &call_operations);
	return 0;
}

static void client_remove(struct ntb_client *driver, struct ntb_dev *ntb)
{
	struct client *client = ntb->ctx;

	debugfs_remove(client->file);
	ntb_clear_ctx(ntb);
}

static struct ntb_client driver = {
	.ops = { .probe = client_probe, .remove = client_remove },
};

static int __init client_init(void)
{
	int err;

	folder = debugfs_create_dir(KBUILD_MODNAME, NULL);
	err = ntb_register_client(&driver);
	if (err)
		debugfs_remove(folder);
	return err;
}
module_init(client_init);

static void __exit client_exit(void)
{
	ntb_unregister_client(&driver);
	debugfs_remove(folder);
}
module_exit(client_exit);

MODULE_DESCRIPTION("Makes NTB calls for tests");
MODULE_LICENSE("Dual MIT/GPL");
