// Tells a whole record from one with a store missing.
#pragma once

#include <porpoise/types.hpp>

#include "sisci/ring/layout.hpp"

namespace porpoise::ring {

/// `position` is zero for a record that lies in its cell.
std::uint64_t checksum(std::uint64_t sequence, Tag tag, std::uint64_t position,
                       ConstBytes payload) noexcept;

}  // namespace porpoise::ring
