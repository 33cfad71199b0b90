// What one end has to say, kept until it is acknowledged, and how that is cut into frames.
#pragma once

#include "sisci/fabric/eth/protocol/batch.hpp"
#include "sisci/fabric/eth/protocol/numbered.hpp"

namespace porpoise::fabric::eth {

class Operations {
 public:
  /// Data up to this size is copied at once, and is never cut. Longer data is read as it is sent.
  static constexpr std::size_t kLongestKept = 64;

  /// A place in the queue: an operation's number, and how many of its bytes lie before.
  struct Cursor {
    std::int64_t operation = 0;
    std::size_t at = 0;
  };

  /// The contents of one frame.
  struct Cut {
    Cursor from;
    Cursor to;
    std::size_t padding = 0;  ///< Segmentation offload needs frames of one size.
  };

  /// A put or a reply. `landed`, unless null, is set when it has been acknowledged.
  void add(PieceKind kind, std::uint64_t offset, ConstBytes data, bool* landed = nullptr);
  void add_get(std::uint64_t offset, std::size_t size);
  void ring(Bells bells);

  [[nodiscard]] std::size_t size() const noexcept { return queue_.size(); }
  [[nodiscard]] bool has_uncut() const noexcept { return next_.operation != queue_.end(); }
  [[nodiscard]] std::size_t uncut_bytes() const noexcept { return uncut_bytes_; }

  /// Takes as much as a body of `room` bytes holds.
  Cut cut(std::size_t room) noexcept;

  /// Memory that changes between the checksum and the sending spoils the frame. A copy cannot.
  enum class Payload : std::uint8_t { in_place, copied };
  void write(Cut cut, Payload payload, Batch& batch) const noexcept;

  /// All before `cursor` has been acknowledged.
  void retire(Cursor cursor) noexcept;

 private:
  struct Operation {
    PieceKind kind{};
    Bells bells = 0;
    std::uint64_t offset = 0;
    std::size_t size = 0;
    const std::byte* source = nullptr;  // Null if the data is kept here.
    bool* landed = nullptr;
    std::array<std::byte, kLongestKept> kept{};

    [[nodiscard]] std::size_t data_size() const noexcept {
      return kind == PieceKind::get ? 0 : size;
    }
  };

  Operation* word_to_overwrite(std::uint64_t offset, std::size_t size) noexcept;
  Operation& push(const Operation& operation);

  Numbered<Operation> queue_;
  Cursor next_;
  std::size_t uncut_bytes_ = 0;
};

}  // namespace porpoise::fabric::eth
