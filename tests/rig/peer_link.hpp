// The conversation between a test and one peer process. Tests use peer.hpp instead.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tests/rig/process.hpp"
#include "tests/rig/wire.hpp"

namespace porpoise::test {

struct User {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups{};  ///< The supplementary ones.
};

struct PeerOptions {
  std::optional<User> user{};  ///< Needs root.
  bool isolated = false;       ///< In new mount, PID and network namespaces. Needs root.
  Environment environment{};
  std::string host{};  ///< Empty for this one.
};

/// Takes its arguments from a request, and puts its result into the reply.
using Procedure = void (*)(Wire& request, Wire& reply);

/// The start of a request to run `procedure`.
Wire request_for(Procedure procedure);

/// What a peer says. `failed` may come at any time; the others answer a request.
enum class Report : std::uint8_t { started, returned, threw, failed };

/// Set in the environment of a test program that is to serve requests on its standard input.
/// It answers there too, unless the value is kAnswerOnOutput.
inline constexpr const char* kPeerVariable = "PORPOISE_TEST_PEER";
inline constexpr std::string_view kAnswerOnOutput = "output";

class PeerLink {
 public:
  explicit PeerLink(const PeerOptions& options);
  PeerLink(const PeerLink&) = delete;
  PeerLink& operator=(const PeerLink&) = delete;
  /// Fails the test unless the peer was killed, or now ends cleanly.
  ~PeerLink();

  /// Returns once the peer has begun on `request`.
  void start(const Wire& request);
  /// Waits for the reply. Throws if the procedure threw, or the peer died or hangs.
  Wire finish();
  /// Runs `request` if the peer is in a state to, and never throws.
  void clean_up(const Wire& request) noexcept;

  void kill();
  /// On the peer's own host.
  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] const std::string& host() const { return host_; }

 private:
  enum class State : std::uint8_t { idle, busy, dead };

  std::optional<Wire> next_answer();
  [[noreturn]] void give_up();

  std::string host_;
  pid_t pid_ = 0;
  os::Fd socket_;
  std::optional<Process> process_;
  State state_ = State::idle;
};

}  // namespace porpoise::test
