// The sending half of a line: what is under way, what is lost, and when to ask.
//
// A frame counts as lost only when the far end has echoed a later one without it. A timeout sends
// no data, only a probe for that echo. So a peer that is slow or stopped gets nothing twice.
#pragma once

#include "sisci/fabric/eth/protocol/operations.hpp"
#include "sisci/fabric/eth/protocol/pacing.hpp"

namespace porpoise::fabric::eth {

class Outbound {
 public:
  /// What a frame from the far end says about ours.
  struct Feedback {
    std::int64_t ack = 0;
    std::int64_t echo = 0;
    std::optional<std::uint16_t> credit{};  ///< None if a later frame has been seen.
    /// Bit n stands for frame ack + n. None if the far end holds frames but does not say which.
    std::optional<ConstBytes> held{};
  };

  explicit Outbound(std::size_t frame_size) noexcept : body_size_(frame_size - sizeof(Header)) {}

  [[nodiscard]] Operations& operations() noexcept { return operations_; }
  [[nodiscard]] const Operations& operations() const noexcept { return operations_; }

  /// Nothing if it speaks of frames that were never sent.
  [[nodiscard]] std::optional<Feedback> read_feedback(const Frame& frame) const noexcept;
  void take(const Feedback& feedback, Time now) noexcept;
  /// An ack that came by another way.
  void take_ack(std::uint32_t ack) noexcept;

  /// Asks for a prompt ack of all that has been queued.
  void hurry() noexcept { is_hurried_ = true; }
  /// Probes at once, and forgets how long it has done so in vain.
  void prod() noexcept {
    is_prodded_ = true;
    vain_probes_ = 0;
  }
  /// While set, it probes even with nothing under way.
  void set_watchful(bool watchful) noexcept { is_watchful_ = watchful; }

  [[nodiscard]] bool can_send_data() const noexcept;
  /// Adds the next data frame, whose header is `header` with this half's fields filled in.
  void send_data(Header header, Time now, Batch& batch);
  /// Fills in this half's fields of an ack frame, which is a probe if one is due.
  void stamp_ack(Header& header, Time now) noexcept;
  [[nodiscard]] Time probe_due() const noexcept;

  /// How many probes have gone since the far end was last heard.
  [[nodiscard]] unsigned unanswered() const noexcept { return unanswered_; }
  /// Whether probes get through but data does not, as with an MTU that is too large.
  [[nodiscard]] bool is_choked() const noexcept { return vain_resends_ >= kResendsToChoke; }
  [[nodiscard]] std::int64_t acknowledged() const noexcept { return sent_.first(); }
  [[nodiscard]] std::uint64_t resent() const noexcept { return resent_; }

 private:
  static constexpr unsigned kResendsToChoke = 64;

  enum class Fate : std::uint8_t { under_way, lost, held };

  struct Sent {
    Operations::Cut cut{};
    std::int64_t serial = 0;  // Of its latest sending.
    Fate fate = Fate::under_way;
  };

  std::size_t acknowledge(std::int64_t ack) noexcept;
  std::size_t note_held(std::int64_t ack, ConstBytes held) noexcept;
  void find_losses(std::int64_t echo) noexcept;
  void set_fate(Sent& sent, Fate fate) noexcept;
  std::int64_t next_lost() noexcept;
  [[nodiscard]] bool wants_prompt_answer(bool is_resend) const noexcept;
  void ask_for_answer(Header& header, Time now) noexcept;

  std::size_t body_size_;
  Operations operations_;
  Numbered<Sent> sent_;  // By sequence number, from the first that is not acknowledged.
  std::size_t under_way_ = 0;
  std::size_t lost_ = 0;
  std::int64_t first_lost_ = 0;  // None before it is.
  std::int64_t limit_ = kFirstCredit;
  CongestionWindow window_;
  bool window_was_full_ = false;

  std::int64_t serial_ = 0;
  std::int64_t echo_ = 0;
  std::int64_t asked_ = 0;       // The last serial that asked for an answer,
  std::int64_t probed_ = 0;      // the last probe's,
  std::int64_t backed_off_ = 0;  // and the last before the window shrank.
  std::int64_t timed_ = 0;       // Zero while no round trip is being timed.
  Time timed_at_{};
  RoundTrip round_trip_;
  Time last_event_{};  // The latest of: a probe, progress, and data sent after a lull.
  unsigned vain_probes_ = 0;
  unsigned unanswered_ = 0;
  unsigned vain_resends_ = 0;
  std::uint64_t resent_ = 0;
  bool has_suspects_ = false;  // Frames have been overtaken, but not by far.
  bool is_hurried_ = false;
  bool is_prodded_ = false;
  bool is_watchful_ = false;
};

}  // namespace porpoise::fabric::eth
