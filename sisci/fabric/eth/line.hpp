// One end of a connection's data path: its stream, where its frames go, and whether they get there.
#pragma once

#include "sisci/fabric/eth/protocol/stream.hpp"
#include "sisci/fabric/eth/wire.hpp"
#include "sisci/fabric/fabric.hpp"
#include "sisci/fabric/shm/wire.hpp"

namespace porpoise::fabric::eth {

/// What the node's manager shows of the fabric's links.
struct Tables {
  NodeId node;
  shm::LinkTable enabled;  ///< For the nodes on this host.
  Standings standings;
};

/// Use it under its endpoint's lock, but for link().
class Line {
 public:
  /// The engine's and the endpoint's notes.
  struct Marks {
    std::uint32_t id = 0;
    std::uint64_t round = 0;
    std::uint64_t talked_in = 0;
    bool is_touched = false;
    bool is_timed = false;
  };

  Line(const LineTerms& terms, NodeId peer, os::Region memory,
       std::shared_ptr<const Tables> tables);

  [[nodiscard]] const LineTerms& terms() const noexcept { return terms_; }
  /// It reaches no memory, so it only answers.
  [[nodiscard]] bool is_passive() const noexcept { return terms_.far_size == 0; }
  [[nodiscard]] Stream& stream() noexcept { return stream_; }
  [[nodiscard]] Marks& marks() noexcept { return marks_; }

  /// `both_take_raw` says that each program has a raw socket.
  void meet(Stream::Addressee addressee, bool both_take_raw, Time now);
  void lose_addressee() noexcept { addressee_.reset(); }
  /// Nothing while it must not send.
  [[nodiscard]] std::optional<Stream::Addressee> addressee() const noexcept {
    return !is_passive() || has_heard_ ? addressee_ : std::nullopt;
  }
  [[nodiscard]] Encapsulation encapsulation() const noexcept { return encapsulation_; }

  void attach(const Doorbells& bells) { bells_ = bells; }
  void arm(Bell bell) noexcept { armed_ |= bit_of(bell); }
  static Bells bit_of(Bell bell) noexcept { return bell == Bell::data ? 1 : 2; }

  Parsed<void> receive(const Frame& frame, Time now);

  [[nodiscard]] LinkState link() const noexcept;
  /// Whether no admin has disabled either end's link.
  [[nodiscard]] bool is_enabled() const noexcept;

  /// Judges the link anew, and chooses the encapsulation. Returns whether link() has changed.
  bool review(Time now) noexcept;
  [[nodiscard]] bool is_cut_off() const noexcept { return cuts_.load() % 2 != 0; }

 private:
  [[nodiscard]] std::array<std::uint64_t, 2> disablings() const noexcept;
  [[nodiscard]] bool is_vouched_for(Encapsulation way, Time now) const noexcept;
  [[nodiscard]] bool may_go_raw(Time now) noexcept;
  [[nodiscard]] bool is_unanswered(Time now) noexcept;
  void ring_armed(Bells rung) noexcept;

  const LineTerms terms_;
  const NodeId peer_;
  const std::shared_ptr<const Tables> tables_;
  const os::Region memory_;
  Stream stream_;
  Marks marks_;
  std::optional<Stream::Addressee> addressee_;
  Encapsulation encapsulation_ = Encapsulation::udp;
  bool may_be_raw_ = false;
  std::uint64_t raw_path_ = 0;
  bool has_heard_ = false;
  bool is_silent_ = false;
  Bells armed_ = 0;
  Doorbells bells_;
  Time silent_since_{};
  std::atomic<std::uint64_t> cuts_ = 0;  // Odd while frames do not get through.
};

}  // namespace porpoise::fabric::eth
