// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What admins read: /sys/class/misc/porpoise for the pool, and /sys/class/porpoise for links. */
#include <linux/device.h>

#include "porpoise.h"

static struct class link_class = { .name = "porpoise" };

/* Copies text that changes under the lock. */
static ssize_t show_text(char *page, const char *text)
{
	ssize_t length;

	pp_lock();
	length = sysfs_emit(page, "%s\n", text);
	pp_unlock();
	return length;
}

static ssize_t pool_bytes_show(struct device *device, struct device_attribute *file, char *page)
{
	return sysfs_emit(page, "%zu\n", pp_blocks_limit());
}
static DEVICE_ATTR_RO(pool_bytes);

static ssize_t pool_used_bytes_show(struct device *device, struct device_attribute *file,
				    char *page)
{
	struct porpoise_pool_info info;

	pp_blocks_measure(&info);
	return sysfs_emit(page, "%llu\n", info.used);
}
static DEVICE_ATTR_RO(pool_used_bytes);

static ssize_t pool_source_show(struct device *device, struct device_attribute *file, char *page)
{
	if (!pp_blocks_limit())
		return sysfs_emit(page, "none\n");
	return sysfs_emit(page, "%s\n", pp_pool.reserved ? "reserved" : "allocated");
}
static DEVICE_ATTR_RO(pool_source);

static ssize_t pool_advice_show(struct device *device, struct device_attribute *file, char *page)
{
	return show_text(page, pp_pool.advice);
}
static DEVICE_ATTR_RO(pool_advice);

static ssize_t connections_show(struct device *device, struct device_attribute *file, char *page)
{
	return sysfs_emit(page, "%u\n", READ_ONCE(pp_end_count));
}
static DEVICE_ATTR_RO(connections);

static struct attribute *pool_files[] = {
	&dev_attr_pool_bytes.attr,
	&dev_attr_pool_used_bytes.attr,
	&dev_attr_pool_source.attr,
	&dev_attr_pool_advice.attr,
	&dev_attr_connections.attr,
	NULL,
};

static const struct attribute_group pool_group = { .attrs = pool_files };
const struct attribute_group *pp_pool_groups[] = { &pool_group, NULL };

static ssize_t state_show(struct device *device, struct device_attribute *file, char *page)
{
	static const char *const names[] = {
		[PORPOISE_LINK_DOWN] = "down",
		[PORPOISE_LINK_DISABLED] = "disabled",
		[PORPOISE_LINK_CONNECTING] = "connecting",
		[PORPOISE_LINK_REFUSED] = "refused",
		[PORPOISE_LINK_UP] = "up",
	};
	u32 state;

	pp_lock();
	state = pp_link_state(dev_get_drvdata(device));
	pp_unlock();
	return sysfs_emit(page, "%s\n", names[state]);
}
static DEVICE_ATTR_RO(state);

static ssize_t problem_show(struct device *device, struct device_attribute *file, char *page)
{
	struct pp_link *link = dev_get_drvdata(device);

	return show_text(page, link->problem);
}
static DEVICE_ATTR_RO(problem);

static ssize_t peer_node_show(struct device *device, struct device_attribute *file, char *page)
{
	struct pp_link *link = dev_get_drvdata(device);

	return sysfs_emit(page, "%u\n", READ_ONCE(link->peer_node));
}
static DEVICE_ATTR_RO(peer_node);

static ssize_t window_bytes_show(struct device *device, struct device_attribute *file, char *page)
{
	struct pp_link *link = dev_get_drvdata(device);

	return sysfs_emit(page, "%zu\n", READ_ONCE(link->live) ? READ_ONCE(link->far_size) : 0);
}
static DEVICE_ATTR_RO(window_bytes);

static ssize_t dma_engine_show(struct device *device, struct device_attribute *file, char *page)
{
	struct pp_link *link = dev_get_drvdata(device);

	/* The channel, and so its name, stays for as long as this file does. */
	return show_text(page, pp_dma_engine(link->adapter));
}
static DEVICE_ATTR_RO(dma_engine);

static struct attribute *link_files[] = {
	&dev_attr_state.attr,
	&dev_attr_problem.attr,
	&dev_attr_peer_node.attr,
	&dev_attr_window_bytes.attr,
	&dev_attr_dma_engine.attr,
	NULL,
};

static const char *const counter_names[PP_COUNTERS] = {
	[PP_LINK_UPS] = "link_ups",
	[PP_LINK_DOWNS] = "link_downs",
	[PP_SILENT_FAILURES] = "silent_failures",
	[PP_SESSIONS_LOST] = "sessions_lost",
	[PP_BAD_GREETINGS] = "bad_greetings",
	[PP_BAD_MESSAGES] = "bad_messages",
	[PP_MESSAGES_SENT] = "messages_sent",
	[PP_MESSAGES_RECEIVED] = "messages_received",
	[PP_BELLS_SENT] = "bells_sent",
	[PP_BELLS_RECEIVED] = "bells_received",
	[PP_BELL_OVERRUNS] = "bell_overruns",
	[PP_REVOCATIONS] = "revocations",
	[PP_DUMMY_FAULTS] = "dummy_faults",
	[PP_DMA_BYTES] = "dma_bytes",
	[PP_DMA_ERRORS] = "dma_errors",
};

static struct device_attribute counters[PP_COUNTERS];
static struct attribute *counter_files[PP_COUNTERS + 1];

static ssize_t counter_show(struct device *device, struct device_attribute *file, char *page)
{
	struct pp_link *link = dev_get_drvdata(device);

	return sysfs_emit(page, "%lld\n", atomic64_read(&link->counters[file - counters]));
}

static const struct attribute_group link_group = { .attrs = link_files };
static const struct attribute_group counter_group = { .name = "counters", .attrs = counter_files };
static const struct attribute_group *link_groups[] = { &link_group, &counter_group, NULL };

int pp_sysfs_start(void)
{
	int counter;

	for (counter = 0; counter < PP_COUNTERS; counter++) {
		sysfs_attr_init(&counters[counter].attr);
		counters[counter].attr.name = counter_names[counter];
		counters[counter].attr.mode = 0444;
		counters[counter].show = counter_show;
		counter_files[counter] = &counters[counter].attr;
	}
	return class_register(&link_class);
}

void pp_sysfs_stop(void)
{
	class_unregister(&link_class);
}

/* A link works without its folder. */
void pp_sysfs_add(struct pp_adapter *adapter)
{
	int peer;

	for (peer = 0; peer < adapter->peers; peer++) {
		struct pp_link *link = &adapter->links[peer];

		link->device = device_create_with_groups(&link_class, &adapter->ntb->dev, 0, link,
							 link_groups, "link%u.%d",
							 link->number / PORPOISE_MAX_PEERS, peer);
	}
}

void pp_sysfs_remove(struct pp_adapter *adapter)
{
	int peer;

	for (peer = 0; peer < adapter->peers; peer++)
		if (!IS_ERR(adapter->links[peer].device))
			device_unregister(adapter->links[peer].device);
}
