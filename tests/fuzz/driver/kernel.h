// As much of the kernel as the driver's link code uses, for one thread. Each <linux/...> header
// that it includes leads here.
#pragma once

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef unsigned long long u64;
typedef u64 phys_addr_t, dma_addr_t, resource_size_t, atomic64_t;
typedef int spinlock_t, wait_queue_head_t;

// ---- Arithmetic.

#define BIT(n) (1UL << (n))
#define BIT_ULL(n) (1ULL << (n))
#define GENMASK(high, low) ((~0UL >> (63 - (high))) & (~0UL << (low)))
#define GENMASK_ULL GENMASK
#define FIELD_GET(mask, word) (((word) & (mask)) >> __builtin_ctzll(mask))
#define FIELD_PREP(mask, value) (((u64)(value) << __builtin_ctzll(mask)) & (mask))
#define FIELD_MAX(mask) FIELD_GET(mask, mask)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof *(array))
#define U32_MAX UINT32_MAX
#define U64_MAX UINT64_MAX
#define SZ_1K BIT(10)
#define SZ_4K BIT(12)
#define SZ_64K BIT(16)
#define SZ_1M BIT(20)
#define PAGE_SIZE SZ_4K
#define PAGE_ALIGNED(address) ((address) % PAGE_SIZE == 0)
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define min_t(type, a, b) min((type)(a), (type)(b))
#define max_t(type, a, b) max((type)(a), (type)(b))
#define hweight64 __builtin_popcountll
#define ilog2(n) (63 - __builtin_clzll(n))
#define rounddown_pow_of_two(n) BIT(ilog2(n))
#define lower_32_bits(n) ((u32)(n))
#define upper_32_bits(n) ((u32)((n) >> 32))
#define cpu_to_le16(n) ((u16)(n))
#define cpu_to_le32(n) ((u32)(n))
#define cpu_to_le64(n) ((u64)(n))
#define le16_to_cpu cpu_to_le16
#define le32_to_cpu cpu_to_le32
#define le64_to_cpu cpu_to_le64
#define __clear_bit(n, word) (*(word) &= ~BIT(n))
#define for_each_set_bit(n, word, count) \
  for ((n) = 0; (n) < (count); ++(n))    \
    if (*(word)&BIT(n))

u32 crc32_le(u32 crc, const u8* bytes, size_t size);
u64 get_random_u64(void);
#define get_random_u32() ((u32)get_random_u64())

// ---- Time, locks and fences.

#define HZ 100UL
extern unsigned long jiffies;
#define time_before(a, b) ((a) < (b))

struct mutex {};
struct rw_semaphore {};
struct delayed_work {};

#define IGNORE(thing) ((void)(thing))
#define init_rwsem IGNORE
#define down_read IGNORE
#define up_read IGNORE
#define down_write IGNORE
#define up_write IGNORE
#define spin_lock_init IGNORE
#define spin_lock_irq IGNORE
#define spin_unlock_irq IGNORE
#define spin_lock_irqsave(lock, flags) ((flags) = 0)
#define spin_unlock_irqrestore(lock, flags) IGNORE(flags)
#define init_waitqueue_head IGNORE
#define wake_up_interruptible IGNORE
#define barrier() IGNORE(0)
#define cond_resched barrier
#define mb barrier
#define wmb barrier
#define dma_rmb barrier
#define READ_ONCE(place) (place)
#define WRITE_ONCE(place, value) ((place) = (value))
#define smp_store_release(place, value) (*(place) = (value))
#define atomic64_inc(place) (++*(place))

// ---- Memory and containers.

#define __iomem
#define __printf(...)
#define GFP_KERNEL 0
#define __GFP_NOFAIL 0
#define kmalloc(size, flags) malloc(size)
#define kzalloc(size, flags) calloc(1, size)
#define kfree free
#define __free_page IGNORE
#define struct_size(pointer, member, count) \
  (sizeof *(pointer) + (count) * sizeof *(pointer)->member)
#define container_of(pointer, type, member) ((type*)((uintptr_t)(pointer)-offsetof(type, member)))
#define strscpy(to, from, size) IGNORE(snprintf(to, size, "%s", from))
#define ERR_PTR(error) ((void*)(long)(error))
#define PTR_ERR(pointer) ((int)(long)(pointer))
#define IS_ERR(pointer) ((uintptr_t)(pointer) > -4096UL)

struct kref {
  int count;
};
#define kref_init(reference) ((reference)->count = 1)
#define kref_get(reference) (++(reference)->count)
#define kref_put(reference, release) (--(reference)->count == 0 ? (release)(reference) : IGNORE(0))

struct list_head {
  struct list_head *next, *prev;
};
#define INIT_LIST_HEAD(head) ((head)->next = (head)->prev = (head))
#define list_empty(head) ((head)->next == (head))
#define list_first_entry(head, type, member) container_of((head)->next, type, member)
#define list_for_each_entry_safe(each, later, head, member)                                   \
  for (struct list_head* at = (head)->next, *after;                                           \
       after = at->next, at != (head) && ((each) = container_of(at, typeof(*(each)), member), \
                                         (later) = NULL, !(later));                           \
       at = after)
#define list_for_each_entry(each, head, member) \
  for (struct list_head* at = (head)->next;     \
       at != (head) && ((each) = container_of(at, typeof(*(each)), member), true); at = at->next)
void list_add_tail(struct list_head* entry, struct list_head* head);
void list_del(struct list_head* entry);

struct xarray {
  unsigned long keys[64];
  void* values[64];
};
#define xa_init(array) memset(array, 0, sizeof(struct xarray))
#define xa_for_each(array, key, value)                      \
  for (size_t at = 0; at < ARRAY_SIZE((array)->keys); ++at) \
    if ((key) = (array)->keys[at], IGNORE(key), ((value) = (array)->values[at]))
int xa_insert(struct xarray* array, unsigned long key, void* value, int flags);
void* xa_load(const struct xarray* array, unsigned long key);
void xa_erase(struct xarray* array, unsigned long key);

#define DEFINE_IDA(name) u64 name
int ida_alloc_max(u64* used, unsigned most, int flags);
#define ida_free(used, number) (*(used) &= ~BIT(number))

// ---- Files, of which there are none.

#define FMODE_WRITE 2
struct eventfd_ctx;
struct file_operations;
struct file {
  int f_mode;
};
struct vm_area_struct {
  unsigned long vm_flags;
};
#define anon_inode_getfd_secure(...) (-ENOSYS)
#define fget(fd) ((struct file*)NULL)
#define fput IGNORE
#define eventfd_signal IGNORE
#define eventfd_ctx_put IGNORE

// ---- The device.

enum dma_data_direction { DMA_BIDIRECTIONAL };
struct device {};

struct ntb_dev_ops {
  bool mw_set_trans;
};

struct ntb_dev {
  struct device dev;
  const struct ntb_dev_ops* ops;
  struct ntb_dev* peer;
  phys_addr_t window;
  int scratchpads;
  u32 registers[4];
  u64 status;
};

static inline void dev_err(const struct device* device, const char* format, ...) {
  IGNORE(device);
  IGNORE(format);
}
#define dev_warn dev_err
#define dev_warn_ratelimited dev_err
#define WARN_ON_ONCE(fault) ((fault) ? abort() : IGNORE(0))

/// Each access to the peer's memory must lie within a mapping.
void* through_window(const void* address, size_t size);
void* ioremap_wc(phys_addr_t start, size_t size);
void iounmap(void* address);
#define memcpy_toio(to, from, size) memcpy(through_window(to, size), from, size)
#define writeq(value, to) (*(u64*)through_window(to, sizeof(u64)) = (value))
#define readl(from) (*(u32*)through_window(from, sizeof(u32)))

#define BENCH_WINDOW (2 * SZ_1M)
#define BENCH_FULL_BITS 0xfULL
#define BENCH_FAILED_BIT 0x10ULL
#define ntb_peer_resource_idx(ntb, peer) (IGNORE(ntb), 0)
#define ntb_spad_count(ntb) ((ntb)->scratchpads)
#define ntb_spad_read(ntb, index) ((ntb)->registers[index])
#define ntb_peer_spad_write(ntb, to, index, word) ((ntb)->peer->registers[index] = (word), 0)
#define ntb_msg_count(ntb) 4
#define ntb_msg_inbits(ntb) BENCH_FULL_BITS
#define ntb_msg_outbits(ntb) BENCH_FAILED_BIT
#define ntb_msg_read_sts(ntb) ((ntb)->status)
#define ntb_msg_clear_sts(ntb, bits) ((ntb)->status &= ~(bits))
#define ntb_msg_read(ntb, from, index) (*(from) = 0, (ntb)->registers[index])
int ntb_peer_msg_write(struct ntb_dev* ntb, int peer, int index, u32 word);
#define ntb_mw_count(ntb, peer) 1
#define ntb_peer_mw_count(ntb) 1
#define ntb_mw_get_align(ntb, peer, index, address, size, largest) \
  (*(address) = *(size) = SZ_4K, *(largest) = BENCH_WINDOW, 0)
int ntb_peer_mw_get_addr(struct ntb_dev* ntb, int index, phys_addr_t* start, resource_size_t* size);
static inline int translate(struct ntb_dev* ntb, ...) { return ntb ? 0 : -EINVAL; }
#define ntb_mw_set_trans translate
#define ntb_mw_clear_trans translate
#define ntb_peer_mw_set_trans translate
#define ntb_peer_mw_clear_trans translate
