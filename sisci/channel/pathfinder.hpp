// Moves a channel to another fabric while its link is down, and back when that has returned.
#pragma once

#include "sisci/channel/duplex.hpp"

namespace porpoise::detail {

/// Where a channel would rather be, and where it may go meanwhile.
struct Range {
  AdapterNo home{};
  bool mapped_only = false;
};

/// All adapters but `tried`, the home first, that are worth a call.
std::vector<AdapterNo> other_adapters(const SessionCore& session, Range range, AdapterNo tried);

/// Only the end that connected has one, so the two never pull against each other.
/// Create, use and destroy it under the session's lock.
class Pathfinder {
 public:
  /// Gives the request for a path through an adapter.
  using Propose = std::function<PathRequest(AdapterNo)>;

  Pathfinder(Duplex& duplex, Range range, Propose propose)
      : duplex_(duplex), range_(range), propose_(std::move(propose)) {}

  /// Some link may have changed.
  void reconsider();

  /// A program has chosen the present adapter, which so becomes the home.
  void settle();

 private:
  [[nodiscard]] bool wants_to_move() const;
  void look_after(os::Clock::duration delay);
  void try_next();

  Duplex& duplex_;
  Range range_;
  Propose propose_;
  std::vector<AdapterNo> candidates_;
  std::unique_ptr<Dialling> dialling_;
  os::Clock::duration pause_{};
  os::EventLoop::Watch timer_;
};

}  // namespace porpoise::detail
