/* Timers that programs descended from SISCI's examples expect. They are in libsisci. */
#ifndef PORPOISE_SISCI_DEMOLIB_H
#define PORPOISE_SISCI_DEMOLIB_H

#include "sisci_api.h"

/* NOLINTBEGIN(readability-identifier-naming,modernize-*): C, and the names that SISCI fixes. */

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

__extension__ typedef long long timer_start_t;

/* Sleeps the whole time, even if signals arrive. */
void SleepMilliseconds(int milliseconds);

void StartTimer(timer_start_t* start);

/* The microseconds since StartTimer(), on the monotonic clock. */
double StopTimer(timer_start_t start);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* NOLINTEND(readability-identifier-naming,modernize-*) */

#endif
