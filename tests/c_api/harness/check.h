// Assertions, any of which ends the process, and the payloads that they check.
#pragma once

#include <sisci_api.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Milliseconds, for what must happen. Only a failing scenario waits this long.
#define PATIENCE 20000U
// Milliseconds, for what must not happen.
#define MOMENT 20U

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("not true: %s", #condition))
#define EQUAL(actual, expected) \
  check_equal(__FILE__, __LINE__, #actual, (uint64_t)(actual), (uint64_t)(expected))

#define EVENTUALLY(condition)                                      \
  for (const double deadline = now_ms() + PATIENCE; !(condition);) \
  pause_before(__FILE__, __LINE__, #condition, deadline)

// These append the `error` argument to a call, and check what it gets. It starts as no code at all.
#define UNTOUCHED ((sci_error_t)1)
#define GIVES(code, function, ...)                          \
  do {                                                      \
    sci_error_t given = UNTOUCHED;                          \
    function(__VA_ARGS__, &given);                          \
    check_code(__FILE__, __LINE__, #function, given, code); \
  } while (0)
#define OK(...) GIVES(SCI_ERR_OK, __VA_ARGS__)
#define FAILS(name, ...) GIVES(SCI_ERR_##name, __VA_ARGS__)

// The same, and the value that the call returns.
#define RESULT(name, function, ...)                                   \
  ({                                                                  \
    sci_error_t given = UNTOUCHED;                                    \
    __auto_type returned = function(__VA_ARGS__, &given);             \
    check_code(__FILE__, __LINE__, #function, given, SCI_ERR_##name); \
    returned;                                                         \
  })

// The code, unchecked.
#define CODE_OF(function, ...)    \
  ({                              \
    sci_error_t code = UNTOUCHED; \
    function(__VA_ARGS__, &code); \
    code;                         \
  })

__attribute__((format(printf, 3, 4))) _Noreturn void fail_at(const char* file, int line,
                                                             const char* format, ...);
void check_equal(const char* file, int line, const char* what, uint64_t actual, uint64_t expected);
void check_code(const char* file, int line, const char* call, sci_error_t actual,
                sci_error_t expected);
void pause_before(const char* file, int line, const char* condition, double deadline);
double now_ms(void);

// Each seed has its own pattern, in which a shifted or repeated range shows.
void fill(void* bytes, size_t size, unsigned seed);
bool has_pattern(const void* bytes, size_t size, unsigned seed);
bool is_zero(const void* bytes, size_t size);
