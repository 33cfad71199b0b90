// Failures as libfabric reports them.
#pragma once

#include <porpoise/error.hpp>

#include "provider/engine/wire.hpp"

namespace porpoise::provider {

struct Fault {
  int number = 0;  ///< A positive FI_E... value.
  std::string reason{};
};

int error_number(Errc code) noexcept;

Fault fault_of(Refusal refusal);

}  // namespace porpoise::provider
