// A scenario is a function that up to three processes run side by side, each in a role.
//
//   SCENARIO(Topic, ClaimThatItProves, PAIR) {
//     ...              // All roles do this.
//     AS(USER) { ... } // One does this, and then all wait for each other.
//   }
#pragma once

#include <sisci_api.h>
#include <stdbool.h>

#define OWNER 0
#define USER 1
#define THIRD 2

#define NEAR 4U
#define FAR 8U

// Casts: the node of each role.
#define ALONE NEAR
#define PAIR NEAR, FAR
#define TRIO NEAR, FAR, NEAR
#define MAX_ROLES 3

enum Setting {
  opened,  // SCIInitialize() and SCIOpen() come before it, and their opposites after it.
  bare,
  bare_as_root
};

struct Scenario {
  const char* topic;
  const char* claim;
  void (*run)(void);
  enum Setting setting;
  unsigned nodes[MAX_ROLES];
  struct Scenario* next;
};

void add_scenario(struct Scenario* scenario);

#define SCENARIO_IN(setting, topic, claim, ...)                                                  \
  static void topic##claim(void);                                                                \
  __attribute__((constructor)) static void add_##topic##claim(void) {                            \
    static struct Scenario scenario = {#topic, #claim, topic##claim, setting, {__VA_ARGS__}, 0}; \
    add_scenario(&scenario);                                                                     \
  }                                                                                              \
  static void topic##claim(void)

#define SCENARIO(...) SCENARIO_IN(opened, __VA_ARGS__)
#define BARE_SCENARIO(...) SCENARIO_IN(bare, __VA_ARGS__)
#define ROOT_SCENARIO(...) SCENARIO_IN(bare_as_root, __VA_ARGS__)

#define AS(who)                                         \
  for (bool ahead = true; ahead; ahead = false, meet()) \
    if (role == (who))

extern int role;
extern unsigned own_node;
extern sci_desc_t sd;

// Initializes the library and opens `sd`; and the reverse.
void open_library(void);
void close_library(void);

// Every role that lives must make these calls, in the same order. Each waits for the others.
void meet(void);
unsigned largest_of_all(unsigned number);
void link_down(unsigned node);  // That of adapter 0.
void link_up(unsigned node);
void kill_manager(unsigned node);
void start_managers(void);

// Ends this role by SIGKILL. The others go on once it is dead.
_Noreturn void crash(void);
