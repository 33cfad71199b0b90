// Which nodes lend which of their devices to the accelerator pool.
#pragma once

#include <porpoise/error.hpp>

#include "proto/network.pb.h"

namespace porpoise::networkmgr {

enum class Loan : std::uint8_t { begins, ends };

/// Changes `record`, which is one of `state`'s, and says what has changed.
Result<proto::Change> change_loan(Loan loan, const proto::LendRequest& request,
                                  const proto::ManagerState& state, proto::NodeRecord& record);

}  // namespace porpoise::networkmgr
