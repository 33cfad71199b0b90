#include "checksum.h"

#define POLYNOMIAL 0xEDB88320U
#define STRIDE 8

/* effect[n][byte] is what `byte` adds to the remainder when n more bytes follow it. So the bytes of
 * a stride need not wait for each other, which makes this several times as fast as one table. */
static uint32_t effect[STRIDE][256];

void checksum_prepare(void) {
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t remainder = byte;
    for (int following = 0; following < STRIDE; ++following) {
      for (int bit = 0; bit < 8; ++bit) {
        remainder = (remainder >> 1) ^ ((remainder & 1) ? POLYNOMIAL : 0);
      }
      effect[following][byte] = remainder;
    }
  }
}

uint32_t checksum_add(uint32_t checksum, const unsigned char* bytes, size_t size) {
  uint32_t remainder = ~checksum;
  for (; size >= STRIDE; size -= STRIDE, bytes += STRIDE) {
    uint64_t carried = remainder;
    remainder = 0;
    for (int index = 0; index < STRIDE; ++index, carried >>= 8) {
      remainder ^= effect[STRIDE - 1 - index][(bytes[index] ^ carried) & 0xFF];
    }
  }
  for (; size > 0; --size, ++bytes) {
    remainder = (remainder >> 8) ^ effect[0][(*bytes ^ remainder) & 0xFF];
  }
  return ~remainder;
}
