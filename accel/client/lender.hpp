// A program's line to one node's worker, on which it asks what the node could do for a request.
#pragma once

#include "accel/client/inquiry.hpp"
#include "sisci/os/doorbell.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::accel::detail {

/// After this long, devices may have come or gone.
constexpr std::chrono::milliseconds kOfferLife{500};

/// For one thread at a time. No call waits long, whatever has become of the node.
class Lender {
 public:
  Lender(std::shared_ptr<const Caller> caller, NodeId node)
      : caller_(std::move(caller)), node_(node) {}

  /// Sends the question, unless an earlier one is still unanswered.
  void ask(const Probe& probe);

  /// Waits a moment for the answer. A failure says why there is none so far.
  Result<Offer> answer(const Probe& probe);

  void leave();

 private:
  void dial();
  Result<> take_channel();
  Failure hang_up(const Error& error);

  std::shared_ptr<const Caller> caller_;
  NodeId node_;
  std::optional<Channel> channel_;
  std::future<Result<Channel>> dialling_;
  std::optional<Probe> asked_;
  os::Deadline awaited_until_{};
  std::optional<Error> trouble_;
  os::Deadline redial_at_{};
};

}  // namespace porpoise::accel::detail
