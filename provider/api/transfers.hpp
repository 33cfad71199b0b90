// The calls that move data: libfabric's many forms of each, reduced to one Order.
#pragma once

#include <rdma/fi_endpoint.h>

namespace porpoise::provider {

/// `endpoint` is an Endpoint.
void add_transfer_tables(fid_ep& endpoint) noexcept;

}  // namespace porpoise::provider
