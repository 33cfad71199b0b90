// SPDX-License-Identifier: GPL-2.0 OR MIT
/* porpoise_ntb maps other hosts' memory through any NTB. This file loads it, and has its lock. */
#include <linux/module.h>

#include "porpoise.h"

/* Words on the wire are written whole, and names index arrays. */
static_assert(BITS_PER_LONG == 64);

static DEFINE_MUTEX(control_lock);
static DECLARE_WAIT_QUEUE_HEAD(progress_made);
static unsigned long progress;

void pp_lock(void)
{
	mutex_lock(&control_lock);
}

void pp_unlock(void)
{
	/* Here, so that no handler runs in the middle of the step that sent its message. */
	pp_mail_loop_back();
	mutex_unlock(&control_lock);
}

void pp_note_progress(void)
{
	WRITE_ONCE(progress, progress + 1);
	wake_up_all(&progress_made);
}

/* Drops the lock while it waits for the peers. Returns false if the time ran out. */
bool pp_await(bool (*done)(void *), void *argument, unsigned long timeout)
{
	while (!done(argument)) {
		unsigned long seen = progress;

		if (!timeout)
			return false;
		pp_unlock();
		timeout = wait_event_timeout(progress_made, READ_ONCE(progress) != seen, timeout);
		pp_lock();
	}
	return true;
}

static int __init porpoise_init(void)
{
	int error = pp_monitor_start();

	if (error)
		return error;
	error = pp_sysfs_start();
	if (error)
		goto stop_monitor;
	error = pp_adapters_start();
	if (error)
		goto stop_sysfs;
	error = pp_control_start();
	if (!error)
		return 0;

	pp_adapters_stop();
	pp_pool_destroy();
stop_sysfs:
	pp_sysfs_stop();
stop_monitor:
	pp_monitor_stop();
	return error;
}
module_init(porpoise_init);

/* Every descriptor holds the module, so only the peers' grants are left, and go with the links. */
static void __exit porpoise_exit(void)
{
	pp_control_stop();
	pp_adapters_stop();
	pp_pool_destroy();
	pp_sysfs_stop();
	pp_monitor_stop();
}
module_exit(porpoise_exit);

MODULE_DESCRIPTION("Porpoise: shared memory between hosts over PCIe NTB");
MODULE_LICENSE("Dual MIT/GPL");
/* This also gives it a srcversion, by which an upgrade knows whether to reload it. */
MODULE_VERSION(PORPOISE_RELEASE);
