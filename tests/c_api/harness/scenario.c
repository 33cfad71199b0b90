// Usage: c_api_scenarios [TOPIC CLAIM ROLE]
//
// Lists the scenarios, or plays one role. A role writes requests, "VERB NUMBER", to its standard
// output, and c_api_test answers each with a number once all roles have made it.
#include "tests/c_api/harness/scenario.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/c_api/harness/check.h"

int role;
unsigned own_node;
sci_desc_t sd;

static struct Scenario* first_scenario;
static struct Scenario** end_of_scenarios = &first_scenario;

#ifdef __SANITIZE_THREAD__
// A forked child that joins the cluster starts threads.
const char* __tsan_default_options(void) { return "die_after_fork=0"; }
#endif

void add_scenario(struct Scenario* scenario) {
  *end_of_scenarios = scenario;
  end_of_scenarios = &scenario->next;
}

static void say(const char* verb, unsigned number) {
  CHECK(printf("%s %u\n", verb, number) > 0 && fflush(stdout) == 0);
}

static unsigned ask(const char* verb, unsigned number) {
  char answer[16];
  say(verb, number);
  CHECK(fgets(answer, sizeof answer, stdin) != NULL);
  return (unsigned)strtoul(answer, NULL, 10);
}

void meet(void) { ask("meet", 0); }
unsigned largest_of_all(unsigned number) { return ask("meet", number); }
void link_down(unsigned node) { ask("link-down", node); }
void link_up(unsigned node) { ask("link-up", node); }
void kill_manager(unsigned node) { ask("kill-manager", node); }
void start_managers(void) { ask("start-managers", 0); }

void crash(void) {
  say("crash", 0);
  raise(SIGKILL);
  abort();
}

void open_library(void) {
  OK(SCIInitialize, 0);
  OK(SCIOpen, &sd, 0);
}

void close_library(void) {
  OK(SCIClose, sd, 0);
  SCITerminate();
}

static void list_all(void) {
  for (const struct Scenario* each = first_scenario; each != NULL; each = each->next) {
    printf("%s %s %d", each->topic, each->claim, each->setting == bare_as_root);
    for (int index = 0; index < MAX_ROLES && each->nodes[index] != 0; ++index) {
      printf(" %u", each->nodes[index]);
    }
    printf("\n");
  }
}

static const struct Scenario* find_scenario(const char* topic, const char* claim) {
  for (const struct Scenario* each = first_scenario; each != NULL; each = each->next) {
    if (strcmp(each->topic, topic) == 0 && strcmp(each->claim, claim) == 0) {
      return each;
    }
  }
  FAIL("no scenario is called %s %s", topic, claim);
}

static void play(const struct Scenario* scenario) {
  char node[16];
  own_node = scenario->nodes[role];
  snprintf(node, sizeof node, "%u", own_node);
  setenv("PORPOISE_NODE", node, 1);
  if (scenario->setting == opened) {
    open_library();
  }
  scenario->run();
  meet();
  if (scenario->setting == opened) {
    close_library();
  }
}

int main(int count, char** arguments) {
  if (count == 1) {
    list_all();
    return 0;
  }
  CHECK(count == 4);
  role = (int)strtol(arguments[3], NULL, 10);
  CHECK(role >= 0 && role < MAX_ROLES);
  play(find_scenario(arguments[1], arguments[2]));
  return 0;
}
