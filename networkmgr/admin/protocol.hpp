// What both ends of the Admin service know of it, beyond proto/network.proto.
#pragma once

namespace porpoise::networkmgr {

constexpr const char* kVersionMetadata = "porpoise-version";
constexpr const char* kAdminVersion = "1";
/// Room for the largest configuration.
constexpr int kLargestRequest = (1 << 20) + 8192;

}  // namespace porpoise::networkmgr

/// Each method but InstallPackage, its request, its reply, and the function of Desk that answers
/// it.
#define PORPOISE_ADMIN_METHODS(EACH)                    \
  EACH(GetStatus, StatusRequest, ClusterStatus, status) \
  EACH(ListEvents, EventsRequest, EventList, events)    \
  EACH(GetConfig, ConfigRequest, ConfigText, config)    \
  EACH(ApplyConfig, ConfigText, Change, apply)          \
  EACH(AddNode, NodeRequest, Change, add_node)          \
  EACH(RemoveNode, NodeRequest, Change, remove_node)    \
  EACH(ReplaceNode, NodeRequest, Change, replace_node)  \
  EACH(RenewCertificates, NodeRequest, Change, renew)   \
  EACH(SetLink, LinkRequest, Change, set_link)          \
  EACH(TestLink, TestRequest, TestResult, test_link)    \
  EACH(LendDevices, LendRequest, Change, lend)          \
  EACH(WithdrawDevices, LendRequest, Change, withdraw)  \
  EACH(RemovePackage, PackageRequest, Change, remove_package)
