// The cluster's status in Prometheus's text format.
#pragma once

#include "proto/network.pb.h"

namespace porpoise::networkmgr {

std::string metrics_of(const proto::ClusterStatus& status);

}  // namespace porpoise::networkmgr
