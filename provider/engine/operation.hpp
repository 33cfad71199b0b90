// A transfer that a program has asked for, from the call to its completion.
#pragma once

#include <rdma/fabric.h>

#include <array>

#include "provider/engine/buffers.hpp"

namespace porpoise::provider {

/// How many sends, and how many receives, an endpoint may have outstanding.
constexpr std::size_t kQueueSize = std::size_t{1} << 18;

/// The arguments of a call.
struct Order {
  /// libfabric's: the kind, such as FI_TAGGED | FI_SEND, and modifiers. FI_COMPLETION is set if
  /// success is to be reported.
  std::uint64_t flags = 0;
  void* context = nullptr;
  std::size_t size = 0;      ///< Of all its buffers.
  std::uint64_t name = 0;    ///< The tag, or the key.
  std::uint64_t ignore = 0;  ///< Bits of the tag.
  std::uint64_t place = 0;   ///< The remote address, or the number of the offer.
  std::uint64_t data = 0;
};

/// What is known of a message before its bytes.
struct Envelope {
  std::uint64_t tag = 0;
  std::uint64_t data = 0;
  std::size_t size = 0;
  bool tagged = false;
  bool has_data = false;
  bool wants_confirmation = false;
};

struct Operation {
  Operation* next = nullptr;
  Order order;
  std::uint64_t sequence = 0;  ///< Among posted receives.
  std::size_t buffer_count = 0;
  std::array<iovec, kMostBuffers> buffer_list{};
  Envelope envelope;       ///< Of the offer that a receive has matched.
  std::size_t wanted = 0;  ///< The bytes to move in this stage.
  std::size_t moved = 0;
  bool has_crossed = false;  ///< Of an offer: only its receipt is still to come, or to go.

  [[nodiscard]] Buffers buffers() const noexcept { return {buffer_list.data(), buffer_count}; }
  [[nodiscard]] bool is(std::uint64_t flag) const noexcept { return (order.flags & flag) != 0; }

  void start_stage(std::size_t bytes) noexcept {
    wanted = bytes;
    moved = 0;
    has_crossed = false;
  }
};

}  // namespace porpoise::provider
