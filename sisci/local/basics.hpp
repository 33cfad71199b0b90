// The limits, names and replies that all of the local protocol shares.
#pragma once

#include <porpoise/error.hpp>
#include <porpoise/types.hpp>
#include <tuple>

namespace porpoise::local {

constexpr std::size_t kMaxNodes = 1024;
constexpr std::size_t kMaxAdapters = 8;
constexpr std::size_t kMaxGreetingBytes = 256;

/// Only the cluster's user and root may listen on the ports from here up to 2^31.
constexpr std::uint32_t kFirstReservedPort = 0x7FFF'FF00;
constexpr std::uint32_t kReservedPorts = 256;
constexpr Port kInterfacePort{kFirstReservedPort};
constexpr Port kWorkerPort{kFirstReservedPort + 1};

/// How often those who have lost a manager try it again.
constexpr std::chrono::milliseconds kRedialPeriod{100};

/// A restarted manager serves only returning programs for this long, so they get their ids back.
constexpr std::chrono::milliseconds kRestartGrace{500};

/// What the directory holds. Each kind has its own ids.
enum class Kind : std::uint8_t {
  segment,
  interrupt,
  data_interrupt,
  port,
  group,        ///< Held by its home's manager, not by a program.
  channel_end,  ///< Where a channel's peer opens a new path. Its id is a secret.
};

struct Key {
  Kind kind{};
  std::uint64_t id = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the comparison that the compiler writes.
  friend auto operator<=>(const Key&, const Key&) = default;
  auto fields() { return std::tie(kind, id); }
};

std::string_view name(Kind kind);

/// Such as "segment 7".
std::string describe(Key key);

/// A program's own name for one of its directory entries.
enum class EntryHandle : std::uint64_t {};

/// Bit n stands for adapter n.
using AdapterMask = std::uint32_t;
constexpr AdapterMask kAllAdapters = (1U << kMaxAdapters) - 1;
constexpr AdapterMask mask_of(AdapterNo adapter) { return 1U << static_cast<unsigned>(adapter); }

/// Succeeds if `node`, with its `count` adapters, has this one.
Result<> check_adapter(NodeId node, AdapterNo adapter, std::size_t count);

struct Empty {
  static auto fields() { return std::tie(); }
};

/// The reply to any request that failed. It is the same in every version.
struct Refusal {
  Errc code{};
  std::string message{};
  auto fields() { return std::tie(code, message); }
};

/// The reply to a request that has nothing else to say.
struct Done : Empty {};

struct NamedCount {
  std::string name{};
  std::uint64_t count = 0;
  auto fields() { return std::tie(name, count); }
};

}  // namespace porpoise::local
