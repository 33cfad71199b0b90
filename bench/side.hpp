// A workload has two sides, each in a process of its own, on one host or on two.
#pragma once

#include <functional>
#include <porpoise/channel.hpp>

#include "bench/figures.hpp"
#include "bench/payload.hpp"
#include "sisci/os/bytes.hpp"

namespace porpoise::bench {

/// The leader keeps the time and returns the figures; the follower answers.
enum class Role : std::uint8_t { leader, follower };

/// Both sides get the same.
struct Parameters {
  std::size_t size = Payload::kMinSize;
  /// How long the timed part lasts.
  Nanoseconds duration = std::chrono::milliseconds(200);
  /// Unless zero, it lasts this many operations instead. Only the leader needs to know.
  std::uint64_t operations = 0;
  AdapterNo adapter{0};
  /// Where on the follower's node the sides find each other.
  Port port{};
  std::uint32_t seed = 0;
  /// That of timed messages. Untimed ones, in between, are checked in every byte.
  Scrutiny scrutiny = Scrutiny::ends;
  /// Loops that spin on mapped memory run the CPU's pause instruction.
  bool pause = false;
  /// The sides run on one CPU, so such loops must yield it.
  bool shared_cpu = false;

  /// For the paced stream.
  Nanoseconds period = std::chrono::microseconds(100);
  Nanoseconds deadline = std::chrono::microseconds(100);
  bool real_time = false;

  /// How many segments are present while connecting is timed.
  std::size_t segments = 10;
};

/// One side's view of a run, with a control channel to the other. No call outlasts that side.
class Side {
 public:
  /// Called about once a second until the other side is there. A failure ends the wait.
  using Lookout = std::function<Result<>()>;

  /// Finds the other side, whichever starts first.
  [[nodiscard]] static Result<Side> join(const Session& session, NodeId peer, Role role,
                                         const Parameters& parameters, const Lookout& lookout = {});

  [[nodiscard]] const Session& session() const { return *session_; }
  [[nodiscard]] NodeId peer() const { return control_.peer(); }
  [[nodiscard]] bool leads() const { return role_ == Role::leader; }
  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  [[nodiscard]] ConnectOptions route() const { return {.adapter = parameters_.adapter}; }

  template <class T>
  [[nodiscard]] Result<> tell(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    return control_.send(bytes_of(value));
  }

  template <class T>
  [[nodiscard]] Result<T> hear() {
    T value{};
    TRY(hear_exactly(writable_bytes_of(value)));
    return value;
  }

  /// Gives the other side `value`, and returns the one that it gave.
  template <class T>
  [[nodiscard]] Result<T> trade(const T& value) {
    TRY(tell(value));
    return hear<T>();
  }

  /// Returns once the other side has called it too.
  [[nodiscard]] Result<> meet();

  /// Fails if the other side is gone. Never waits.
  [[nodiscard]] Result<> check_peer();

  /// A further channel between the sides, for messages of the parameters' size. Both must call.
  [[nodiscard]] Result<Channel> open_channel();

 private:
  Side(const Session& session, Role role, const Parameters& parameters, Channel control)
      : session_(&session), role_(role), parameters_(parameters), control_(std::move(control)) {}

  [[nodiscard]] Result<> hear_exactly(Bytes value);

  const Session* session_;
  Role role_;
  Parameters parameters_;
  Channel control_;
};

/// Gives up when `channel`, on which the trial was agreed, has a message or has ended.
Side::Lookout while_silent(Channel& channel);

/// How a side's session waits.
enum class Waiting : std::uint8_t {
  adaptive,  ///< The library's default: spin briefly, then sleep.
  spinning,  ///< A real-time session.
  sleeping,  ///< max_spin is zero.
};

struct Workload {
  /// Runs either side. The follower's figures mean nothing.
  std::function<Result<Figures>(Side&)> run;
  Waiting waiting = Waiting::adaptive;
  /// The follower sleeps throughout, so the leader's library threads may have its CPU.
  bool follower_sleeps = false;
  /// Each side also needs the C API initialised, so they cannot share a process.
  bool uses_c_api = false;
};

/// The options that a session needs to wait as asked.
SessionOptions session_options(Waiting waiting);

}  // namespace porpoise::bench
