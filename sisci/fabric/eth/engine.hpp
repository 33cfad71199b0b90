// Moves the frames of all of one session's lines on one adapter, whenever it is called to.
#pragma once

#include <unordered_map>

#include "sisci/fabric/eth/line.hpp"
#include "sisci/fabric/eth/raw_carrier.hpp"
#include "sisci/fabric/eth/udp_carrier.hpp"

namespace porpoise::fabric::eth {

/// For one thread at a time. It never blocks.
class Engine {
 public:
  struct Parts {
    std::shared_ptr<UdpCarrier> udp;
    std::unique_ptr<RawCarrier> raw;  ///< May be null.
    std::shared_ptr<os::Region> counters;
    os::Doorbell link_news;
  };

  explicit Engine(Parts parts);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() { publish_counts(); }

  void add(Line& line);
  /// No frame comes or goes on it afterwards.
  void remove(Line& line) noexcept;
  [[nodiscard]] bool has_passive_lines() const noexcept { return passive_lines_ != 0; }

  /// Takes some of what has come, and sends what that or the time calls for. A poller calls so
  /// often that it need not ask a quiet socket each time. Returns whether anything had come.
  enum class Caller : std::uint8_t { poller, other };
  bool turn(Caller caller, Time now);
  /// Takes all that has come.
  void catch_up(Time now);

  void send(Line& line, Time now);
  /// Leaves that to the next turn.
  void touch(Line& line);
  /// Judges the line's link anew.
  void review(Line& line, Time now);

  /// No timer of any line runs out before this.
  [[nodiscard]] Time due() const noexcept { return due_; }

  /// When a long frame last came for a segment, whose owner does not poll for more.
  [[nodiscard]] Time bulk_served_at() const noexcept { return bulk_served_at_; }

  void publish_counts() noexcept;
  [[nodiscard]] const UdpCarrier& udp() const noexcept { return *parts_.udp; }
  [[nodiscard]] const RawCarrier* raw() const noexcept { return parts_.raw.get(); }

 private:
  bool take_raw(Time now);
  bool take_udp(Time now);
  void take_frames(ConstBytes bytes, Encapsulation way, Time now);
  Parsed<void> deliver(const Frame& frame, Time now);
  void send_touched(Time now);
  void run_timers(Time now);
  void send_batch(const Line& line, Stream::Addressee addressee);
  void count_talker(Line& line, Time now) noexcept;
  [[nodiscard]] std::uint16_t credit_for(const Line& line) const noexcept;

  Parts parts_;
  std::unordered_map<std::uint32_t, Line*> lines_;
  std::uint32_t last_id_;
  std::size_t passive_lines_ = 0;
  std::vector<Line*> touched_;
  std::vector<Line*> timed_;
  Time due_ = kNever;
  Time bulk_served_at_{};
  Time udp_heard_at_{};
  Time udp_asked_at_{};
  std::uint64_t room_freed_ = 0;

  // The lines that have brought data in this period and the last share the kernel's buffer.
  std::uint64_t period_ = 1;
  Time period_ends_{};
  std::size_t talkers_ = 0;
  std::size_t former_talkers_ = 0;

  Counters counts_;
  Batch batch_;
};

}  // namespace porpoise::fabric::eth
