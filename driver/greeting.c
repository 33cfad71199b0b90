// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Carries greetings before any window is open. A greeting is a state, not an event: it may be read
 * twice or half-written, so it has a checksum. Where a chip has message registers instead of
 * scratchpads, the receiver keeps the last word that each peer sent to each register.
 */
#include <linux/bitfield.h>
#include <linux/crc32.h>

#include "porpoise.h"

#define CHECK_WORD	(PP_GREETING_WORDS - 1)
#define ALL_WORDS	GENMASK(PP_GREETING_WORDS - 1, 0)

int pp_greeting_prepare(struct pp_adapter *adapter)
{
	struct ntb_dev *ntb = adapter->ntb;

	adapter->has_scratchpads = ntb_spad_count(ntb) >= adapter->peers * PP_GREETING_WORDS;
	if (adapter->has_scratchpads)
		return 0;
	if (ntb_msg_count(ntb) >= PP_GREETING_WORDS &&
	    hweight64(ntb_msg_inbits(ntb)) >= PP_GREETING_WORDS)
		return 0;
	dev_err(&ntb->dev, "it has %d scratchpads and %d message registers, but needs %d or %d\n",
		ntb_spad_count(ntb), ntb_msg_count(ntb), adapter->peers * PP_GREETING_WORDS,
		PP_GREETING_WORDS);
	return -EOPNOTSUPP;
}

static u32 crc_of(u32 crc, const u32 *words, unsigned int count)
{
	while (count--) {
		__le32 word = cpu_to_le32(*words++);

		crc = crc32_le(crc, (u8 *)&word, sizeof(word));
	}
	return crc;
}

/* Makes a checksum valid in one round and one direction only. */
u32 pp_round_seed(u32 sender_nonce, u32 receiver_nonce)
{
	u32 nonces[] = { sender_nonce, receiver_nonce };

	return crc_of(~0, nonces, ARRAY_SIZE(nonces));
}

static u32 check_of(const u32 *words, u32 round_seed)
{
	bool is_window = FIELD_GET(PP_HEAD_KIND, words[0]) == PP_GREETING_WINDOW;

	return crc_of(is_window ? round_seed : ~0, words, CHECK_WORD);
}

static void encode(const struct pp_greeting *greeting, u32 round_seed, u32 *words)
{
	const struct pp_exposure *exposure = &greeting->exposure;
	u32 argument = greeting->kind == PP_GREETING_OFF ? greeting->reason : PP_WIRE_VERSION;

	words[1] = greeting->nonce;
	words[2] = greeting->echo;
	if (greeting->kind == PP_GREETING_WINDOW) {
		u64 window = exposure->address | FIELD_PREP(PP_WINDOW_INDEX, exposure->index) |
			     FIELD_PREP(PP_WINDOW_ORDER, ilog2(exposure->size));

		argument = exposure->mailbox / PP_MAILBOX_UNIT;
		words[1] = lower_32_bits(window);
		words[2] = upper_32_bits(window);
	}
	words[0] = FIELD_PREP(PP_HEAD_MAGIC, PP_GREETING_MAGIC) |
		   FIELD_PREP(PP_HEAD_VERSION, PP_WIRE_VERSION) |
		   FIELD_PREP(PP_HEAD_KIND, greeting->kind) |
		   FIELD_PREP(PP_HEAD_ARGUMENT, argument);
	words[CHECK_WORD] = check_of(words, round_seed);
}

/* -EAGAIN for nothing, or something stale or half-written; -EBADMSG for what is not ours. */
static int decode(const u32 *words, u32 round_seed, struct pp_greeting *greeting)
{
	u32 argument = FIELD_GET(PP_HEAD_ARGUMENT, words[0]);
	u64 window = (u64)words[2] << 32 | words[1];

	if (words[0] == 0 || words[0] == U32_MAX)
		return -EAGAIN;
	if (FIELD_GET(PP_HEAD_MAGIC, words[0]) != PP_GREETING_MAGIC)
		return -EBADMSG;
	if (words[CHECK_WORD] != check_of(words, round_seed))
		return -EAGAIN;
	*greeting = (struct pp_greeting) {
		.kind = FIELD_GET(PP_HEAD_KIND, words[0]),
		.version = FIELD_GET(PP_HEAD_VERSION, words[0]),
		.oldest_version = argument,
		.reason = argument,
		.nonce = words[1],
		.echo = words[2],
		.exposure.address = window & PP_WINDOW_ADDRESS,
		.exposure.size = BIT_ULL(FIELD_GET(PP_WINDOW_ORDER, window)),
		.exposure.index = FIELD_GET(PP_WINDOW_INDEX, window),
		.exposure.mailbox = (u64)argument * PP_MAILBOX_UNIT,
	};
	if (greeting->kind == PP_GREETING_HELLO)
		return greeting->nonce ? 0 : -EBADMSG;
	return greeting->kind == PP_GREETING_NONE ? -EBADMSG : 0;
}

/* Replaces what this side is saying. pp_greeting_send() gets it across. */
void pp_greeting_say(struct pp_link *link, const struct pp_greeting *greeting)
{
	encode(greeting, pp_round_seed(link->nonce, link->peer_nonce), link->said);
	link->unsaid = ALL_WORDS;
	link->adapter->pause = 1;
}

static bool send_word(struct pp_link *link, int word)
{
	struct ntb_dev *ntb = link->adapter->ntb;
	u64 failed;

	if (link->adapter->has_scratchpads) {
		int first = ntb_peer_resource_idx(ntb, link->peer) * PP_GREETING_WORDS;

		return !ntb_peer_spad_write(ntb, link->peer, first + word, link->said[word]);
	}
	/* The write fails, and says so in the status, while the peer's register is full. */
	failed = ntb_msg_outbits(ntb);
	ntb_msg_clear_sts(ntb, failed);
	return !ntb_peer_msg_write(ntb, link->peer, word, link->said[word]) &&
	       !(ntb_msg_read_sts(ntb) & failed);
}

void pp_greeting_send(struct pp_link *link, bool again)
{
	int word;

	if (again)
		link->unsaid = ALL_WORDS;
	/* A greeting tells the peer that we have stopped writing. */
	if (!link->unsaid || link->copying)
		return;
	for_each_set_bit(word, &link->unsaid, PP_GREETING_WORDS)
		if (send_word(link, word))
			__clear_bit(word, &link->unsaid);
	pp_adapter_ring(link, true);
}

/* Empties the message registers, which all peers share. */
void pp_greeting_collect(struct pp_adapter *adapter)
{
	struct ntb_dev *ntb = adapter->ntb;
	u64 bits, full;
	int word;

	if (adapter->has_scratchpads)
		return;
	bits = ntb_msg_inbits(ntb);
	full = ntb_msg_read_sts(ntb);
	for (word = 0; word < PP_GREETING_WORDS; word++, bits &= bits - 1) {
		u64 bit = bits & -bits;
		int peer = -1;
		u32 value;

		if (!(full & bit))
			continue;
		value = ntb_msg_read(ntb, &peer, word);
		ntb_msg_clear_sts(ntb, bit);
		if (peer >= 0 && peer < adapter->peers)
			adapter->links[peer].heard[word] = value;
	}
}

int pp_greeting_hear(struct pp_link *link, struct pp_greeting *greeting)
{
	int word;

	for (word = 0; link->adapter->has_scratchpads && word < PP_GREETING_WORDS; word++)
		link->heard[word] = ntb_spad_read(link->adapter->ntb,
						  link->peer * PP_GREETING_WORDS + word);
	return decode(link->heard, pp_round_seed(link->peer_nonce, link->nonce), greeting);
}
