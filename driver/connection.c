// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Connections between programs, and the grants that they carry.
 *
 * A granted block is held until the peer's driver says RELEASE, which it does once its programs'
 * mappings are gone; or until the peer has shown, in a handshake, that it remembers nothing. So
 * memory is never reused while a peer can write to it, whatever becomes of programs and managers.
 */
#include <linux/idr.h>
#include <linux/slab.h>

#include "compat.h"
#include "porpoise.h"

/* A program that leaves more than this unread loses its connection. */
#define MOST_UNREAD	256

unsigned int pp_end_count;

static DEFINE_IDA(numbers);

static struct pp_end *create(struct pp_link *link, u64 name)
{
	struct pp_end *end = kzalloc(sizeof(*end), GFP_KERNEL);
	int number, error;

	if (!end)
		return ERR_PTR(-ENOMEM);
	number = ida_alloc_max(&numbers, PORPOISE_MAX_LINES - 1, GFP_KERNEL);
	if (number < 0) {
		kfree(end);
		return ERR_PTR(number);
	}
	WRITE_ONCE(pp_end_count, pp_end_count + 1);
	kref_init(&end->references);
	end->link = link;
	end->name = name;
	end->number = number;
	end->listed = true;
	INIT_LIST_HEAD(&end->notices);
	init_waitqueue_head(&end->readers);
	WRITE_ONCE(pp_status->lines[number], PORPOISE_LINE_LIVE);
	error = xa_insert(&link->ends, name, end, GFP_KERNEL);
	if (error) {
		pp_end_put(end);
		return ERR_PTR(error);
	}
	return end;
}

static void destroy(struct kref *references)
{
	struct pp_end *end = container_of(references, struct pp_end, references);

	if (end->dummy)
		__free_page(end->dummy);
	ida_free(&numbers, end->number);
	WRITE_ONCE(pp_end_count, pp_end_count - 1);
	kfree(end);
}

void pp_end_put(struct pp_end *end)
{
	kref_put(&end->references, destroy);
}

static void drop_grant(struct pp_end *end)
{
	pp_block_put(end->granted);
	end->granted = NULL;
}

static void unlist(struct pp_end *end)
{
	xa_erase(&end->link->ends, end->name);
	/* This also waits for an interrupt handler that has just found the end. */
	pp_bells_swap(end, NULL);
	end->listed = false;
	pp_end_put(end);
}

/* May free the end, unless the caller holds it. */
static void unlist_if_done(struct pp_end *end)
{
	if (end->listed && end->closed && end->released && !end->granted)
		unlist(end);
}

static void tell(struct pp_end *end, enum pp_message_kind kind)
{
	if (end->listed)
		pp_mail_send(end->link, kind, end->name, NULL, 0);
}

/* Nothing maps the far end's memory any more, and nothing will. */
void pp_end_release(struct pp_end *end)
{
	if (!end->released) {
		/* Programs' last stores go first; pairs with dma_rmb() in fetch(). */
		mb();
		tell(end, PP_MESSAGE_RELEASE);
	}
	end->released = true;
	unlist_if_done(end);
}

void pp_end_close(struct pp_end *end)
{
	struct pp_notice *notice, *next;

	list_for_each_entry_safe(notice, next, &end->notices, list)
		kfree(notice);
	INIT_LIST_HEAD(&end->notices);
	pp_bells_swap(end, NULL);
	pp_block_put(end->shown);
	end->shown = NULL;
	if (end->offered || end->far_offered)
		tell(end, PP_MESSAGE_CLOSE);
	else
		end->released = true;
	end->closed = true;
	end->parked = false;
	if (end->view_taken)
		unlist_if_done(end);
	else
		pp_end_release(end);
}

/* Turns the view into the dummy page for good. */
static void sever(struct pp_end *end, u8 fate)
{
	down_write(&end->link->access);
	if (pp_end_is_live(end))
		WRITE_ONCE(pp_status->lines[end->number], fate);
	pp_view_unmap(end);
	up_write(&end->link->access);
}

static void hang_up(struct pp_end *end)
{
	end->far_closed = true;
	wake_up_interruptible(&end->readers);
}

/* A new end, which nobody holds but its link. */
struct pp_end *pp_end_dial(struct pp_link *link)
{
	struct pp_end *end;

	if (link->stage != PP_UP)
		return ERR_PTR(-ENOLINK);
	do {
		link->next_name = (link->next_name + 2) & PP_NAME_MASK;
		end = create(link, link->next_name);
	} while (end == ERR_PTR(-EBUSY));
	return end;
}

/* The parked end for a call. If there is none, may_come says whether it can still arrive. */
struct pp_end *pp_end_find_call(struct pp_link *link, u64 call, bool *may_come)
{
	struct pp_end *end = xa_load(&link->ends, call ^ 1);
	/* Calls arrive in the order of their names. */
	bool is_past = link->has_had_call &&
		       ((link->newest_call - call) & PP_NAME_MASK) < PP_NAME_MASK / 2;

	*may_come = !end && !is_past && link->adapter && link->stage == PP_UP;
	return end && end->parked ? end : NULL;
}

static int offer_view(struct pp_end *end, struct pp_end *earlier, struct pp_offer *offer)
{
	if (end->far_offered || earlier->link != end->link)
		return -EINVAL;
	if (!pp_end_is_live(earlier))
		return -ESTALE;
	offer->offset = cpu_to_le64(earlier->name);
	offer->shows = cpu_to_le32(1);
	return 0;
}

static int offer_block(struct pp_end *end, struct file *file, const struct porpoise_grant *grant,
		       struct pp_offer *offer)
{
	struct pp_block *block = pp_block_of(file);

	if (!block)
		return -EBADF;
	if (!PAGE_ALIGNED(grant->offset) || !grant->size || grant->offset > block->size ||
	    grant->size > block->size - grant->offset)
		return -EINVAL;
	if (grant->access == PORPOISE_ACCESS_READ_WRITE && !(file->f_mode & FMODE_WRITE))
		return -EACCES;
	offer->offset = cpu_to_le64(block->offset + grant->offset);
	offer->size = cpu_to_le64(grant->size);
	offer->access = cpu_to_le32(grant->access);
	end->granted_access = grant->access;
	if (!end->far_released)
		end->granted = pp_block_get(block);
	return 0;
}

/* Sends this end's call or answer. */
int pp_end_offer(struct pp_end *end, const struct porpoise_grant *grant)
{
	struct pp_offer offer = {};

	if (end->offered || grant->access > PORPOISE_ACCESS_READ_WRITE)
		return -EINVAL;
	if (!end->listed)
		return -ECONNRESET;
	if (grant->access != PORPOISE_ACCESS_NONE) {
		struct file *file = fget(grant->fd);
		int error;

		if (!file)
			return -EBADF;
		error = pp_view_of(file) ? offer_view(end, pp_view_of(file), &offer) :
					   offer_block(end, file, grant, &offer);
		fput(file);
		if (error)
			return error;
	}
	end->offered = true;
	pp_mail_send(end->link, end->far_offered ? PP_MESSAGE_ANSWER : PP_MESSAGE_CALL, end->name,
		     &offer, sizeof(offer));
	return 0;
}

static bool is_sound(struct pp_link *link, const struct pp_message *message)
{
	u64 limit = link->adapter ? link->far_size : pp_pool.size;
	u64 offset = le64_to_cpu(message->offer.offset);
	u64 size = le64_to_cpu(message->offer.size);
	u32 access = le32_to_cpu(message->offer.access);

	if (le16_to_cpu(message->length) != sizeof(struct pp_offer))
		return false;
	if (access == PORPOISE_ACCESS_NONE)
		return !size;
	return access <= PORPOISE_ACCESS_READ_WRITE && !message->offer.shows && size &&
	       PAGE_ALIGNED(offset) && offset <= limit && size <= limit - offset;
}

static void take_offer(struct pp_end *end, const struct pp_offer *offer)
{
	end->far_offered = true;
	end->far_offset = le64_to_cpu(offer->offset);
	end->far_size = le64_to_cpu(offer->size);
	end->far_access = le32_to_cpu(offer->access);
	if (offer->shows) {
		struct pp_end *earlier = xa_load(&end->link->ends, end->far_offset ^ 1);

		if (earlier && earlier->granted) {
			end->shown = pp_block_get(earlier->granted);
			end->shown_access = earlier->granted_access;
		}
	}
}

static int on_call(struct pp_link *link, u64 name, const struct pp_message *message)
{
	struct pp_end *end;

	if (!(name & 1) || !is_sound(link, message))
		return -EPROTO;
	link->newest_call = name ^ 1;
	link->has_had_call = true;
	end = create(link, name);
	if (end == ERR_PTR(-EBUSY))
		return -EPROTO;
	if (IS_ERR(end)) {
		pp_mail_send(link, PP_MESSAGE_CLOSE, name, NULL, 0);
		pp_mail_send(link, PP_MESSAGE_RELEASE, name, NULL, 0);
		return 0;
	}
	end->parked = true;
	take_offer(end, &message->offer);
	return 0;
}

static void on_notice(struct pp_end *end, const struct pp_message *message)
{
	size_t length = le16_to_cpu(message->length);
	struct pp_notice *notice = NULL;

	if (end->closed || end->far_closed || !length)
		return;
	if (end->unread < MOST_UNREAD)
		notice = kmalloc(struct_size(notice, body, length), GFP_KERNEL);
	if (!notice) {
		hang_up(end);
		return;
	}
	notice->length = length;
	memcpy(notice->body, message->body, length);
	list_add_tail(&notice->list, &end->notices);
	end->unread++;
	wake_up_interruptible(&end->readers);
}

static int receive(struct pp_end *end, const struct pp_message *message)
{
	switch (message->kind) {
	case PP_MESSAGE_ANSWER:
		if (end->far_offered || !is_sound(end->link, message))
			return -EPROTO;
		take_offer(end, &message->offer);
		return 0;
	case PP_MESSAGE_NOTICE:
		on_notice(end, message);
		return 0;
	case PP_MESSAGE_CLOSE:
		hang_up(end);
		if (end->parked)
			pp_end_close(end);
		return 0;
	case PP_MESSAGE_REVOKE:
		pp_count(end->link, PP_REVOCATIONS);
		sever(end, PORPOISE_LINE_REVOKED);
		/* Otherwise the copy's end does it. */
		if (!end->copying)
			pp_end_release(end);
		return 0;
	case PP_MESSAGE_RELEASE:
		end->far_released = true;
		drop_grant(end);
		unlist_if_done(end);
		return 0;
	default:
		return -EPROTO;
	}
}

int pp_ends_receive(struct pp_link *link, const struct pp_message *message)
{
	u64 name = le64_to_cpu(message->name) ^ 1;
	struct pp_end *end;

	if (name > PP_NAME_MASK || message->kind > PP_MESSAGE_RELEASE)
		return -EPROTO;
	if (message->kind == PP_MESSAGE_CALL)
		return on_call(link, name, message);
	/* An end that has gone has said CLOSE and RELEASE, so the peer needs nothing more. */
	end = xa_load(&link->ends, name);
	return end ? receive(end, message) : 0;
}

/* Under link->access, for writing: the next faults find out whether the link is live. */
void pp_ends_follow_link(struct pp_link *link)
{
	struct pp_end *end;
	unsigned long name;

	xa_for_each(&link->ends, name, end) {
		pp_view_unmap(end);
		cond_resched();
	}
}

void pp_ends_wake(struct pp_link *link)
{
	struct pp_end *end;
	unsigned long name;

	xa_for_each(&link->ends, name, end)
		wake_up_interruptible(&end->readers);
}

/* Ends the connections for this node's programs, but keeps what the peer was granted. */
void pp_ends_cut_off(struct pp_link *link)
{
	struct pp_end *end;
	unsigned long name;

	xa_for_each(&link->ends, name, end) {
		sever(end, PORPOISE_LINE_LOST);
		hang_up(end);
		cond_resched();
	}
}

void pp_ends_lose(struct pp_link *link)
{
	struct pp_end *end;
	unsigned long name;

	pp_ends_cut_off(link);
	link->has_had_call = false;
	xa_for_each(&link->ends, name, end) {
		kref_get(&end->references);
		drop_grant(end);
		unlist(end);
		if (end->parked)
			pp_end_close(end);
		pp_end_put(end);
		cond_resched();
	}
}
