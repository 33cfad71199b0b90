// Physical memory and SmartIO, which Porpoise does not support.
#include "sisci/c/call.hpp"

namespace {

void not_supported(sci_error_t* error, const char* function = __builtin_FUNCTION()) {
  porpoise::c::report(porpoise::Error::fixed(porpoise::Errc::not_supported,
                                             "Porpoise has no SmartIO, physical or GPU memory"),
                      error, function);
}

}  // namespace

void SCIAttachPhysicalMemory(sci_ioaddr_t, void*, unsigned, size_t, sci_local_segment_t, unsigned,
                             sci_error_t* error) {
  not_supported(error);
}

sci_ioaddr_t SCIGetMapPhysAddr(sci_map_t) { return 0; }

size_t SCIGetDeviceList(sci_desc_t, void*, size_t, const sci_smartio_device_info_t*, unsigned,
                        sci_error_t* error) {
  not_supported(error);
  return 0;
}

void SCIBorrowDevice(sci_desc_t, sci_smartio_device_t*, sci_ioaddr_t, unsigned,
                     sci_error_t* error) {
  not_supported(error);
}

void SCIReturnDevice(sci_smartio_device_t, unsigned, sci_error_t* error) { not_supported(error); }

sci_ioaddr_t SCIGetFabricDeviceId(sci_smartio_device_t) { return 0; }

void SCICreateDeviceSegment(sci_smartio_device_t, unsigned, size_t, unsigned, unsigned, unsigned,
                            sci_error_t* error) {
  not_supported(error);
}

void SCIConnectDeviceSegment(sci_smartio_device_t, sci_remote_segment_t*, unsigned, unsigned,
                             sci_cb_remote_segment_t, void*, unsigned, sci_error_t* error) {
  not_supported(error);
}

void SCIMapLocalSegmentForDevice(sci_local_segment_t, unsigned, sci_smartio_device_t, sci_ioaddr_t*,
                                 size_t, size_t, unsigned, sci_error_t* error) {
  not_supported(error);
}

void SCIUnmapLocalSegmentForDevice(sci_local_segment_t, unsigned, sci_smartio_device_t, unsigned,
                                   sci_error_t* error) {
  not_supported(error);
}

void SCIMapRemoteSegmentForDevice(sci_remote_segment_t, sci_smartio_device_t, sci_ioaddr_t*, size_t,
                                  size_t, unsigned, sci_error_t* error) {
  not_supported(error);
}

void SCIUnmapRemoteSegmentForDevice(sci_remote_segment_t, sci_smartio_device_t, unsigned,
                                    sci_error_t* error) {
  not_supported(error);
}

void SCIRegisterPCIeRequester(sci_desc_t, unsigned, unsigned, unsigned, unsigned,
                              sci_error_t* error) {
  not_supported(error);
}

void SCIUnregisterPCIeRequester(sci_desc_t, unsigned, unsigned, unsigned, unsigned,
                                sci_error_t* error) {
  not_supported(error);
}
