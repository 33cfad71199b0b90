/* The CRC-32 of gzip and zlib. */
#ifndef PIPELINE_CHECKSUM_H
#define PIPELINE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* Comes before the first checksum_add(). */
void checksum_prepare(void);

/* Extends `checksum`, which is 0 for no bytes. */
uint32_t checksum_add(uint32_t checksum, const unsigned char* bytes, size_t size);

#endif
