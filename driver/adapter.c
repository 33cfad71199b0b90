// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The client of the NTB API: binds to devices, takes their interrupts, and runs their links. */
#include <linux/dma-map-ops.h>
#include <linux/pci.h>

#include "porpoise.h"

#define PEER_PATIENCE	(2 * HZ)
#define LONGEST_PAUSE	HZ

struct pp_adapter pp_adapters[PORPOISE_MAX_ADAPTERS];

static struct pp_link *links_end(struct pp_adapter *adapter)
{
	return adapter->links + adapter->peers;
}

/*
 * Each port listens to two doorbell bits: one for programs' bells and one for the driver's work.
 * A doorbell reaches all peers, so ports that have to share a bit only wake each other in vain.
 */
static u64 doorbell_bit(struct pp_adapter *adapter, int port, bool for_work)
{
	u64 bits = ntb_db_valid_mask(adapter->ntb);
	unsigned int skipped = (adapter->peers > 1 ? 2 * port : 0) + for_work;

	for (skipped %= hweight64(bits); skipped; skipped--)
		bits &= bits - 1;
	return bits & -bits;
}

/* The caller holds the lock, or link->access on a live link. */
void pp_adapter_ring(struct pp_link *link, bool for_work)
{
	struct ntb_dev *ntb = link->adapter->ntb;
	int port = ntb_peer_logical_port_number(ntb, link->peer);

	ntb_peer_db_set(ntb, doorbell_bit(link->adapter, port, for_work));
}

void pp_adapter_work_soon(struct pp_adapter *adapter)
{
	mod_delayed_work(system_highpri_wq, &adapter->work, 0);
}

/* Returns whether there is work left. */
static bool receive_bells(struct pp_adapter *adapter)
{
	struct pp_link *link;
	bool has_work = false;

	for (link = adapter->links; link < links_end(adapter); link++)
		has_work |= pp_bells_receive(link);
	return has_work;
}

/* Returns the bits that are still set. That read also makes the clearing land before we look. */
static u64 clear_doorbells(struct pp_adapter *adapter, u64 bits)
{
	ntb_db_clear(adapter->ntb, bits);
	return ntb_db_read(adapter->ntb);
}

static void on_doorbell(void *context, int vector)
{
	struct pp_adapter *adapter = context;
	u64 ours = adapter->own_bell | adapter->own_call;
	bool has_work;
	u64 rung;

	/* First, since each read of the chip would add a microsecond to the wake-up. */
	receive_bells(adapter);
	rung = ntb_db_read(adapter->ntb) & ours;
	has_work = rung != adapter->own_bell || ours == adapter->own_bell;
	/* The bit may have rung again meanwhile, and may then raise no further interrupt. */
	has_work |= (clear_doorbells(adapter, rung) & ours) != 0;
	if (receive_bells(adapter) || has_work)
		pp_adapter_work_soon(adapter);
}

static void on_link_event(void *context)
{
	struct pp_adapter *adapter = context;
	u64 carrier = ntb_link_is_up(adapter->ntb, NULL, NULL);
	u64 changed = carrier ^ adapter->carrier;
	struct pp_link *link;

	/* A failure may be over already. But a switch also reports ports that are not up yet. */
	if (adapter->peers == 1)
		changed = 1;
	adapter->carrier = carrier;
	for (link = adapter->links; link < links_end(adapter); link++)
		if (changed & BIT_ULL(link->peer))
			pp_link_break(link);
	pp_adapter_work_soon(adapter);
}

static const struct ntb_ctx_ops context_ops = {
	.link_event = on_link_event,
	.db_event = on_doorbell,
};

/* Greetings are repeated, ever more slowly, until every link is up or has no carrier. */
static void send_greetings(struct pp_adapter *adapter)
{
	bool again = time_after_eq(jiffies, adapter->repeat_at), pending = false;
	struct pp_link *link;

	for (link = adapter->links; link < links_end(adapter); link++) {
		if (link->stage == PP_IDLE || link->stage == PP_UP)
			continue;
		pp_greeting_send(link, again);
		pending = true;
	}
	if (!pending)
		return;
	if (again)
		adapter->pause = min_t(unsigned long, 2 * adapter->pause, LONGEST_PAUSE);
	if (again || time_after(adapter->repeat_at, jiffies + adapter->pause))
		adapter->repeat_at = jiffies + adapter->pause;
	queue_delayed_work(system_highpri_wq, &adapter->work, adapter->pause);
}

static void poll_links(struct pp_adapter *adapter)
{
	struct pp_link *link;
	u64 carrier;

	clear_doorbells(adapter, adapter->own_bell | adapter->own_call);
	receive_bells(adapter);
	carrier = ntb_link_is_up(adapter->ntb, NULL, NULL);
	pp_greeting_collect(adapter);
	for (link = adapter->links; link < links_end(adapter); link++)
		pp_link_poll(link, carrier & BIT_ULL(link->peer));
	send_greetings(adapter);
}

static void work(struct work_struct *item)
{
	struct pp_adapter *adapter = container_of(item, struct pp_adapter, work.work);

	pp_lock();
	if (adapter->ntb)
		poll_links(adapter);
	pp_note_progress();
	pp_unlock();
	pp_dma_try_engine(adapter);
}

static bool all_have_left(void *argument)
{
	struct pp_adapter *adapter = argument;
	struct pp_link *link;

	for (link = adapter->links; link < links_end(adapter); link++)
		if (link->stage != PP_IDLE && !adapter->enabled)
			return false;
	return true;
}

/* A peer acknowledges mail only once the link is up on its side too. */
static bool known_peers_are_back(void *argument)
{
	struct pp_adapter *adapter = argument;
	struct pp_link *link;

	for (link = adapter->links; link < links_end(adapter); link++)
		if (link->peer_node && (!link->live || link->acknowledged < link->sync))
			return false;
	return true;
}

static void disable(struct pp_adapter *adapter, enum pp_off_reason reason)
{
	struct pp_link *link;

	adapter->enabled = false;
	for (link = adapter->links; link < links_end(adapter); link++)
		pp_link_leave(link, reason);
	pp_adapter_work_soon(adapter);
	/* The work item gives up on a silent peer. */
	pp_await(all_have_left, adapter, MAX_SCHEDULE_TIMEOUT);
	if (!adapter->ntb || adapter->enabled)
		return;
	/* The secondary side of some chips cannot do this, nor enable. The peer has been told. */
	ntb_link_disable(adapter->ntb);
}

static void enable(struct pp_adapter *adapter)
{
	adapter->enabled = true;
	ntb_link_enable(adapter->ntb, NTB_SPEED_AUTO, NTB_WIDTH_AUTO);
	pp_adapter_work_soon(adapter);
}

int pp_adapter_enable(struct pp_adapter *adapter, bool enabled)
{
	if (!adapter->ntb || adapter->departing)
		return -ENODEV;
	if (enabled == adapter->enabled)
		return 0;
	if (enabled) {
		enable(adapter);
		pp_await(known_peers_are_back, adapter, PEER_PATIENCE);
	} else {
		disable(adapter, PP_OFF_DISABLED);
	}
	pp_control_note_links();
	return 0;
}

/* The one that the device had before, or else the first that nobody has had. */
static struct pp_adapter *slot_for(const char *name)
{
	struct pp_adapter *adapter;

	for (adapter = pp_adapters; adapter < pp_adapters + PORPOISE_MAX_ADAPTERS; adapter++) {
		if (!adapter->name[0])
			strscpy(adapter->name, name, sizeof(adapter->name));
		if (!strcmp(adapter->name, name))
			return adapter;
	}
	return NULL;
}

static int check_device(struct ntb_dev *ntb)
{
	int peers = ntb_peer_port_count(ntb);

	if (peers < 1 || peers > PORPOISE_MAX_PEERS || !ntb_db_valid_mask(ntb)) {
		dev_err(&ntb->dev, "it has %d peers and %d doorbells, but needs 1 to %d and some\n",
			peers, (int)hweight64(ntb_db_valid_mask(ntb)), PORPOISE_MAX_PEERS);
		return -EOPNOTSUPP;
	}
	if (ntb_db_is_unsafe(ntb) || ntb_spad_is_unsafe(ntb)) {
		dev_err(&ntb->dev, "an erratum lets its doorbells or scratchpads hang the host\n");
		return -EOPNOTSUPP;
	}
	return 0;
}

static int map_pool(struct pp_adapter *adapter)
{
	struct device *device = &adapter->ntb->pdev->dev;

	adapter->pool_address = pp_pool_map(device, 0, pp_pool.size, DMA_BIDIRECTIONAL);
	if (!dma_mapping_error(device, adapter->pool_address)) {
		/* Programs read with no call in between. An IOMMU may claim to need one anyway. */
		if (!dma_need_sync(device, adapter->pool_address) ||
		    (device_iommu_mapped(device) && dev_is_dma_coherent(device)))
			return 0;
		pp_pool_unmap(device, adapter->pool_address, pp_pool.size, DMA_BIDIRECTIONAL);
	}
	dev_err(&adapter->ntb->dev, "it cannot reach the pool directly and coherently\n");
	return -EOPNOTSUPP;
}

static void free_memory(struct pp_adapter *adapter)
{
	struct pp_link *link;

	for (link = adapter->links; link < links_end(adapter); link++)
		if (!link->peer_may_write)
			pp_window_discard(link);
	pp_pool_unmap(&adapter->ntb->pdev->dev, adapter->pool_address, pp_pool.size,
		      DMA_BIDIRECTIONAL);
}

static int find_memory(struct pp_adapter *adapter)
{
	struct pp_link *link;
	int error = pp_pool_create(&adapter->ntb->dev, pp_window_largest(adapter->ntb)) ?:
		    map_pool(adapter);

	if (error)
		return error;
	for (link = adapter->links; link < links_end(adapter); link++) {
		error = pp_window_prepare(link);
		if (error) {
			dev_err(&adapter->ntb->dev, "the pool has no room for its mailboxes\n");
			free_memory(adapter);
			break;
		}
	}
	return error;
}

static int start(struct pp_adapter *adapter)
{
	struct ntb_dev *ntb = adapter->ntb;
	int port = ntb_logical_port_number(ntb);
	int error = pp_greeting_prepare(adapter) ?: find_memory(adapter);

	if (error)
		return error;
	adapter->own_bell = doorbell_bit(adapter, port, false);
	adapter->own_call = doorbell_bit(adapter, port, true);
	adapter->carrier = ntb_link_is_up(ntb, NULL, NULL);
	adapter->repeat_at = jiffies;
	ntb_db_set_mask(ntb, ntb_db_valid_mask(ntb));
	error = ntb_set_ctx(ntb, adapter, &context_ops);
	if (error) {
		free_memory(adapter);
		return error;
	}
	pp_dma_acquire(adapter);
	ntb_db_clear(ntb, ntb_db_valid_mask(ntb));
	ntb_db_clear_mask(ntb, adapter->own_bell | adapter->own_call);
	enable(adapter);
	return 0;
}

static void mark_unbound(struct pp_adapter *adapter)
{
	adapter->ntb = NULL;
	adapter->peers = 0;
	adapter->departing = false;
}

static int probe(struct ntb_client *client, struct ntb_dev *ntb)
{
	struct pp_adapter *adapter;
	int error = check_device(ntb);

	if (error)
		return error;
	pp_lock();
	adapter = slot_for(dev_name(&ntb->dev));
	if (adapter) {
		adapter->ntb = ntb;
		adapter->peers = ntb_peer_port_count(ntb);
		error = start(adapter);
		if (error)
			mark_unbound(adapter);
		pp_control_note_links();
	} else {
		dev_err(&ntb->dev, "a host can have at most %d adapters\n", PORPOISE_MAX_ADAPTERS);
		error = -ENOSPC;
	}
	pp_unlock();
	if (!error)
		pp_sysfs_add(adapter);
	return error;
}

/* What a peer may still write to stays taken, until the device is back and it has said hello. */
static void end_session(struct pp_link *link)
{
	if (link->peer_may_write) {
		link->session = 0;
		pp_ends_cut_off(link);
	} else {
		pp_link_forget(link);
	}
}

static void remove(struct ntb_client *client, struct ntb_dev *ntb)
{
	struct pp_adapter *adapter = ntb->ctx;
	struct pp_link *link;

	pp_sysfs_remove(adapter);
	pp_lock();
	adapter->departing = true;
	disable(adapter, PP_OFF_GONE);
	ntb_db_set_mask(ntb, ntb_db_valid_mask(ntb));
	ntb_clear_ctx(ntb);
	for (link = adapter->links; link < links_end(adapter); link++)
		end_session(link);
	free_memory(adapter);
	mark_unbound(adapter);
	pp_control_note_links();
	pp_note_progress();
	pp_unlock();
	cancel_delayed_work_sync(&adapter->work);
	pp_dma_release(adapter);
}

static struct ntb_client client = { .ops = { .probe = probe, .remove = remove } };

int pp_adapters_start(void)
{
	unsigned int number;

	for (number = 0; number < PORPOISE_MAX_ADAPTERS; number++) {
		INIT_DELAYED_WORK(&pp_adapters[number].work, work);
		mutex_init(&pp_adapters[number].dma_lock);
	}
	for (number = 0; number < PORPOISE_LOOPBACK; number++)
		pp_link_init(pp_link_find(number), &pp_adapters[number / PORPOISE_MAX_PEERS],
			     number);
	pp_link_init(&pp_loopback, NULL, PORPOISE_LOOPBACK);
	return ntb_register_client(&client);
}

void pp_adapters_stop(void)
{
	unsigned int number;

	ntb_unregister_client(&client);
	pp_lock();
	for (number = 0; number < PORPOISE_LOOPBACK; number++) {
		struct pp_link *link = pp_link_find(number);

		pp_pool.abandoned |= link->peer_may_write;
		pp_link_forget(link);
		pp_window_discard(link);
	}
	pp_unlock();
}
