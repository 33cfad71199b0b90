// Which devices a request may go to, given what the workers have offered.
#pragma once

#include "accel/client/errand.hpp"
#include "accel/format/messages.hpp"

namespace porpoise::accel::detail {

using Offers = std::map<NodeId, Result<Offer>>;

struct Candidate {
  DeviceId device;
  Bid bid;
};

struct Choice {
  std::optional<Kernel> kernel{};
  /// The least loaded first, and of those the ones that hold the package.
  std::vector<Candidate> candidates{};

  // If there are none:
  std::optional<Error> obstacle{};
  bool may_pass = false;
};

/// `lot` decides between equals, so that a program keeps to one, and another to another.
Choice choose(const Offers& offers, const Errand& errand, uid_t user, std::uint64_t lot);

}  // namespace porpoise::accel::detail
