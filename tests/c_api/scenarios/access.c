// Whom PORPOISE_SISCI_ACCESS lets in, between real users.
#include <grp.h>
#include <sys/prctl.h>

#include "tests/c_api/harness/steps.h"

#define TEAM 61000U
#define ELSEWHERE 61999U
#define OWNING_USER 61001U

static void become(uid_t user, gid_t group) {
  EQUAL(setgroups(0, NULL), 0);
  EQUAL(setresgid(group, group, group), 0);
  EQUAL(setresuid(user, user, user), 0);
  // A program that the user had started would have this.
  EQUAL(prctl(PR_SET_DUMPABLE, 1), 0);
}

struct Visitor {
  uid_t user;
  gid_t group;
  bool welcome;
};

static void visit(void* argument) {
  const struct Visitor* visitor = argument;
  const sci_error_t expected = visitor->welcome ? SCI_ERR_OK : SCI_ERR_CONNECTION_REFUSED;
  sci_remote_interrupt_t interrupt = NULL;
  sci_remote_data_interrupt_t outbox = NULL;
  sci_local_segment_t held = NULL;
  become(visitor->user, visitor->group);
  open_library();
  EQUAL(try_connect(NEAR, ID), expected);
  GIVES(expected, SCIConnectInterrupt, sd, &interrupt, NEAR, 0, NUMBER, 0, 0);
  GIVES(expected, SCIConnectDataInterrupt, sd, &outbox, NEAR, 0, NUMBER, 0, 0);
  if (own_node == NEAR) {
    GIVES(visitor->welcome ? SCI_ERR_OK : SCI_ERR_ACCESS, SCIAttachLocalSegment, sd, &held, ID,
          NULL, NULL, NULL, 0);
  }
  close_library();
}

// USER and THIRD stay root, and send each visitor as a child.
static void check_access(const char* setting, struct Visitor in, struct Visitor other) {
  AS(OWNER) {
    if (setting != NULL) {
      setenv("PORPOISE_SISCI_ACCESS", setting, 1);
    }
    become(OWNING_USER, TEAM);
    open_library();
    OK(SCIShareSegment, offer(ID, PAGE).segment, 0);
    create_interrupt(NUMBER);
    create_data_interrupt(NUMBER);
  }
  if (role != OWNER) {
    EQUAL(in_child(visit, &in), 0);
    EQUAL(in_child(visit, &other), 0);
  }
}

ROOT_SCENARIO(Access, IsForTheOwnerByDefault, TRIO) {
  check_access(NULL, (struct Visitor){OWNING_USER, ELSEWHERE, true},
               (struct Visitor){OWNING_USER + 1, TEAM, false});
}

ROOT_SCENARIO(Access, ForTheOwnerIncludesRoot, TRIO) {
  check_access("owner", (struct Visitor){0, 0, true},
               (struct Visitor){OWNING_USER + 1, TEAM, false});
}

ROOT_SCENARIO(Access, CanBeForTheGroup, TRIO) {
  check_access("group", (struct Visitor){OWNING_USER + 1, TEAM, true},
               (struct Visitor){OWNING_USER + 2, ELSEWHERE, false});
}

ROOT_SCENARIO(Access, CanBeForAll, TRIO) {
  check_access("all", (struct Visitor){OWNING_USER + 1, TEAM, true},
               (struct Visitor){OWNING_USER + 2, ELSEWHERE, true});
}
