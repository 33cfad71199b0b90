// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The life of a link. Both sides run the same steps, in any order of loading:
 *
 *   greeting  Take all mappings down. Say hello with a fresh nonce, and echo the peer's.
 *   exposed   The peer has echoed ours, so it is alive and has stopped writing. Offer the pool.
 *   joining   The peer has offered its pool. Write a join record there.
 *   up        The peer's record has come. If both name one session, its connections go on.
 *             Mappings return once the mail of the outage has been read, revocations included.
 *
 * Any failure, and any new nonce from the peer, starts a new round.
 */
#include <linux/crc32.h>
#include <linux/io.h>
#include <linux/random.h>

#include "porpoise.h"

#define REFUSAL_PERIOD	(2 * HZ)
#define LEAVE_PATIENCE	(2 * HZ)
#define JOIN_PATIENCE	(5 * HZ)

struct pp_link pp_loopback;

void pp_link_init(struct pp_link *link, struct pp_adapter *adapter, unsigned int number)
{
	link->adapter = adapter;
	link->number = number;
	link->peer = number % PORPOISE_MAX_PEERS;
	link->inbound = -1;
	link->outbound = -1;
	/* Random, so that a late call from a manager's earlier life names nothing. */
	link->next_name = get_random_u64() & PP_NAME_MASK & ~1ULL;
	init_rwsem(&link->access);
	INIT_LIST_HEAD(&link->letters);
	xa_init(&link->ends);
	spin_lock_init(&link->bell_lock);
	link->live = !adapter;
	link->stage = adapter ? PP_IDLE : PP_UP;
	pp_status->link_changes[number] = adapter ? 1 : 0;
}

struct pp_link *pp_link_find(unsigned int number)
{
	if (number >= PORPOISE_LOOPBACK)
		return number == PORPOISE_LOOPBACK ? &pp_loopback : NULL;
	return &pp_adapters[number / PORPOISE_MAX_PEERS].links[number % PORPOISE_MAX_PEERS];
}

u32 pp_link_state(const struct pp_link *link)
{
	if (link->adapter->ntb && !link->adapter->enabled)
		return PORPOISE_LINK_DISABLED;
	if (link->stage == PP_UP && !(pp_link_changes(link) & 1))
		return PORPOISE_LINK_UP;
	if (link->stage == PP_IDLE)
		return PORPOISE_LINK_DOWN;
	return link->refused ? PORPOISE_LINK_REFUSED : PORPOISE_LINK_CONNECTING;
}

/* Notes why the link cannot come up, and returns error. */
int pp_link_blame(struct pp_link *link, int error, const char *format, ...)
{
	char problem[PORPOISE_TEXT_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem, sizeof(problem), format, arguments);
	va_end(arguments);
	if (strcmp(problem, link->problem))
		dev_warn_ratelimited(&link->adapter->ntb->dev, "peer %d: %s\n", link->peer,
				     problem);
	strscpy(link->problem, problem, sizeof(link->problem));
	link->refused = true;
	return error;
}

static void clear_blame(struct pp_link *link)
{
	link->problem[0] = 0;
	link->refused = false;
	link->last_nonsense = 0;
}

/* Tells the programs on both sides at once that stores may be lost. Safe in an interrupt. */
void pp_link_break(struct pp_link *link)
{
	unsigned long flags;

	spin_lock_irqsave(&link->bell_lock, flags);
	link->broken = true;
	WRITE_ONCE(pp_status->link_changes[link->number], pp_link_changes(link) | 1);
	pp_window_set_canary(link, 0);
	spin_unlock_irqrestore(&link->bell_lock, flags);
}

void pp_link_beat(struct pp_link *link, u64 word)
{
	if (!link->live || READ_ONCE(link->broken))
		return;
	writeq(word, &link->outbox->beat);
	/* Out of the write-combining buffer; the peer polls the word, and needs no fence. */
	wmb();
	if (readl(link->far_memory + link->far_canary) == PORPOISE_CANARY)
		return;
	pp_count(link, PP_SILENT_FAILURES);
	pp_link_break(link);
	pp_adapter_work_soon(link->adapter);
}

static void set_live(struct pp_link *link, bool live)
{
	down_write(&link->access);
	link->live = live;
	pp_ends_follow_link(link);
	pp_monitor_unmap(link);
	up_write(&link->access);
}

static void announce(struct pp_link *link, enum pp_counter change)
{
	pp_count(link, change);
	pp_ends_wake(link);
	pp_control_note_links();
}

/* After this, only a copy under way reaches the peer's memory. Our greetings wait for that. */
static void stop_traffic(struct pp_link *link)
{
	pp_link_break(link);
	if (!link->live)
		return;
	set_live(link, false);
	/* Programs' last stores go ahead of our next greeting; pairs with pp_window_expose(). */
	mb();
	announce(link, PP_LINK_DOWNS);
}

static void go_idle(struct pp_link *link)
{
	if (link->stage == PP_IDLE)
		return;
	stop_traffic(link);
	pp_window_close(link);
	clear_blame(link);
	link->unsaid = 0;
	link->stage = PP_IDLE;
}

/* Ends the session. The link must have stopped, and the peer too or out of reach. */
void pp_link_forget(struct pp_link *link)
{
	if (link->session)
		pp_count(link, PP_SESSIONS_LOST);
	link->session = 0;
	pp_ends_lose(link);
	pp_mail_discard(link);
}

static void say_hello(struct pp_link *link)
{
	pp_greeting_say(link, &(struct pp_greeting) {
		.kind = PP_GREETING_HELLO,
		.nonce = link->nonce,
		.echo = link->peer_nonce,
	});
}

static void say_off(struct pp_link *link, enum pp_off_reason reason, enum pp_stage stage)
{
	stop_traffic(link);
	link->stage = stage;
	pp_greeting_say(link, &(struct pp_greeting) {
		.kind = PP_GREETING_OFF,
		.reason = reason,
		.nonce = link->nonce,
	});
}

/* Not every chip shows the peer that a link was disabled, so we tell it. */
void pp_link_leave(struct pp_link *link, enum pp_off_reason reason)
{
	if (link->stage == PP_IDLE || !link->peer_may_write)
		return;
	say_off(link, reason, PP_LEAVING);
	link->deadline = jiffies + LEAVE_PATIENCE;
}

static void refuse(struct pp_link *link)
{
	say_off(link, PP_OFF_REFUSED, PP_REFUSING);
	link->deadline = jiffies + REFUSAL_PERIOD;
}

static void begin_round(struct pp_link *link)
{
	stop_traffic(link);
	spin_lock_irq(&link->bell_lock);
	link->broken = false;
	link->next_bell_in = 1;
	link->next_bell_out = 1;
	spin_unlock_irq(&link->bell_lock);
	link->nonce = get_random_u32() ?: 1;
	link->stage = PP_GREETING;
	say_hello(link);
}

static void expose(struct pp_link *link)
{
	struct pp_greeting greeting = { .kind = PP_GREETING_WINDOW };

	if (pp_window_expose(link, &greeting.exposure)) {
		refuse(link);
		return;
	}
	link->stage = PP_EXPOSED;
	link->peer_may_write = true;
	pp_greeting_say(link, &greeting);
}

static __le32 join_check(const struct pp_join *join, u32 seed)
{
	return cpu_to_le32(crc32_le(seed, (const u8 *)join, offsetof(struct pp_join, check)));
}

static void write_join(struct pp_link *link)
{
	struct pp_join join = {
		.session = cpu_to_le64(link->session),
		.node = cpu_to_le32(pp_node),
		.page_size = cpu_to_le32(PAGE_SIZE),
	};

	join.check = join_check(&join, pp_round_seed(link->nonce, link->peer_nonce));
	memcpy_toio(&link->outbox->join, &join, sizeof(join));
	/* Ahead of the doorbell; pairs with the checksum in read_join(). */
	wmb();
	pp_adapter_ring(link, true);
	link->stage = PP_JOINING;
	link->deadline = jiffies + JOIN_PATIENCE;
}

static void go_up(struct pp_link *link)
{
	link->stage = PP_UP;
	pp_mail_resume(link);
	/* A manager may have come since our join record. */
	pp_mail_send(link, PP_MESSAGE_NODE, pp_node, NULL, 0);
	pp_mail_send(link, PP_MESSAGE_SYNC, link->nonce, NULL, 0);
	link->sync = link->queued;
}

/* Those of earlier rounds are sent again too. */
void pp_link_on_sync(struct pp_link *link, u64 nonce)
{
	if (link->live || nonce != link->peer_nonce)
		return;
	clear_blame(link);
	set_live(link, true);
	spin_lock_irq(&link->bell_lock);
	/* Behind the lines that were lost; pairs with the library's acquire in Monitor. */
	smp_store_release(&pp_status->link_changes[link->number],
			  pp_link_changes(link) + !link->broken);
	spin_unlock_irq(&link->bell_lock);
	pp_bells_receive(link);
	pp_bells_ring_all(link);
	announce(link, PP_LINK_UPS);
}

static void read_join(struct pp_link *link)
{
	struct pp_join join = link->inbox->join;

	/* The copy is what gets checked and used, whatever the peer writes next. */
	barrier();
	if (join.check != join_check(&join, pp_round_seed(link->peer_nonce, link->nonce))) {
		if (time_before(jiffies, link->deadline))
			return;
		pp_link_blame(link, 0,
			      "the peer's stores do not arrive through its window; look for IOMMU faults and PCIe errors on both hosts");
		refuse(link);
		return;
	}
	if (le32_to_cpu(join.page_size) != PAGE_SIZE) {
		pp_link_blame(link, 0, "the peer's pages have %u bytes and ours %lu; use one size",
			      le32_to_cpu(join.page_size), PAGE_SIZE);
		refuse(link);
		return;
	}
	if (!link->session || le64_to_cpu(join.session) != link->session) {
		pp_link_forget(link);
		link->session = (u64)max(link->nonce, link->peer_nonce) << 32 |
				min(link->nonce, link->peer_nonce);
	}
	link->peer_node = le32_to_cpu(join.node);
	go_up(link);
}

static void on_hello(struct pp_link *link, const struct pp_greeting *hello)
{
	bool is_new = hello->nonce != link->peer_nonce;

	link->peer_off = PP_OFF_NONE;
	if (is_new && link->stage > PP_GREETING)
		begin_round(link);
	if (hello->version < PP_WIRE_VERSION || hello->oldest_version > PP_WIRE_VERSION) {
		pp_link_blame(link, 0,
			      "the peer's driver speaks version %u and ours version %u; load drivers of the same release",
			      hello->version, PP_WIRE_VERSION);
		return;
	}
	if (is_new) {
		link->peer_nonce = hello->nonce;
		link->peer_may_write = false;
		say_hello(link);
	}
	if (link->stage == PP_GREETING && hello->echo == link->nonce)
		expose(link);
}

/* Our new hello tells the peer that we have stopped. */
static void on_off(struct pp_link *link, enum pp_off_reason reason)
{
	if (link->stage > PP_GREETING)
		begin_round(link);
	link->peer_off = reason;
	link->peer_may_write = false;
	if (reason == PP_OFF_GONE)
		pp_link_forget(link);
	else if (reason == PP_OFF_REFUSED && !link->refused)
		pp_link_blame(link, 0,
			      "the peer refuses the link; `porpoise adapters` there says why");
}

static void on_window(struct pp_link *link, const struct pp_exposure *exposure)
{
	/* Its checksum covers our nonce, so it counts as an echo. */
	if (link->stage == PP_GREETING)
		expose(link);
	if (link->stage != PP_EXPOSED)
		return;
	if (pp_window_reach(link, exposure))
		refuse(link);
	else
		write_join(link);
}

/* It changes nothing else: scratchpads may just hold what an earlier client left. */
static void on_nonsense(struct pp_link *link)
{
	if (link->last_nonsense == link->heard[0])
		return;
	link->last_nonsense = link->heard[0];
	pp_count(link, PP_BAD_GREETINGS);
	if (link->stage == PP_GREETING)
		pp_link_blame(link, 0,
			      "the peer's greeting is nonsense (%#010x); another NTB client may hold its device",
			      link->heard[0]);
}

static void listen(struct pp_link *link)
{
	struct pp_greeting greeting;
	int error = pp_greeting_hear(link, &greeting);

	if (error == -EBADMSG)
		on_nonsense(link);
	else if (error)
		return;
	else if (greeting.kind == PP_GREETING_HELLO)
		on_hello(link, &greeting);
	else if (greeting.kind == PP_GREETING_OFF)
		on_off(link, greeting.reason);
	else
		on_window(link, &greeting.exposure);
}

static bool peer_has_stopped(struct pp_link *link)
{
	struct pp_greeting greeting;

	if (pp_greeting_hear(link, &greeting) || greeting.kind == PP_GREETING_WINDOW)
		return false;
	return greeting.kind == PP_GREETING_OFF || greeting.nonce != link->peer_nonce;
}

/* A manager may hear from its peer before our work item has run, so its calls do this too. */
void pp_link_read_mail(struct pp_link *link)
{
	int error = link->adapter && link->stage == PP_UP ? pp_mail_exchange(link) : 0;

	if (!error)
		return;
	pp_count(link, PP_BAD_MESSAGES);
	dev_warn_ratelimited(&link->adapter->ntb->dev, "peer %d: %s; starting again\n", link->peer,
			     error == -EPROTO ? "it broke the protocol" : "a message was damaged");
	/* A damaged message is sent again. After a wrong one, the join will find no session. */
	if (error == -EPROTO)
		link->session = 0;
	begin_round(link);
	pp_adapter_work_soon(link->adapter);
}

/* Takes every step that is due. Only in the work item: a signal aborts calls on some chips. */
void pp_link_poll(struct pp_link *link, bool carrier)
{
	if (link->stage == PP_LEAVING) {
		if (carrier && peer_has_stopped(link))
			link->peer_may_write = false;
		else if (carrier && time_before(jiffies, link->deadline))
			return;
		go_idle(link);
	}
	if (!carrier || !link->adapter->enabled) {
		go_idle(link);
		return;
	}
	if (link->stage == PP_REFUSING && time_before(jiffies, link->deadline))
		return;
	if (link->stage < PP_GREETING || READ_ONCE(link->broken))
		begin_round(link);
	listen(link);
	if (link->stage == PP_JOINING)
		read_join(link);
	pp_link_read_mail(link);
	if (READ_ONCE(link->overrun))
		pp_bells_ring_all(link);
}
