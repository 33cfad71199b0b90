// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A line: the descriptor for one end of a connection. Its closing tells the far end. */
#include <linux/poll.h>
#include <linux/slab.h>

#include "compat.h"
#include "porpoise.h"

/* Notices that one line may add to a queue that is not moving. */
#define MOST_BACKLOG	16

static ssize_t line_write(struct file *file, const char __user *from, size_t length, loff_t *at)
{
	struct pp_end *end = file->private_data;
	u8 body[PORPOISE_MAX_NOTICE];
	ssize_t result = length;

	if (!length || length > sizeof(body))
		return -EMSGSIZE;
	if (copy_from_user(body, from, length))
		return -EFAULT;
	pp_lock();
	if (!pp_mail_is_backed_up(end->link))
		end->backlog = 0;
	if (!end->listed) {
		result = -EPIPE;
	} else if (end->backlog == MOST_BACKLOG) {
		result = -EAGAIN;
	} else {
		end->backlog++;
		pp_mail_send(end->link, PP_MESSAGE_NOTICE, end->name, body, length);
	}
	pp_unlock();
	return result;
}

static ssize_t line_read(struct file *file, char __user *to, size_t room, loff_t *at)
{
	struct pp_end *end = file->private_data;
	struct pp_notice *notice;
	ssize_t result;

	if (room < PORPOISE_MAX_NOTICE)
		return -EINVAL;
	pp_lock();
	end->link_changes_read = pp_link_changes(end->link);
	result = end->far_closed ? 0 : -EAGAIN;
	notice = list_first_entry_or_null(&end->notices, struct pp_notice, list);
	if (notice) {
		list_del(&notice->list);
		end->unread--;
	}
	pp_unlock();
	if (notice)
		result = copy_to_user(to, notice->body, notice->length) ? -EFAULT : notice->length;
	kfree(notice);
	return result;
}

static __poll_t line_poll(struct file *file, poll_table *table)
{
	struct pp_end *end = file->private_data;
	bool readable;

	poll_wait(file, &end->readers, table);
	/* Pairs with the lock that wake_up_interruptible() takes after each of these changes. */
	smp_mb();
	readable = READ_ONCE(end->unread) || READ_ONCE(end->far_closed) ||
		   (READ_ONCE(end->view_taken) &&
		    READ_ONCE(end->link_changes_read) != pp_link_changes(end->link));
	return readable ? EPOLLIN | EPOLLRDNORM : 0;
}

static long get_line(struct pp_end *end, void __user *to)
{
	struct porpoise_line_info info;

	pp_lock();
	info = (struct porpoise_line_info) {
		.call = end->name,
		.far_size = end->far_size,
		.far_access = end->far_access,
		.link = end->link->number,
		.number = end->number,
		.dma_engine = end->link->adapter && *pp_dma_engine(end->link->adapter),
	};
	pp_unlock();
	return copy_to_user(to, &info, sizeof(info)) ? -EFAULT : 0;
}

static long attach(struct pp_end *end, void __user *from)
{
	struct eventfd_ctx *bells[PORPOISE_BELLS] = {};
	struct porpoise_bells given;
	int bell;

	if (copy_from_user(&given, from, sizeof(given)))
		return -EFAULT;
	for (bell = 0; bell < PORPOISE_BELLS; bell++) {
		if (given.fds[bell] != -1)
			bells[bell] = eventfd_ctx_fdget(given.fds[bell]);
		if (IS_ERR(bells[bell])) {
			long error = PTR_ERR(bells[bell]);

			while (bell--)
				if (bells[bell])
					eventfd_ctx_put(bells[bell]);
			return error;
		}
	}
	pp_lock();
	pp_bells_swap(end, bells);
	pp_unlock();
	return 0;
}

static long open_view(struct pp_end *end)
{
	long result;

	pp_lock();
	if (!end->far_offered)
		result = -ENOTCONN;
	else
		result = end->view_taken ? -EBUSY : pp_view_open(end);
	if (result >= 0) {
		end->link_changes_read = pp_link_changes(end->link);
		end->view_taken = true;
	}
	pp_unlock();
	return result;
}

static long revoke(struct pp_end *end)
{
	pp_lock();
	if (end->granted && !end->revoked) {
		end->revoked = true;
		pp_mail_send(end->link, PP_MESSAGE_REVOKE, end->name, NULL, 0);
	}
	pp_unlock();
	return 0;
}

static long line_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct pp_end *end = file->private_data;

	switch (command) {
	case PORPOISE_GET_LINE:
		return get_line(end, (void __user *)argument);
	case PORPOISE_OPEN_VIEW:
		return open_view(end);
	case PORPOISE_ATTACH:
		return attach(end, (void __user *)argument);
	case PORPOISE_REVOKE:
		return revoke(end);
	default:
		return -ENOTTY;
	}
}

static int line_release(struct inode *inode, struct file *file)
{
	pp_lock();
	pp_end_close(file->private_data);
	pp_end_put(file->private_data);
	pp_unlock();
	return 0;
}

static const struct file_operations line_fops = {
	.owner = THIS_MODULE,
	.read = line_read,
	.write = line_write,
	.poll = line_poll,
	.unlocked_ioctl = line_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.release = line_release,
};

/* Closes the end if it fails. */
int pp_line_open(struct pp_end *end)
{
	int fd = pp_open_fd("porpoise-line", &line_fops, end, O_RDWR);

	end->parked = false;
	if (fd < 0)
		pp_end_close(end);
	else
		kref_get(&end->references);
	return fd;
}

struct pp_end *pp_line_of(struct file *file)
{
	return file && file->f_op == &line_fops ? file->private_data : NULL;
}
