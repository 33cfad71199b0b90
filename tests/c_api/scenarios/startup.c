// Joining and leaving the cluster, the environment, and fork.
#include <stdio.h>
#include <sys/mman.h>
#include <testlib.h>

#include "tests/c_api/harness/steps.h"

struct Capture {
  int file;
  int real_stderr;
};

static struct Capture capture_stderr(void) {
  const struct Capture capture = {memfd_create("stderr", MFD_CLOEXEC), dup(STDERR_FILENO)};
  EQUAL(dup2(capture.file, STDERR_FILENO), STDERR_FILENO);
  return capture;
}

static const char* end_capture(struct Capture capture) {
  static char text[4096];
  dup2(capture.real_stderr, STDERR_FILENO);
  const ssize_t length = pread(capture.file, text, sizeof text - 1, 0);
  CHECK(length >= 0);
  text[length] = '\0';
  close(capture.file);
  close(capture.real_stderr);
  return text;
}

static void check_not_initialized(void) {
  sci_desc_t other = NULL;
  FAILS(NOT_INITIALIZED, SCIOpen, &other, 0);
}

BARE_SCENARIO(Startup, QueriesNeedNoInitializing, ALONE) {
  unsigned answer = 0;
  dis_nodeId_list_t nodes;
  dis_virt_adapter_t kind = 0;
  OK(SCIGetLocalNodeId, 0, &answer, 0);
  EQUAL(answer, NEAR);
  EQUAL(ask_adapter(0, SCI_Q_ADAPTER_NODEID), NEAR);
  OK(SCIGetNodeIdByAdapterName, "node4", &nodes, &kind, 0);
  EQUAL(nodes[0], 4);
  check_not_initialized();
}

BARE_SCENARIO(Startup, CallsNestAndCanBeRepeated, ALONE) {
  check_not_initialized();
  SCITerminate();
  FAILS(ILLEGAL_FLAG, SCIInitialize, 0x80000000U);
  check_not_initialized();
  for (int round = 0; round < 2; ++round) {
    OK(SCIInitialize, 0);
    OK(SCIInitialize, 0);
    SCITerminate();
    OK(SCIOpen, &sd, SCI_FLAG_THREAD_SAFE);
    offer(ID, PAGE);
    close_library();
    check_not_initialized();
  }
}

BARE_SCENARIO(Startup, TerminateLeavesOpenDescriptorsWorking, PAIR) {
  open_library();
  SCITerminate();
  const struct Pair pair = pair_up(PAGE);
  AS(USER) { store(&pair.remote, PAGE, 1); }
  AS(OWNER) { CHECK(has_pattern(pair.local.bytes, PAGE, 1)); }
  OK(SCIClose, sd, 0);
  check_not_initialized();
}

BARE_SCENARIO(Startup, WithNoClusterTheErrorSaysHowToStartOne, ALONE) {
  char empty[] = "/tmp/porpoise-test-XXXXXX";
  CHECK(mkdtemp(empty) != NULL);
  setenv("PORPOISE_RUNTIME_DIR", empty, 1);
  unsetenv("PORPOISE_NODE");
  const struct Capture capture = capture_stderr();
  const sci_error_t initialized = CODE_OF(SCIInitialize, 0);
  const sci_error_t opening = CODE_OF(SCIOpen, &sd, 0);
  const char* said = end_capture(capture);
  rmdir(empty);
  EQUAL(initialized, SCI_ERR_NOT_AVAILABLE);
  EQUAL(opening, SCI_ERR_NOT_AVAILABLE);
  CHECK(strstr(SCIGetErrorString(initialized), "porpoise local up") != NULL);
  CHECK(strstr(said, "porpoise local up") != NULL);
  EQUAL(strchr(said, '\n') + 1 - said, strlen(said));
  SCITerminate();
}

BARE_SCENARIO(Startup, TheLowestNodeIsTheDefault, ALONE) {
  unsigned node = 0;
  unsetenv("PORPOISE_NODE");
  open_library();
  OK(SCIGetLocalNodeId, 0, &node, 0);
  EQUAL(node, NEAR);
  close_library();
}

static const char* said_about_a_missing_segment(void) {
  open_library();
  const struct Capture capture = capture_stderr();
  const sci_error_t outcome = try_connect(FAR, 31337);
  const char* said = end_capture(capture);
  EQUAL(outcome, SCI_ERR_NO_SUCH_SEGMENT);
  close_library();
  return said;
}

BARE_SCENARIO(Startup, CausesAreLoggedOnlyOnRequest, PAIR) {
  AS(OWNER) { EQUAL(strlen(said_about_a_missing_segment()), 0); }
  AS(USER) {
    setenv("PORPOISE_SISCI_LOG", "1", 1);
    const char* said = said_about_a_missing_segment();
    CHECK(strstr(said, "SCIConnectSegment") != NULL && strstr(said, "31337") != NULL);
  }
}

BARE_SCENARIO(Startup, ABadSettingIsRefusedByName, PAIR) {
  const char* name = role == OWNER ? "PORPOISE_SISCI_ACCESS" : "PORPOISE_SISCI_WAIT";
  setenv(name, "sideways", 1);
  const struct Capture capture = capture_stderr();
  const sci_error_t outcome = CODE_OF(SCIInitialize, 0);
  const char* said = end_capture(capture);
  EQUAL(outcome, SCI_ERR_ILLEGAL_PARAMETER);
  CHECK(strstr(said, name) != NULL);
  unsetenv(name);
  open_library();
  close_library();
}

BARE_SCENARIO(Startup, EachWayOfWaitingWakesAndTimesOut, PAIR) {
  const char* const ways[] = {"adaptive", "spin", "sleep"};
  for (size_t index = 0; index < COUNT_OF(ways); ++index) {
    setenv("PORPOISE_SISCI_WAIT", ways[index], 1);
    open_library();
    sci_local_interrupt_t own = create_interrupt(NUMBER);
    FAILS(TIMEOUT, SCIWaitForInterrupt, own, 2, 0);
    meet();
    OK(SCITriggerInterrupt, connect_interrupt(role == OWNER ? FAR : NEAR, NUMBER), 0);
    OK(SCIWaitForInterrupt, own, PATIENCE, 0);
    meet();
    close_library();
  }
}

static void start_afresh(void* inherited) {
  const struct Pair* pair = inherited;
  open_library();
  FAILS(ILLEGAL_PARAMETER, SCIDisconnectSegment, pair->remote.segment, 0);
  FAILS(ILLEGAL_PARAMETER, SCIRemoveDMAQueue, pair->queue, 0);
  FAILS(ILLEGAL_PARAMETER, SCIRemoveSegment, pair->local.segment, 0);
  const struct Remote remote = map_remote(connect_to(NEAR, ID));
  store(&remote, PAGE, 1);
  close_library();
}

SCENARIO(Startup, AForkedChildHasStaleHandlesButCanStartAfresh, PAIR) {
  struct Pair pair = pair_up(PAGE);
  AS(USER) { EQUAL(in_child(start_afresh, &pair), 0); }
  AS(OWNER) { CHECK(has_pattern(pair.local.bytes, PAGE, 1)); }
  AS(USER) {
    store(&pair.remote, PAGE, 2);
    EQUAL(RESULT(OK, SCICheckSequence, pair.remote.sequence, 0), SCI_SEQ_OK);
  }
  AS(OWNER) { CHECK(has_pattern(pair.local.bytes, PAGE, 2)); }
}

SCENARIO(Startup, ClosingADescriptorReleasesOnlyItsOwn, ALONE) {
  sci_desc_t other = NULL;
  sci_local_segment_t theirs = NULL;
  OK(SCIOpen, &other, 0);
  OK(SCICreateSegment, other, &theirs, ID + 1, PAGE, NULL, NULL, 0);
  publish(theirs);
  offer(ID, PAGE);
  OK(SCIClose, other, 0);
  EQUAL(try_connect(NEAR, ID + 1), SCI_ERR_NO_SUCH_SEGMENT);
  EQUAL(try_connect(NEAR, ID), SCI_ERR_OK);
}

BARE_SCENARIO(Startup, TheDemoTimersCountMicroseconds, ALONE) {
  timer_start_t start = 0;
  const double before = now_ms();
  StartTimer(&start);
  SleepMilliseconds(5);
  const double microseconds = StopTimer(start);
  CHECK(microseconds >= 5000 && microseconds <= (now_ms() - before) * 1000 + 1);
}
