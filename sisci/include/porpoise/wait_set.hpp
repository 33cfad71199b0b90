// Wait sets: one thread waits on many channels, at a cost that follows the active ones.
#pragma once

#include <porpoise/channel.hpp>

namespace porpoise {

namespace detail {
class WaitSetCore;
}

/// Level-triggered: a member is reported for as long as it is ready. A direction of a channel can
/// be in one set at a time, and the set's thread is then the one that uses that direction.
/// For one thread at a time, except wake().
class PORPOISE_API WaitSet {
 public:
  /// The caller's name for a member, unique in the set.
  using Key = std::uint64_t;

  [[nodiscard]] static Result<WaitSet> create(const Session& session);

  /// A channel that is closed or destroyed leaves the set by itself.
  [[nodiscard]] Result<> add(Key key, const Channel& channel, Ready what = Ready::readable);
  /// Any descriptor that turns readable, such as a Listener's. Remove it before closing it.
  [[nodiscard]] Result<> add(Key key, int descriptor);
  [[nodiscard]] Result<> remove(Key key);

  /// Fills `ready` with the keys of ready members, taking turns if there are more, and returns
  /// how many: at least one, or zero after wake().
  [[nodiscard]] Result<std::size_t> wait(std::span<Key> ready, Timeout timeout = kForever);

  /// Ends the current or next wait(), from any thread.
  void wake() const;

  /// Call before each poll of descriptor(). False means do not sleep: a member is ready already.
  [[nodiscard]] bool arm();
  [[nodiscard]] int descriptor() const;

 private:
  friend detail::Handles;
  explicit WaitSet(detail::Handle<detail::WaitSetCore> core) : core_(std::move(core)) {}
  detail::Handle<detail::WaitSetCore> core_;
};

}  // namespace porpoise
