#define _XOPEN_SOURCE 700 /* NOLINT(readability-identifier-naming) */

#include "trouble.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

static volatile sig_atomic_t caught_signal;

bool complain(const char* format, ...) {
  va_list values;
  va_start(values, format);
  fputs("file_pipeline: ", stderr);
  vfprintf(stderr, format, values);
  fputc('\n', stderr);
  va_end(values);
  return false;
}

bool sisci_ok(sci_error_t error, const char* action) {
  return error == SCI_ERR_OK || complain("cannot %s: %s", action, SCIGetErrorString(error));
}

static void note_signal(int number) { caught_signal = number; }

static void catch_unless_ignored(int number) {
  struct sigaction action;
  /* nohup, for one, has a signal ignored on purpose. */
  if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN) {
    action.sa_handler = note_signal;
    action.sa_flags = 0; /* No SA_RESTART, so that a blocked write returns. */
    sigaction(number, &action, NULL);
  }
}

void catch_signals(void) {
  catch_unless_ignored(SIGINT);
  catch_unless_ignored(SIGTERM);
  catch_unless_ignored(SIGHUP);
  /* The write that would raise these fails instead. */
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
}

bool may_go_on(void) {
  return caught_signal == 0 || complain("stopped by signal %d", (int)caught_signal);
}
