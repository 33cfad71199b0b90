// The memory that the far end's pieces act on.
#pragma once

#include "sisci/fabric/eth/protocol/operations.hpp"

namespace porpoise::fabric::eth {

class Target {
 public:
  Target(Bytes memory, Access access) noexcept : memory_(memory), access_(access) {}

  /// The next bytes of replies go to `to`. `landed` is set when it is full.
  void await_reply(Bytes to, bool* landed) { awaited_.push({to, landed}); }

  /// A frame lands whole or not at all, so all its pieces are judged first.
  [[nodiscard]] Parsed<void> judge(ConstBytes body) const noexcept;

  /// Carries out a body that was judged, and returns the bells that it rings.
  Bells land(ConstBytes body, Operations& replies);

 private:
  struct Awaited {
    Bytes left{};
    bool* landed = nullptr;
  };

  void take_reply(ConstBytes data) noexcept;

  Bytes memory_;
  Access access_;
  Numbered<Awaited> awaited_;
};

}  // namespace porpoise::fabric::eth
