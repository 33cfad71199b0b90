// SPDX-License-Identifier: GPL-2.0 OR MIT
/* /dev/porpoise, through which the node manager, and nobody else, allocates and grants. */
#include <linux/miscdevice.h>
#include <linux/nospec.h>
#include <linux/poll.h>
#include <linux/slab.h>

#include "compat.h"
#include "porpoise.h"

/* The message that a manager waits for was sent before the call that told it so. */
#define MAIL_PATIENCE	HZ

u32 pp_node;

static struct file *manager;
static bool links_changed;
static DECLARE_WAIT_QUEUE_HEAD(news);

union argument {
	struct porpoise_claim claim;
	struct porpoise_pool_info pool;
	struct porpoise_adapter_info adapter;
	struct porpoise_set_link set_link;
	struct porpoise_beat beat;
	struct porpoise_allocate allocate;
	struct porpoise_block_info block;
	struct porpoise_event event;
	struct porpoise_dial dial;
	struct porpoise_pick_up pick_up;
	struct porpoise_answer answer;
	s32 fd;
};

void pp_control_wake(void)
{
	wake_up_interruptible(&news);
}

void pp_control_note_links(void)
{
	WRITE_ONCE(links_changed, true);
	pp_control_wake();
}

static struct pp_adapter *adapter_of(u32 number)
{
	if (number >= PORPOISE_MAX_ADAPTERS)
		return NULL;
	number = array_index_nospec(number, PORPOISE_MAX_ADAPTERS);
	return pp_adapters[number].name[0] ? &pp_adapters[number] : NULL;
}

static long claim(struct file *file, struct porpoise_claim *request)
{
	unsigned int number;

	if (request->version != PORPOISE_ABI_VERSION) {
		request->version = PORPOISE_ABI_VERSION;
		return -EPROTO;
	}
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (!request->node)
		return -EINVAL;
	if (manager)
		return -EBUSY;
	WRITE_ONCE(manager, file);
	pp_node = request->node;
	pp_blocks_report_freed(true);
	for (number = 0; number < PORPOISE_MAX_ADAPTERS; number++)
		pp_dma_acquire(&pp_adapters[number]);
	for (number = 0; number < PORPOISE_LOOPBACK; number++)
		if (pp_link_find(number)->stage == PP_UP)
			pp_mail_send(pp_link_find(number), PP_MESSAGE_NODE, pp_node, NULL, 0);
	return 0;
}

static long get_pool(struct porpoise_pool_info *info)
{
	pp_blocks_measure(info);
	strscpy(info->advice, pp_pool.advice, sizeof(info->advice));
	return 0;
}

static long get_adapter(struct porpoise_adapter_info *info)
{
	struct pp_adapter *adapter = adapter_of(info->adapter);
	int peer;

	if (!adapter)
		return -ENODEV;
	memset_after(info, 0, adapter);
	info->peers = adapter->peers;
	strscpy(info->name, adapter->name, sizeof(info->name));
	strscpy(info->dma_engine, pp_dma_engine(adapter), sizeof(info->dma_engine));
	for (peer = 0; peer < adapter->peers; peer++) {
		struct pp_link *link = &adapter->links[peer];

		pp_link_read_mail(link);
		info->links[peer].state = pp_link_state(link);
		info->links[peer].peer_node = link->peer_node;
		info->links[peer].peer_disabled = link->peer_off == PP_OFF_DISABLED;
		info->links[peer].downs = atomic64_read(&link->counters[PP_LINK_DOWNS]);
		info->links[peer].bad_messages = atomic64_read(&link->counters[PP_BAD_MESSAGES]);
		if (link->live)
			info->links[peer].beat = le64_to_cpu(READ_ONCE(link->inbox->beat));
		strscpy(info->links[peer].problem, link->problem, PORPOISE_TEXT_SIZE);
	}
	return 0;
}

static long beat(const struct porpoise_beat *request)
{
	struct pp_adapter *adapter = adapter_of(request->adapter);
	int peer;

	if (request->reserved)
		return -EINVAL;
	if (!adapter)
		return -ENODEV;
	for (peer = 0; peer < adapter->peers; peer++)
		pp_link_beat(&adapter->links[peer], request->word);
	return 0;
}

static long set_link(const struct porpoise_set_link *request)
{
	struct pp_adapter *adapter = adapter_of(request->adapter);

	if (request->enabled > 1)
		return -EINVAL;
	return adapter ? pp_adapter_enable(adapter, request->enabled) : -ENODEV;
}

static long allocate(const struct porpoise_allocate *request)
{
	if (!request->size || request->reserved)
		return -EINVAL;
	return pp_block_allocate(request->size, request->uid);
}

static long describe_block(struct porpoise_block_info *info)
{
	struct file *file = fget(info->fd);
	struct pp_block *block = pp_block_of(file);

	if (block) {
		info->id = block->id;
		info->size = block->asked;
		info->uid = block->uid;
	}
	if (file)
		fput(file);
	return block ? 0 : -EBADF;
}

static long next_event(struct porpoise_event *event)
{
	if (links_changed) {
		WRITE_ONCE(links_changed, false);
		event->kind = PORPOISE_EVENT_LINKS;
		return 0;
	}
	event->kind = PORPOISE_EVENT_FREED;
	event->block = pp_blocks_take_freed();
	return event->block ? 0 : -EAGAIN;
}

static long dial(const struct porpoise_dial *request)
{
	struct pp_link *link = pp_link_find(request->link);
	struct pp_end *end;
	int error;

	if (!link || request->reserved)
		return -EINVAL;
	end = pp_end_dial(link);
	if (IS_ERR(end))
		return PTR_ERR(end);
	error = pp_end_offer(end, &request->grant);
	if (!error)
		return pp_line_open(end);
	pp_end_close(end);
	return error;
}

static bool call_is_settled(void *argument)
{
	const struct porpoise_pick_up *request = argument;
	struct pp_link *link = pp_link_find(request->link);
	bool may_come;

	pp_end_find_call(link, request->call, &may_come);
	if (may_come) {
		pp_link_read_mail(link);
		pp_end_find_call(link, request->call, &may_come);
	}
	return !may_come;
}

static long pick_up(struct porpoise_pick_up *request)
{
	struct pp_link *link = pp_link_find(request->link);
	struct pp_end *end;
	bool may_come;

	if (!link || request->reserved || request->call > PP_NAME_MASK)
		return -EINVAL;
	pp_await(call_is_settled, request, MAIL_PATIENCE);
	end = pp_end_find_call(link, request->call, &may_come);
	if (end)
		return pp_line_open(end);
	return link->stage == PP_UP ? -ENOENT : -ENOLINK;
}

static bool answer_is_settled(void *argument)
{
	struct pp_end *end = argument;

	if (!end->far_offered)
		pp_link_read_mail(end->link);
	return end->far_offered || end->far_closed || end->link->stage != PP_UP;
}

static long complete_call(struct pp_end *end)
{
	if (!pp_await(answer_is_settled, end, MAIL_PATIENCE))
		return -ETIMEDOUT;
	if (end->far_offered)
		return 0;
	return end->far_closed ? -ECONNRESET : -ENOLINK;
}

static long take_shown(struct pp_end *end)
{
	if (!end->shown)
		return -ENOENT;
	return pp_block_open(end->shown,
			     end->shown_access == PORPOISE_ACCESS_READ_WRITE ? O_RDWR : O_RDONLY);
}

static long serve_on_line(unsigned int command, int fd, const struct porpoise_answer *answer)
{
	struct file *file = fget(fd);
	struct pp_end *end = pp_line_of(file);
	long result;

	if (!end)
		result = -EBADF;
	else if (command == PORPOISE_COMPLETE)
		result = complete_call(end);
	else if (command == PORPOISE_TAKE_SHOWN)
		result = take_shown(end);
	else
		result = answer->reserved ? -EINVAL : pp_end_offer(end, &answer->grant);
	if (file)
		fput(file);
	return result;
}

static long serve_locked(struct file *file, unsigned int command, union argument *argument)
{
	switch (command) {
	case PORPOISE_CLAIM:
		return claim(file, &argument->claim);
	case PORPOISE_GET_POOL:
		return get_pool(&argument->pool);
	case PORPOISE_GET_ADAPTER:
		return get_adapter(&argument->adapter);
	case PORPOISE_SET_LINK:
		return set_link(&argument->set_link);
	case PORPOISE_DESCRIBE_BLOCK:
		return describe_block(&argument->block);
	case PORPOISE_BEAT:
		return beat(&argument->beat);
	case PORPOISE_NEXT_BLOCK:
		return pp_block_next(&argument->block);
	case PORPOISE_NEXT_EVENT:
		return next_event(&argument->event);
	case PORPOISE_OPEN_MONITOR:
		return pp_monitor_open();
	case PORPOISE_DIAL:
		return dial(&argument->dial);
	case PORPOISE_PICK_UP:
		return pick_up(&argument->pick_up);
	case PORPOISE_ANSWER:
		return serve_on_line(command, argument->answer.line, &argument->answer);
	case PORPOISE_COMPLETE:
	case PORPOISE_TAKE_SHOWN:
		return serve_on_line(command, argument->fd, NULL);
	default:
		return -ENOTTY;
	}
}

static long serve(struct file *file, unsigned int command, union argument *argument)
{
	long result;

	if (READ_ONCE(manager) != file && command != PORPOISE_CLAIM &&
	    command != PORPOISE_GET_POOL && command != PORPOISE_GET_ADAPTER)
		return -EPERM;
	/* Zeroing a large block takes too long for the lock. */
	if (command == PORPOISE_ALLOCATE)
		return allocate(&argument->allocate);
	pp_lock();
	result = serve_locked(file, command, argument);
	pp_unlock();
	return result;
}

static long control_ioctl(struct file *file, unsigned int command, unsigned long address)
{
	void __user *user = (void __user *)address;
	size_t size = _IOC_SIZE(command);
	union argument *argument;
	long result;

	if (_IOC_TYPE(command) != PORPOISE_IOC || size > sizeof(*argument))
		return -ENOTTY;
	argument = kzalloc(sizeof(*argument), GFP_KERNEL);
	if (!argument)
		return -ENOMEM;
	if ((_IOC_DIR(command) & _IOC_WRITE) && copy_from_user(argument, user, size))
		result = -EFAULT;
	else
		result = serve(file, command, argument);
	/* No call that makes a descriptor copies out, so none is lost here. */
	if ((result == 0 || result == -EPROTO) && (_IOC_DIR(command) & _IOC_READ) &&
	    copy_to_user(user, argument, size))
		result = -EFAULT;
	kfree(argument);
	return result;
}

static __poll_t control_poll(struct file *file, poll_table *table)
{
	poll_wait(file, &news, table);
	/* Pairs with the lock that pp_control_wake() takes. */
	smp_mb();
	if (READ_ONCE(manager) == file && (READ_ONCE(links_changed) || pp_blocks_have_freed()))
		return EPOLLIN | EPOLLRDNORM;
	return 0;
}

/* Blocks, grants and the links' settings all stay, for the next manager. */
static int control_release(struct inode *inode, struct file *file)
{
	pp_lock();
	if (manager == file) {
		pp_blocks_report_freed(false);
		WRITE_ONCE(manager, NULL);
	}
	pp_unlock();
	return 0;
}

static const struct file_operations control_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = control_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.poll = control_poll,
	.release = control_release,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "porpoise",
	.fops = &control_fops,
	.groups = pp_pool_groups,
	.mode = 0600,
};

int pp_control_start(void)
{
	return misc_register(&device);
}

void pp_control_stop(void)
{
	misc_deregister(&device);
}
