// Stripes: large transfers to and from one segment, over all fabrics at once.
#pragma once

#include <porpoise/segment.hpp>

namespace porpoise {

namespace detail {
class StripeCore;
}

/// A connection to a segment through every adapter that it is exported on. A transfer is split
/// evenly over those whose link is up, and a part whose link fails is repeated on the others.
/// Calls from several threads take turns.
class PORPOISE_API Stripe {
 public:
  /// Succeeds if one adapter reaches the segment. The others join when their links come up.
  [[nodiscard]] static Result<Stripe> connect(const Session& session, NodeId node, SegmentId id,
                                              Timeout wait = kNoWait);

  /// Success means that all bytes have arrived, in no particular order. `link_down` means that no
  /// fabric was left.
  [[nodiscard]] Result<> put(std::size_t offset, ConstBytes from);
  [[nodiscard]] Result<> get(std::size_t offset, Bytes to);

  [[nodiscard]] std::size_t size() const;

  /// How much each adapter has carried, by its number.
  [[nodiscard]] std::vector<std::uint64_t> bytes_by_adapter() const;

 private:
  friend detail::Handles;
  explicit Stripe(detail::Handle<detail::StripeCore> core) : core_(std::move(core)) {}
  detail::Handle<detail::StripeCore> core_;
};

}  // namespace porpoise
