#include "tests/c_api/harness/check.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

void fail_at(const char* file, int line, const char* format, ...) {
  va_list values;
  va_start(values, format);
  fprintf(stderr, "%s:%d: ", file, line);
  vfprintf(stderr, format, values);
  fputc('\n', stderr);
  va_end(values);
  _exit(1);
}

void check_equal(const char* file, int line, const char* what, uint64_t actual, uint64_t expected) {
  if (actual != expected) {
    fail_at(file, line, "%s is %" PRIu64 " (%#" PRIx64 "), not %" PRIu64 " (%#" PRIx64 ")", what,
            actual, actual, expected, expected);
  }
}

void check_code(const char* file, int line, const char* call, sci_error_t actual,
                sci_error_t expected) {
  if (actual != expected) {
    fail_at(file, line, "%s gave %#x (%s), not %#x (%s)", call, actual, SCIGetErrorString(actual),
            expected, SCIGetErrorString(expected));
  }
}

double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void pause_before(const char* file, int line, const char* condition, double deadline) {
  if (now_ms() > deadline) {
    fail_at(file, line, "never true: %s", condition);
  }
  usleep(500);
}

static uint8_t pattern_at(size_t index, unsigned seed) {
  const uint32_t mixed = ((uint32_t)index + 1) * 0x9E3779B1U + seed * 0x7F4A7C15U;
  return (uint8_t)((mixed ^ (mixed >> 15)) * 0x2C1B3C6DU >> 24);
}

void fill(void* bytes, size_t size, unsigned seed) {
  for (size_t index = 0; index < size; ++index) {
    ((uint8_t*)bytes)[index] = pattern_at(index, seed);
  }
}

bool has_pattern(const void* bytes, size_t size, unsigned seed) {
  for (size_t index = 0; index < size; ++index) {
    if (((const uint8_t*)bytes)[index] != pattern_at(index, seed)) {
      return false;
    }
  }
  return true;
}

bool is_zero(const void* bytes, size_t size) {
  for (size_t index = 0; index < size; ++index) {
    if (((const uint8_t*)bytes)[index] != 0) {
      return false;
    }
  }
  return true;
}
