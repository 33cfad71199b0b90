#include "accel/client/choice.hpp"

#include "accel/client/insider.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::accel::detail {
namespace {

/// Keeps the one that says most.
class Obstacles {
 public:
  enum class Weight : std::uint8_t { unsuitable, unreachable, borrowed, failed, unknown_kernel };

  explicit Obstacles(Choice& choice) : choice_(choice) {}

  void add(Weight weight, const Error& error, bool may_pass = false) {
    if (!choice_.obstacle || weight > weight_) {
      choice_.obstacle = error;
      weight_ = weight;
    }
    choice_.may_pass = (choice_.may_pass || may_pass) && weight_ != Weight::unknown_kernel;
  }

  void add_failure(const Error& error, const std::string& accelerator) {
    if (setback_of(error) != Setback::passing) {
      return add(Weight::failed, error);
    }
    add(Weight::unreachable,
        fail(Errc::no_device, "no device is at hand for {}: {}", accelerator, error.message())
            .value(),
        true);
  }

 private:
  Choice& choice_;
  Weight weight_{};
};

Error unknown_kernel(const std::string& accelerator, const Offer& offer) {
  std::string names;
  for (const std::string& signature : offer.signatures) {
    names += (names.empty() ? "" : ", ") + signature.substr(0, signature.find('('));
  }
  return {Errc::not_found,
          fmt::format("there is no accelerator '{}'; the kernels of that package are {}",
                      accelerator, names)};
}

Error nothing_suits(const Request& request, bool is_pool_empty) {
  const std::string& accelerator = Insider::accelerator(request);
  if (is_pool_empty) {
    return {Errc::no_device,
            fmt::format("the pool has no device to run {}; an admin can add a node's with "
                        "`porpoise accel lend --node ID`",
                        accelerator)};
  }
  const std::optional<DeviceId> only = Insider::device(request);
  return {Errc::no_device,
          fmt::format("the pool has no device {}that suits {}; compare `porpoise accel list` with "
                      "[device] in its manifest",
                      only ? name_of(*only) + " " : "", accelerator)};
}

void consider(const Candidate& candidate, const Errand& errand, uid_t user, Choice& choice,
              Obstacles& obstacles) {
  if (candidate.bid.borrower.value_or(user) != user) {
    obstacles.add(Obstacles::Weight::borrowed,
                  {Errc::refused,
                   fmt::format("no device is free for {}: user {} has borrowed {}; see `porpoise "
                               "accel list`",
                               Insider::accelerator(errand.request()), *candidate.bid.borrower,
                               name_of(candidate.device))});
  } else if (const Error* const bar = errand.bar_to(candidate.device)) {
    obstacles.add(Obstacles::Weight::failed, *bar, setback_of(*bar) == Setback::passing);
  } else {
    choice.candidates.push_back(candidate);
  }
}

void rank(std::vector<Candidate>& candidates, std::uint64_t lot) {
  const auto is_shared = [](const Candidate& each) { return !each.bid.borrower; };
  if (!std::ranges::all_of(candidates, is_shared)) {
    std::erase_if(candidates, is_shared);
  }
  const auto key = [lot](const Candidate& each) {
    constexpr std::uint64_t kGoldenRatio = 0x9E37'79B9'7F4A'7C15;
    const std::uint64_t id = static_cast<std::uint64_t>(each.device.node) << 8 | each.device.index;
    return std::tuple(each.bid.load, -number(each.bid.warmth), (id ^ lot) * kGoldenRatio);
  };
  std::ranges::sort(candidates, {}, key);
}

}  // namespace

Choice choose(const Offers& offers, const Errand& errand, uid_t user, std::uint64_t lot) {
  const std::string& accelerator = Insider::accelerator(errand.request());
  const std::optional<DeviceId> only = Insider::device(errand.request());
  Choice choice;
  Obstacles obstacles(choice);
  for (const auto& [node, offer] : offers) {
    if (!offer && (!only || only->node == node)) {
      obstacles.add_failure(offer.error(), accelerator);
    } else if (offer && !offer->kernel) {
      obstacles.add(Obstacles::Weight::unknown_kernel, unknown_kernel(accelerator, *offer));
    } else if (offer) {
      choice.kernel = offer->kernel;
      for (const Bid& bid : offer->bids) {
        if (const DeviceId device{node, bid.device}; only.value_or(device) == device) {
          consider({device, bid}, errand, user, choice, obstacles);
        }
      }
    }
  }
  if (choice.candidates.empty()) {
    obstacles.add(Obstacles::Weight::unsuitable, nothing_suits(errand.request(), offers.empty()));
  }
  rank(choice.candidates, lot);
  return choice;
}

}  // namespace porpoise::accel::detail
