// The protocol for one end of a line. It does no I/O and reads no clock.
#pragma once

#include "sisci/fabric/eth/protocol/inbound.hpp"
#include "sisci/fabric/eth/protocol/outbound.hpp"
#include "sisci/fabric/eth/protocol/target.hpp"

namespace porpoise::fabric::eth {

/// Within an epoch, each operation lands once and in order.
class Stream {
 public:
  /// A peer that never acknowledges cannot make us queue more.
  static constexpr std::size_t kMostOperations = 65536;
  static constexpr std::size_t kLongestOperation = std::size_t{1} << 30;

  struct Terms {
    std::uint64_t key = 0;
    std::size_t frame_size = kSmallestFrame;
    Bytes memory{};  ///< What the far end reaches here, and how.
    Access access = Access::none;
    bool follows = false;  ///< It only answers, and takes up each new epoch of the far end's.
  };

  struct Addressee {
    std::uint16_t port = 0;
    std::uint32_t line = 0;
  };

  /// How much has landed here, for telling the far end by another way.
  struct Mark {
    std::uint32_t epoch = 0;
    std::uint32_t ack = 0;
  };

  explicit Stream(const Terms& terms) : terms_(terms), state_(terms) {}

  // ---- What these are given must last until `landed` is set, or until restart().

  void put(std::uint64_t offset, ConstBytes from, bool* landed = nullptr);
  void get(std::uint64_t offset, Bytes to, bool* landed);
  void ring(Bells bells) { state_.out.operations().ring(bells); }

  /// Forgets all that is under way. Once the new epoch has reached the far end, none of it lands.
  void restart() { enter(epoch_ + 1); }
  [[nodiscard]] std::uint32_t epoch() const noexcept { return epoch_; }

  /// Returns the bells that the frame has rung.
  Parsed<Bells> receive(const Frame& frame, Time now);

  /// Adds what may go now, and grants `credit`. Returns whether more would have, given room.
  bool transmit(Addressee addressee, std::uint16_t credit, Time now, Batch& batch);

  /// When transmit() has work even if nothing else happens.
  [[nodiscard]] Time due() const noexcept {
    return std::min(state_.in.ack_due(), state_.out.probe_due());
  }

  /// In either direction.
  [[nodiscard]] bool is_choked() const noexcept {
    return state_.far_is_choked || state_.out.is_choked();
  }

  [[nodiscard]] Mark mark() const noexcept { return {epoch_, state_.in.ack()}; }
  void take(Mark mark) noexcept;

  [[nodiscard]] Outbound& outbound() noexcept { return state_.out; }
  [[nodiscard]] const Operations& queued() const noexcept { return state_.out.operations(); }

 private:
  /// All that an epoch starts afresh.
  struct State {
    explicit State(const Terms& terms)
        : out(terms.frame_size), target(terms.memory, terms.access) {}

    Outbound out;
    Inbound in;
    Target target;
    bool far_is_choked = false;
  };

  void enter(std::uint32_t epoch);
  [[nodiscard]] Parsed<void> judge(const Frame& frame) const noexcept;

  Terms terms_;
  std::uint32_t epoch_ = 0;
  State state_;
};

}  // namespace porpoise::fabric::eth
