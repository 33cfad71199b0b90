// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Reliable, ordered messages between two drivers, through a ring in the receiver's pool. A letter
 * is kept until it is acknowledged, and sent again in the next round if the link fails first.
 */
#include <linux/crc32.h>
#include <linux/io.h>
#include <linux/slab.h>

#include "porpoise.h"

#define HEADER_SIZE	offsetof(struct pp_message, body)

/* Only as much of the message is allocated as it uses. */
struct letter {
	struct list_head list;
	u64 sequence;
	u64 name;
	u16 length;
	u8 kind;
	u8 body[];
};

static void compose(const struct letter *letter, struct pp_message *message)
{
	message->sequence = cpu_to_le64(letter->sequence);
	message->length = cpu_to_le16(letter->length);
	message->kind = letter->kind;
	message->flags = 0;
	message->name = cpu_to_le64(letter->name);
	memcpy(message->body, letter->body, letter->length);
}

static __le32 check_of(struct pp_message *message, u32 seed)
{
	message->check = 0;
	return cpu_to_le32(crc32_le(seed, (u8 *)message,
				    HEADER_SIZE + le16_to_cpu(message->length)));
}

static void post(struct pp_link *link, const struct letter *letter)
{
	struct pp_message __iomem *slot =
		&link->outbox->messages[letter->sequence % PP_MESSAGE_SLOTS];
	size_t skipped = sizeof(slot->sequence);
	struct pp_message message;

	compose(letter, &message);
	/* Other acknowledgments can wait until we next look. */
	if (letter->kind == PP_MESSAGE_SYNC ||
	    letter->sequence - link->acknowledged >= PP_MESSAGE_SLOTS / 2)
		message.flags = PP_RING_ON_ACK;
	message.check = check_of(&message, pp_round_seed(link->nonce, link->peer_nonce));
	memcpy_toio((void __iomem *)slot + skipped, (void *)&message + skipped,
		    HEADER_SIZE + letter->length - skipped);
	/* The sequence number says that the rest is there; pairs with dma_rmb() in fetch(). */
	wmb();
	writeq(letter->sequence, &slot->sequence);
	pp_count(link, PP_MESSAGES_SENT);
}

static void drop_letters(struct pp_link *link, u64 through)
{
	struct letter *letter, *next;

	list_for_each_entry_safe(letter, next, &link->letters, list) {
		if (letter->sequence > through)
			break;
		list_del(&letter->list);
		kfree(letter);
	}
}

static int take_acknowledgment(struct pp_link *link)
{
	u64 acknowledged = le64_to_cpu(READ_ONCE(link->inbox->acknowledged));

	if (acknowledged > link->queued)
		return -EPROTO;
	link->acknowledged = max(link->acknowledged, acknowledged);
	link->sent = max(link->sent, link->acknowledged);
	drop_letters(link, link->acknowledged);
	return 0;
}

/* Returns whether there was anything to send. */
static bool post_due(struct pp_link *link)
{
	u64 before = link->sent;
	struct letter *letter;

	list_for_each_entry(letter, &link->letters, list) {
		if (letter->sequence - link->acknowledged > PP_MESSAGE_SLOTS)
			break;
		if (letter->sequence > link->sent) {
			post(link, letter);
			link->sent = letter->sequence;
		}
	}
	return link->sent != before;
}

static void flush(struct pp_link *link, bool ring)
{
	/* Drains write-combining buffers ahead of the doorbell; pairs with on_doorbell(). */
	wmb();
	if (ring)
		pp_adapter_ring(link, true);
}

/* It cannot fail, since descriptors that close must get their word out. */
void pp_mail_send(struct pp_link *link, enum pp_message_kind kind, u64 name, const void *body,
		  size_t length)
{
	struct letter *letter = kmalloc(struct_size(letter, body, length),
					GFP_KERNEL | __GFP_NOFAIL);

	letter->sequence = ++link->queued;
	letter->name = name;
	letter->length = length;
	letter->kind = kind;
	if (length)
		memcpy(letter->body, body, length);
	list_add_tail(&letter->list, &link->letters);
	/* A false acknowledgment is dealt with by the next exchange. */
	if (link->adapter && link->stage == PP_UP && !take_acknowledgment(link))
		flush(link, post_due(link));
}

bool pp_mail_is_backed_up(const struct pp_link *link)
{
	return link->queued - link->acknowledged >= PP_MESSAGE_SLOTS;
}

/* Copies the next message out of the peer's reach, and checks it. */
static int fetch(struct pp_link *link, struct pp_message *message)
{
	u64 sequence = link->received + 1;
	struct pp_message *slot = &link->inbox->messages[sequence % PP_MESSAGE_SLOTS];
	__le32 check;

	if (le64_to_cpu(READ_ONCE(slot->sequence)) != sequence)
		return -EAGAIN;
	/* Pairs with wmb() in post(). */
	dma_rmb();
	*message = *slot;
	barrier();
	check = message->check;
	if (le16_to_cpu(message->length) > PORPOISE_MAX_NOTICE ||
	    check != check_of(message, pp_round_seed(link->peer_nonce, link->nonce)))
		return -EBADMSG;
	return 0;
}

static int deliver(struct pp_link *link, const struct pp_message *message)
{
	pp_count(link, PP_MESSAGES_RECEIVED);
	if (message->kind == PP_MESSAGE_SYNC) {
		pp_link_on_sync(link, le64_to_cpu(message->name));
		return 0;
	}
	if (message->kind != PP_MESSAGE_NODE)
		return pp_ends_receive(link, message);
	link->peer_node = le64_to_cpu(message->name);
	pp_control_note_links();
	return 0;
}

/* Returns -EBADMSG for a damaged message, and -EPROTO for a wrong one. */
int pp_mail_exchange(struct pp_link *link)
{
	struct pp_message message;
	bool ring = false;
	int budget, error;

	/* The peer can send no more than this before we acknowledge, and then it rings again. */
	for (budget = PP_MESSAGE_SLOTS; budget; budget--) {
		error = fetch(link, &message);
		if (error == -EAGAIN)
			break;
		error = error ?: deliver(link, &message);
		if (error)
			return error;
		link->received++;
		ring |= message.flags & PP_RING_ON_ACK;
	}
	if (budget < PP_MESSAGE_SLOTS)
		writeq(link->received, &link->outbox->acknowledged);
	error = take_acknowledgment(link);
	if (!error)
		flush(link, post_due(link) || ring);
	return error;
}

/* A new round has begun, and the mailboxes are empty. */
void pp_mail_resume(struct pp_link *link)
{
	link->sent = link->acknowledged;
	writeq(link->received, &link->outbox->acknowledged);
	post_due(link);
	flush(link, true);
}

void pp_mail_discard(struct pp_link *link)
{
	drop_letters(link, U64_MAX);
	link->queued = 0;
	link->sent = 0;
	link->acknowledged = 0;
	link->received = 0;
}

void pp_mail_loop_back(void)
{
	struct pp_link *link = &pp_loopback;
	struct pp_message message;

	while (!list_empty(&link->letters)) {
		compose(list_first_entry(&link->letters, struct letter, list), &message);
		drop_letters(link, ++link->acknowledged);
		WARN_ON_ONCE(deliver(link, &message));
	}
}
