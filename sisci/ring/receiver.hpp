// The reading end of a ring. It never blocks, and trusts nothing that it reads.
#pragma once

#include <porpoise/types.hpp>

#include "sisci/ring/wake.hpp"

namespace porpoise::ring {

enum class Arrival : std::uint8_t { nothing, record, end, nonsense };

/// For one thread at a time.
class Receiver {
 public:
  Receiver(std::shared_ptr<Path> path, Geometry geometry, bool joined_host_barrier);

  /// Takes the next record if it is short, fits `buffer` and needs no checksum. Otherwise does
  /// nothing, and says whether poll() might find something.
  enum class Quick : std::uint8_t { taken, nothing, use_poll };
  [[gnu::always_inline]] Quick try_take_short(Bytes buffer, std::size_t& size) noexcept {
    if (!quick_) [[unlikely]] {
      return Quick::use_poll;
    }
    std::byte* const cell = cell_;
    const Tag tag = load_tag();
    if (static_cast<std::uint32_t>(tag.bits) != static_cast<std::uint32_t>(records_)) {
      return Quick::nothing;
    }
    size = tag.size();
    if (tag.form() != Form::in_cell || size > std::min(kInlineBytes, buffer.size())) [[unlikely]] {
      return Quick::use_poll;
    }
    copier::copy_short(buffer.data(), cell + offsetof(Cell, payload), size);
    received_ += size;
    next_record();
    return Quick::taken;
  }

  /// Looks for the next record. The answer stays the same until that is consumed.
  Arrival poll() noexcept;

  /// What is left of the record that poll() found.
  [[nodiscard]] ConstBytes record() const noexcept { return record_; }
  [[nodiscard]] bool holds_record() const noexcept { return found_ == Arrival::record; }

  /// Takes the first `size` bytes of record(); with the last of them, the record.
  void consume(std::size_t size) noexcept;

  [[nodiscard]] std::uint64_t signals_due() const noexcept {
    // pairs with the fence in Sender::signal
    const std::uint64_t count =
        fabric::word_at(inbox_ + offsetof(Header, signals)).load(std::memory_order_acquire);
    // A new path starts from zero, until the sender has moved too.
    return count > signals_ ? count - signals_ : 0;
  }

  std::uint64_t take_signals() noexcept {
    const std::uint64_t due = signals_due();
    if (due != 0) {
      signals_ += due;
      sleeper_.note_arrival();
    }
    return due;
  }

  /// Continues on `path` from the next record.
  void move_to(std::shared_ptr<Path> path);

  /// Tells the sender again how far it has got, after the link may have lost stores.
  void resend() noexcept;

  [[nodiscard]] std::uint64_t received() const noexcept { return received_; }
  [[nodiscard]] Sleeper& sleeper() noexcept { return sleeper_; }

 private:
  [[nodiscard]] Tag load_tag() const noexcept {
    // pairs with the release in Sender::try_send and Sender::publish
    return {fabric::word_at(cell_).load(std::memory_order_acquire)};
  }

  void next_record() noexcept {
    cell_ = inbox_ + geometry_.cell_offset(++records_);
    sleeper_.note_arrival();
    if (records_ >= records_due_) [[unlikely]] {
      return_credit();
    }
  }

  Arrival examine(Tag tag) noexcept;
  void return_credit() noexcept;
  void bind() noexcept;

  std::byte* cell_ = nullptr;
  std::uint64_t records_ = 0;
  std::uint64_t records_due_ = 0;  // Credit goes back on reaching this or data_due_.
  std::uint64_t received_ = 0;
  std::byte* inbox_ = nullptr;
  Geometry geometry_;
  bool quick_ = false;  // No checksums, and poll() holds nothing.
  Arrival found_ = Arrival::nothing;
  Sleeper sleeper_{fabric::Bell::data};

  ConstBytes record_;
  std::uint64_t data_end_ = 0;
  std::uint64_t data_due_ = 0;
  std::uint64_t signals_ = 0;
  Waker waker_;
  std::shared_ptr<Path> path_;
  std::shared_ptr<Path> found_on_;  // Set while record_ lies on an earlier path.
};

}  // namespace porpoise::ring
