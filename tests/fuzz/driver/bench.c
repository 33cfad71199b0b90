#include "tests/fuzz/driver/bench.h"

#include "driver/porpoise.h"

// Both adapters are on one pool, and each window leads to it.
static _Alignas(PAGE_SIZE) u8 pool[BENCH_WINDOW];
static struct porpoise_status status;
static const struct ntb_dev_ops kOperations = {.mw_set_trans = true};
static struct ntb_dev devices[2];
static struct pp_block inboxes[2];
static size_t mapped_size[2];
static int acting_side;
static bool carrier;
static u64 randomness;

// ---- The rest of the driver, and of the kernel.

struct pp_pool pp_pool = {.size = sizeof pool, .memory = pool};
struct pp_adapter pp_adapters[PORPOISE_MAX_ADAPTERS];
struct porpoise_status* pp_status = &status;
u32 pp_node = 4;

// NOLINTBEGIN(misc-unused-parameters)
size_t pp_blocks_limit(void) { return sizeof pool; }
bool pp_blocks_confine(size_t limit) { return false; }
struct pp_block* pp_block_carve(size_t size, size_t alignment) {
  return &inboxes[acting_side];
}
struct pp_block* pp_block_of(struct file* file) {
  return NULL;
}
struct pp_block* pp_block_get(struct pp_block* block) {
  return block;
}
void pp_block_put(struct pp_block* block) {}
struct pp_end* pp_view_of(struct file* file) {
  return NULL;
}
void pp_view_unmap(struct pp_end* end) {}
void pp_monitor_unmap(struct pp_link* link) {}
void pp_control_note_links(void) {}
void pp_adapter_work_soon(struct pp_adapter* adapter) {}
void pp_adapter_ring(struct pp_link* link, bool for_work) {}

void* ioremap_wc(phys_addr_t start, size_t size) {
  WARN_ON_ONCE(size > sizeof pool);
  mapped_size[acting_side] = size;
  return pool;
}

void iounmap(void* address) { mapped_size[acting_side] = 0; }
// NOLINTEND(misc-unused-parameters)

void* through_window(const void* address, size_t size) {
  const size_t offset = (uintptr_t)address - (uintptr_t)pool;
  WARN_ON_ONCE(offset > mapped_size[acting_side] || size > mapped_size[acting_side] - offset);
  return pool + offset;
}

u64 get_random_u64(void) { return randomness = randomness * 6364136223846793005 + 1; }

// ---- The bench.

static struct pp_link* act_as(int side) {
  acting_side = side;
  return pp_adapters[side].links;
}

static void load(int side) {
  struct pp_adapter* const adapter = &pp_adapters[side];
  *adapter = (struct pp_adapter){.ntb = &devices[side], .peers = 1, .enabled = true};
  pp_link_init(act_as(side), adapter, (unsigned)side * PORPOISE_MAX_PEERS);
  WARN_ON_ONCE(pp_greeting_prepare(adapter) || pp_window_prepare(act_as(side)));
}

static void unload(int side) {
  pp_link_poll(act_as(side), false);
  pp_link_forget(act_as(side));
}

void bench_start(bool has_scratchpads) {
  carrier = true;
  randomness = 1;
  for (int side = 0; side < 2; ++side) {
    devices[side] = (struct ntb_dev){.ops = &kOperations,
                                     .peer = &devices[1 - side],
                                     .window = BENCH_WINDOW,
                                     .scratchpads = has_scratchpads ? PP_GREETING_WORDS : 0};
    inboxes[side].offset = (size_t)side * PP_MAILBOX_UNIT;
    load(side);
  }
}

bool bench_stop(void) {
  unload(0);
  unload(1);
  return pp_end_count == 0;
}

// An offer decides what programs may map.
static void check_offers(struct pp_link* link) {
  struct pp_end* end = NULL;
  unsigned long name = 0;
  xa_for_each(&link->ends, name, end) {
    WARN_ON_ONCE(end->far_size &&
                 (end->far_offset > sizeof pool || end->far_size > sizeof pool - end->far_offset ||
                  end->far_access > PORPOISE_ACCESS_READ_WRITE));
  }
}

void bench_poll(int side) {
  struct pp_link* const link = act_as(side);
  pp_bells_receive(link);
  pp_greeting_collect(link->adapter);
  pp_link_poll(link, carrier);
  if (link->stage != PP_IDLE && link->stage != PP_UP) {
    pp_greeting_send(link, true);
  }
  pp_link_beat(link, 1);
  check_offers(link);
}

void bench_wait(unsigned tenths_of_seconds) { jiffies += tenths_of_seconds * HZ / 10; }

void bench_set_cable(bool is_plugged) {
  carrier = is_plugged;
  pp_link_break(act_as(0));
  pp_link_break(act_as(1));
}

void bench_dial(int side) {
  struct pp_end* const end = pp_end_dial(act_as(side));
  if (!IS_ERR(end)) {
    pp_end_offer(end, &(struct porpoise_grant){.access = PORPOISE_ACCESS_NONE});
    pp_bell_ring(end, 0);
  }
}

void bench_forge_word(unsigned index, uint32_t word) {
  devices[0].registers[index % PP_GREETING_WORDS] = word;
  devices[0].status |= BIT(index % PP_GREETING_WORDS);
}

void bench_forge_greeting(const uint32_t* three_words, bool is_seeded) {
  const struct pp_link* const victim = act_as(0);
  const u32 seed = is_seeded ? pp_round_seed(victim->peer_nonce, victim->nonce) : ~0U;
  for (unsigned index = 0; index < 3; ++index) {
    bench_forge_word(index, three_words[index]);
  }
  bench_forge_word(3, crc32_le(seed, (const u8*)three_words, 3 * sizeof *three_words));
}

void bench_forge_mail(uint8_t kind, uint64_t name, const void* body, size_t size) {
  pp_mail_send(act_as(1), kind, name, body, min(size, (size_t)PORPOISE_MAX_NOTICE + 8));
}

void bench_scribble(size_t offset, const void* bytes, size_t size) {
  offset %= sizeof(struct pp_mailbox);
  memcpy((u8*)act_as(0)->inbox + offset, bytes, min(size, sizeof(struct pp_mailbox) - offset));
}

bool bench_heals(void) {
  unload(1);
  load(1);
  carrier = true;
  for (int round = 0; round < 100; ++round) {
    bench_poll(0);
    bench_poll(1);
    bench_wait(2);
    if (pp_link_state(act_as(0)) == PORPOISE_LINK_UP &&
        pp_link_state(act_as(1)) == PORPOISE_LINK_UP) {
      return true;
    }
  }
  return false;
}
