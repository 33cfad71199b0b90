// Physical memory and SmartIO never report a false success.
#include "tests/c_api/harness/steps.h"

SCENARIO(Unsupported, PhysicalMemoryAndItsAddresses, ALONE) {
  const struct Local local = offer(ID, PAGE);
  const struct Remote remote = map_remote(connect_to(NEAR, ID));
  sci_local_segment_t empty = create_segment(ID + 1, PAGE, SCI_FLAG_EMPTY);
  FAILS(NOT_SUPPORTED, SCIAttachPhysicalMemory, 0, local.bytes, 0, PAGE, empty,
        SCI_FLAG_CUDA_BUFFER);
  FAILS(ILLEGAL_OPERATION, SCIPrepareSegment, empty, 0, 0);
  EQUAL(SCIGetMapPhysAddr(remote.map), 0);

  for (unsigned asked = SCI_Q_LOCAL_SEGMENT_IOADDR;
       asked <= SCI_Q_LOCAL_SEGMENT_VIRTUAL_KERNEL_ADDR; ++asked) {
    sci_query_local_segment_t query = {.segment = local.segment, .subcommand = asked};
    FAILS(NOT_SUPPORTED, SCIQuery, SCI_Q_LOCAL_SEGMENT, &query, 0);
  }
  for (unsigned asked = SCI_Q_MAP_IOADDR; asked <= SCI_Q_MAP_PHYS_ADDR; ++asked) {
    sci_query_map_t query = {.map = remote.map, .subcommand = asked};
    FAILS(NOT_SUPPORTED, SCIQuery, SCI_Q_MAP, &query, 0);
  }
  sci_query_remote_segment_t query = {remote.segment, SCI_Q_REMOTE_SEGMENT_IOADDR, {0}};
  FAILS(NOT_SUPPORTED, SCIQuery, SCI_Q_REMOTE_SEGMENT, &query, 0);
}

SCENARIO(Unsupported, SmartIo, ALONE) {
  sci_local_segment_t local = offer(ID, PAGE).segment;
  sci_remote_segment_t remote = connect_to(NEAR, ID);
  sci_smartio_device_t device = NULL;
  sci_smartio_device_info_t info = {0};
  sci_smartio_query_device_t query = {1, SCI_Q_DEVICE_INFO, &info};
  sci_ioaddr_t address = 0;
  EQUAL(RESULT(NOT_SUPPORTED, SCIGetDeviceList, sd, &address, 1, &info, 0), 0);
  FAILS(NOT_SUPPORTED, SCIQuery, SCI_Q_DEVICE, &query, 0);
  FAILS(NOT_SUPPORTED, SCIBorrowDevice, sd, &device, 1, SCI_FLAG_EXCLUSIVE);
  EQUAL(SCIGetFabricDeviceId(device), 0);
  FAILS(NOT_SUPPORTED, SCICreateDeviceSegment, device, ID, PAGE, SCI_MEMTYPE_SHARED,
        SCI_MEMACCESS_HOST_READ, 0);
  FAILS(NOT_SUPPORTED, SCIConnectDeviceSegment, device, &(sci_remote_segment_t){NULL}, 0,
        SCI_MEMTYPE_BAR, NULL, NULL, 0);
  FAILS(NOT_SUPPORTED, SCIMapLocalSegmentForDevice, local, 0, device, &address, 0, PAGE, 0);
  FAILS(NOT_SUPPORTED, SCIUnmapLocalSegmentForDevice, local, 0, device, 0);
  FAILS(NOT_SUPPORTED, SCIMapRemoteSegmentForDevice, remote, device, &address, 0, PAGE, 0);
  FAILS(NOT_SUPPORTED, SCIUnmapRemoteSegmentForDevice, remote, device, 0);
  FAILS(NOT_SUPPORTED, SCIReturnDevice, device, 0);
  FAILS(NOT_SUPPORTED, SCIRegisterPCIeRequester, sd, 0, 1, 0, SCI_FLAG_PCIE_REQUESTER_GLOBAL);
  FAILS(NOT_SUPPORTED, SCIUnregisterPCIeRequester, sd, 0, 1, 0, 0);
}
