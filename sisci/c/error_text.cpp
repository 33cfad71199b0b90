// The words for each error code.
#include <sisci_api.h>

#include <cstring>

namespace {

struct ErrorText {
  int code;
  const char* text;
};

// clang-format off
constexpr ErrorText kErrorTexts[] = {
  {SCI_ERR_OK, "No error"},
  {SCI_ERR_BUSY, "The resource is still in use"},
  {SCI_ERR_FLAG_NOT_IMPLEMENTED, "A flag asks for something that Porpoise does not do"},
  {SCI_ERR_ILLEGAL_FLAG, "The call does not take one of these flags"},
  {SCI_ERR_NOSPC, "Out of memory, quota or descriptors, or the receiver is full"},
  {SCI_ERR_API_NOSPC, "The process has too many SISCI handles"},
  {SCI_ERR_HW_NOSPC, "The adapter is out of resources"},
  {SCI_ERR_NOT_IMPLEMENTED, "The function is not implemented"},
  {SCI_ERR_ILLEGAL_ADAPTERNO, "The adapter number is out of range"},
  {SCI_ERR_NO_SUCH_ADAPTERNO, "This node has no such adapter"},
  {SCI_ERR_TIMEOUT, "The timeout passed"},
  {SCI_ERR_OUT_OF_RANGE, "An offset or size reaches past the end"},
  {SCI_ERR_NO_SUCH_SEGMENT, "No such segment or interrupt is available"},
  {SCI_ERR_ILLEGAL_NODEID, "That is no node id; those are 4, 8, 12 and so on"},
  {SCI_ERR_CONNECTION_REFUSED,
   "The connection was refused; another user's program must run with PORPOISE_SISCI_ACCESS=all"},
  {SCI_ERR_SEGMENT_NOT_CONNECTED, "The segment's owner has left or cut the connection"},
  {SCI_ERR_SIZE_ALIGNMENT, "The size is zero, or must be whole pages"},
  {SCI_ERR_OFFSET_ALIGNMENT, "The offset and the address are not equally far into a page"},
  {SCI_ERR_ILLEGAL_PARAMETER, "An argument is invalid, such as a null or released handle"},
  {SCI_ERR_MAX_ENTRIES, "The DMA queue has all the entries that it was created for"},
  {SCI_ERR_SEGMENT_NOT_PREPARED, "The segment has not been prepared for this adapter"},
  {SCI_ERR_ILLEGAL_ADDRESS, "That memory cannot be used"},
  {SCI_ERR_ILLEGAL_OPERATION, "The call does not fit the resource's state"},
  {SCI_ERR_ILLEGAL_QUERY, "There is no such query"},
  {SCI_ERR_SEGMENTID_USED, "The segment id or interrupt number is in use on this node"},
  {SCI_ERR_SYSTEM, "A system call failed; see errno"},
  {SCI_ERR_CANCELLED, "The resource was removed, or the transfer aborted, meanwhile"},
  {SCI_ERR_NOT_CONNECTED, "The other side has left"},
  {SCI_ERR_NOT_AVAILABLE,
   "No Porpoise node manager answers; start a cluster with `porpoise local up`, or set "
   "PORPOISE_RUNTIME_DIR to the directory of one that runs"},
  {SCI_ERR_INCONSISTENT_VERSIONS, "The library, node manager and driver are of different releases"},
  {SCI_ERR_COND_INT_RACE_PROBLEM, "A conditional interrupt lost a race"},
  {SCI_ERR_OVERFLOW, "The message does not fit the buffer"},
  {SCI_ERR_NOT_INITIALIZED, "SCIInitialize() has not been called"},
  {SCI_ERR_ACCESS, "Access is denied"},
  {SCI_ERR_NOT_SUPPORTED, "Porpoise does not support this, as with SmartIO and physical memory"},
  {SCI_ERR_DEPRECATED, "The function has been withdrawn"},
  {SCI_ERR_DMA_NOT_AVAILABLE, "There is no DMA engine"},
  {SCI_ERR_DMA_DISABLED, "DMA is disabled"},
  {SCI_ERR_NO_SUCH_NODEID, "The cluster has no such node; `porpoise status` lists its nodes"},
  {SCI_ERR_NODE_NOT_RESPONDING, "The other node's manager does not answer"},
  {SCI_ERR_NO_REMOTE_LINK_ACCESS, "The other node's link is down; `porpoise status` says more"},
  {SCI_ERR_NO_LINK_ACCESS, "The link is down; `porpoise status` says more"},
  {SCI_ERR_TRANSFER_FAILED, "The transfer failed: the link went down, or the segment is gone"},
  {SCI_ERR_REMOTE_BUSY, "The other node is busy"},
  {SCI_ERR_SEMAPHORE_COUNT_EXCEEDED, "A semaphore's count is at its limit"},
  {SCI_ERR_IRQL_ILLEGAL, "The call is not allowed at this interrupt level"},
  {SCI_ERR_LOCAL_BUSY, "This node is busy"},
  {SCI_ERR_ALL_BUSY, "All nodes are busy"},
  {SCI_ERR_NO_SUCH_FDID, "There is no such device"},
};
// clang-format on

}  // namespace

const char* SCIGetErrorString(sci_error_t error) {
  int code = 0;
  std::memcpy(&code, &error, sizeof code);  // C lets an enum hold any int.
  for (const ErrorText& each : kErrorTexts) {
    if (each.code == code) {
      return each.text;
    }
  }
  return "Unknown SISCI error";
}
