// What the two ends of a connection tell each other on its tether, which is TCP between hosts.
#pragma once

#include "sisci/fabric/eth/protocol/stream.hpp"
#include "sisci/fabric/fabric.hpp"

namespace porpoise::fabric::eth {

/// All have one size, so that the holders of a shared segment can each read whole ones.
struct TetherRecord {
  enum class Kind : std::uint8_t {
    notice,
    hello,    ///< Where the sender takes frames.
    retired,  ///< The sender no longer does, but another holder of its segment may.
  };

  Kind kind{};
  Notice::Kind notice{};
  Errc refusal{};
  std::uint32_t line = 0;
  std::uint16_t port = 0;
  std::uint16_t takes_raw = 0;
  std::uint32_t reserved = 0;
  Stream::Mark mark{};
  std::uint64_t life = 0;         ///< Names the sender's session.
  std::uint64_t silent_life = 0;  ///< The holder that is asked to be replaced, or that has been.
  std::array<char, 472> reason{};

  static TetherRecord of(const Notice& notice);
  [[nodiscard]] Notice as_notice() const;
};
static_assert(sizeof(TetherRecord) == 512 &&
              std::has_unique_object_representations_v<TetherRecord>);

void send_record(int tether, const TetherRecord& record) noexcept;

/// Nothing if none is there yet. The tether's end, and nonsense, read as the notice `lost`.
std::optional<TetherRecord> receive_record(int tether) noexcept;

/// Closing TCP with anything unread resets it, which could cost the last record sent.
void discard_records(int tether) noexcept;

/// Whether records are waiting for the far end to read on.
bool is_backed_up(int tether) noexcept;

}  // namespace porpoise::fabric::eth
