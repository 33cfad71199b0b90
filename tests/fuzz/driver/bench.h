// The driver's link code in user space, with two adapters on one cable. Side 1 is the liar.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void bench_start(bool has_scratchpads);
/// False if anything is still held.
bool bench_stop(void);

void bench_poll(int side);
void bench_wait(unsigned tenths_of_seconds);
void bench_set_cable(bool is_plugged);
void bench_dial(int side);

// What the liar does. Its greetings and mail have the right checksums.

void bench_forge_word(unsigned index, uint32_t word);
void bench_forge_greeting(const uint32_t* three_words, bool is_seeded);
void bench_forge_mail(uint8_t kind, uint64_t name, const void* body, size_t size);
void bench_scribble(size_t offset, const void* bytes, size_t size);

/// Restarts the liar. Returns whether the link then comes up.
bool bench_heals(void);

#ifdef __cplusplus
}
#endif
