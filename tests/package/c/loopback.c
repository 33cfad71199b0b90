/* A program in the oldest dialect, which stores to a segment of its own through the cluster. */
#include <sisci_api.h>
#include <stdio.h>
#include <stdlib.h>

static sci_error_t error;

static void check(void) {
  if (error != SCI_ERR_OK) {
    fprintf(stderr, "%s\n", SCIGetErrorString(error));
    exit(1);
  }
}

int main(void) {
  sci_desc_t sd;
  sci_local_segment_t local;
  sci_remote_segment_t remote;
  sci_map_t map;
  unsigned int node;
  char text[] = "through the cluster";
  const char* arrived;

  SCIInitialize(0, &error), check();
  SCIOpen(&sd, 0, &error), check();
  SCIGetLocalNodeId(0, &node, 0, &error), check();
  SCICreateSegment(sd, &local, 1, sizeof text, NULL, NULL, 0, &error), check();
  SCIPrepareSegment(local, 0, 0, &error), check();
  SCISetSegmentAvailable(local, 0, 0, &error), check();
  SCIConnectSegment(sd, &remote, node, 1, 0, NULL, NULL, SCI_INFINITE_TIMEOUT, 0, &error), check();
  SCIMapRemoteSegment(remote, &map, 0, sizeof text, NULL, 0, &error), check();
  SCIMemCpy(NULL, text, map, 0, sizeof text, SCI_FLAG_ERROR_CHECK, &error), check();
  arrived = (const char*)SCIMapLocalSegment(local, &map, 0, sizeof text, NULL, 0, &error);
  check();
  printf("%s\n", arrived);
  SCIClose(sd, 0, &error), check();
  SCITerminate();
  return 0;
}
