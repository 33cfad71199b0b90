/* Reporting failures, and being asked to stop. */
#ifndef PIPELINE_TROUBLE_H
#define PIPELINE_TROUBLE_H

#include <sisci_api.h>
#include <stdbool.h>

/* No wait lasts longer than this without a look at the other side and at signals. */
#define GLANCE_MILLISECONDS 100

/* Prints a line as printf() would, on stderr, and returns false. */
bool complain(const char* format, ...);

/* Whether `error` is SCI_ERR_OK. If not, it complains that it cannot do `action`. */
bool sisci_ok(sci_error_t error, const char* action);

/* Turns the signals that would end the program into failures, so that it cleans up. */
void catch_signals(void);

/* False, with a complaint, once such a signal has come. */
bool may_go_on(void);

#endif
