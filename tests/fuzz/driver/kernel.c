#include "tests/fuzz/driver/kernel.h"

unsigned long jiffies;

u32 crc32_le(u32 crc, const u8* bytes, size_t size) {
  for (size_t bit = 0; bit < 8 * size; ++bit) {
    crc = crc >> 1 ^ ((crc ^ (u32)bytes[bit / 8] >> bit % 8) & 1) * 0xedb88320;
  }
  return crc;
}

void list_add_tail(struct list_head* entry, struct list_head* head) {
  *entry = (struct list_head){head, head->prev};
  head->prev = head->prev->next = entry;
}

void list_del(struct list_head* entry) {
  entry->prev->next = entry->next;
  entry->next->prev = entry->prev;
}

int xa_insert(struct xarray* array, unsigned long key, void* value, int flags) {
  IGNORE(flags);
  if (xa_load(array, key)) {
    return -EBUSY;
  }
  for (size_t at = 0; at < ARRAY_SIZE(array->keys); ++at) {
    if (!array->values[at]) {
      array->keys[at] = key;
      array->values[at] = value;
      return 0;
    }
  }
  return -ENOMEM;
}

void* xa_load(const struct xarray* array, unsigned long key) {
  for (size_t at = 0; at < ARRAY_SIZE(array->keys); ++at) {
    if (array->values[at] && array->keys[at] == key) {
      return array->values[at];
    }
  }
  return NULL;
}

void xa_erase(struct xarray* array, unsigned long key) {
  for (size_t at = 0; at < ARRAY_SIZE(array->keys); ++at) {
    if (array->keys[at] == key) {
      array->values[at] = NULL;
    }
  }
}

// Few, so that inputs can use them up.
int ida_alloc_max(u64* used, unsigned most, int flags) {
  IGNORE(flags);
  const int number = __builtin_ctzll(~*used);
  if ((unsigned)number > min(most, 15U)) {
    return -ENOSPC;
  }
  *used |= BIT(number);
  return number;
}

int ntb_peer_msg_write(struct ntb_dev* ntb, int peer, int index, u32 word) {
  IGNORE(peer);
  if (ntb->peer->status & BIT(index)) {
    ntb->status |= BENCH_FAILED_BIT;
  } else {
    ntb->peer->status |= BIT(index);
    ntb->peer->registers[index] = word;
  }
  return 0;
}

int ntb_peer_mw_get_addr(struct ntb_dev* ntb, int index, phys_addr_t* start,
                         resource_size_t* size) {
  *start = ntb->window;
  *size = BENCH_WINDOW;
  return index == 0 ? 0 : -EINVAL;
}
