// Errors as values: every fallible call returns a Result.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <type_traits>
#include <utility>

namespace porpoise {

/// Why a call failed. The numbers travel between processes and never change.
enum class Errc : std::uint16_t {
  invalid_argument = 1,    ///< A value that can never be right.
  invalid_state = 2,       ///< The call does not fit the handle's state.
  out_of_range = 3,        ///< An offset or size reaches past the end.
  not_found = 4,           ///< No such segment, interrupt, port or group is on offer.
  no_such_node = 5,        ///< The node is not in this cluster.
  no_such_adapter = 6,     ///< The node has no adapter of that number.
  id_in_use = 7,           ///< The chosen id is taken on this node.
  permission_denied = 8,   ///< The owner did not grant this user that access.
  out_of_memory = 9,       ///< The host cannot back or lock the memory.
  quota_exceeded = 10,     ///< The user's share of the node is spent.
  limit_reached = 11,      ///< Out of descriptors, threads or queue entries.
  message_too_large = 12,  ///< Too large for the channel, or for the caller's buffer.
  timed_out = 13,          ///< The timeout passed; nothing was lost.
  cancelled = 14,          ///< This program closed the handle or aborted the work.
  closed = 15,             ///< The peer ended the connection in good order.
  peer_lost = 16,          ///< The peer died.
  link_down = 17,          ///< The link is down; the connection survives.
  refused = 18,            ///< The peer turned the connection away.
  no_node_manager = 19,    ///< This node's manager is absent or silent.
  node_unreachable = 20,   ///< The other node's manager is absent or silent.
  version_mismatch = 21,   ///< The two sides speak different versions.
  protocol_error = 22,     ///< The other side sent nonsense.
  not_supported = 23,      ///< The fabric cannot do this.
  system = 24,             ///< Another failure of the operating system.
  no_device = 25,          ///< The pool has no device that can run the accelerator.
  build_failed = 26,       ///< The device's driver would not load the package.
  kernel_failed = 27,      ///< The accelerator crashed, or its driver reported a fault.
  time_limit = 28,         ///< The accelerator ran for longer than its manifest allows.
};

/// The enumerator's name, such as "not_found".
constexpr std::string_view name(Errc code) noexcept {
  constexpr std::string_view kNames[] = {"unknown",
                                         "invalid_argument",
                                         "invalid_state",
                                         "out_of_range",
                                         "not_found",
                                         "no_such_node",
                                         "no_such_adapter",
                                         "id_in_use",
                                         "permission_denied",
                                         "out_of_memory",
                                         "quota_exceeded",
                                         "limit_reached",
                                         "message_too_large",
                                         "timed_out",
                                         "cancelled",
                                         "closed",
                                         "peer_lost",
                                         "link_down",
                                         "refused",
                                         "no_node_manager",
                                         "node_unreachable",
                                         "version_mismatch",
                                         "protocol_error",
                                         "not_supported",
                                         "system",
                                         "no_device",
                                         "build_failed",
                                         "kernel_failed",
                                         "time_limit"};
  const auto index = static_cast<std::size_t>(code);
  return kNames[index < std::size(kNames) ? index : 0];
}

/// A code for programs, and a sentence for people that names the cause and the cure.
class Error {
 public:
  Error(Errc code, std::string message)
      : owned_(std::make_shared<const std::string>(std::move(message))),
        text_(owned_->c_str()),
        code_(code) {}

  /// An error that allocates nothing. `literal` must outlive every copy.
  static Error fixed(Errc code, const char* literal) noexcept { return {literal, code}; }

  [[nodiscard]] Errc code() const noexcept { return code_; }
  [[nodiscard]] const char* message() const noexcept { return text_; }

 private:
  Error(const char* literal, Errc code) noexcept : text_(literal), code_(code) {}

  std::shared_ptr<const std::string> owned_;
  const char* text_;
  Errc code_;
};

template <class T = void>
using Result = tl::expected<T, Error>;

/// What must() throws. The library itself reports no failure this way.
class Exception : public std::runtime_error {
 public:
  explicit Exception(const Error& error)
      : std::runtime_error(error.message()), code_(error.code()) {}
  [[nodiscard]] Errc code() const noexcept { return code_; }

 private:
  Errc code_;
};

/// The value of `result`, for programs that would rather have failures thrown.
template <class T>
T must(Result<T>&& result) {
  if (!result) [[unlikely]] {
    throw Exception(result.error());
  }
  if constexpr (!std::is_void_v<T>) {
    return std::move(*result);
  }
}

}  // namespace porpoise
