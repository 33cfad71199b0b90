// Frames that are ready for one system call.
#pragma once

#include <sys/uio.h>

#include "sisci/fabric/eth/protocol/frame.hpp"

namespace porpoise::fabric::eth {

/// Headers and short payloads are copied into it. Long payloads stay where they are.
class Batch {
 public:
  // What one UDP datagram with segmentation offload can hold.
  static constexpr std::size_t kMostFrames = 64;
  static constexpr std::size_t kMostBytes = 65000;

  /// The parts of one frame follow those of the frame before.
  struct Entry {
    std::span<iovec> parts;
    std::size_t size = 0;
  };

  Batch() = default;
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  [[nodiscard]] bool has_room_for(std::size_t frame_size) const noexcept {
    return frame_count_ < kMostFrames && size_ + frame_size <= kMostBytes;
  }

  void begin() noexcept;
  void copy(ConstBytes bytes) noexcept;
  /// `bytes` must last until the batch is sent.
  void refer_to(ConstBytes bytes) noexcept;
  /// Fills in the header's length and checksum.
  void end(Header header) noexcept;

  [[nodiscard]] std::span<const Entry> frames() const noexcept {
    return std::span(frames_).first(frame_count_);
  }
  void clear() noexcept { frame_count_ = part_count_ = copied_ = size_ = 0; }

 private:
  // Copying this much costs less than a part does, and keeps the parts within the kernel's limit.
  static constexpr std::size_t kLongestCopied = 256;

  void add_part(ConstBytes bytes) noexcept;

  std::size_t frame_count_ = 0;
  std::size_t part_count_ = 0;
  std::size_t first_part_ = 0;  // Of the open frame.
  std::size_t copied_ = 0;
  std::size_t size_ = 0;
  std::array<Entry, kMostFrames> frames_;
  std::array<iovec, kMostFrames + 2 * kMostBytes / kLongestCopied> parts_{};
  std::array<std::byte, kMostBytes> copies_{};
};

}  // namespace porpoise::fabric::eth
