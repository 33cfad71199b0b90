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

  /// Takes the next record if it is short, fits `buffer`, needs no checksum, and comes within
  /// `spins` pauses. Otherwise it does nothing. `on_awaited` runs the moment that a spin succeeds.
  template <class OnAwaited>
  [[gnu::always_inline]] bool try_take_short(Bytes buffer, std::size_t& size, int spins,
                                             OnAwaited on_awaited) noexcept {
    if (!quick_) [[unlikely]] {
      return false;
    }
    std::byte* const cell = cell_;
    const auto sequence = static_cast<std::uint32_t>(records_);
    Tag tag = load_tag(cell);
    if (static_cast<std::uint32_t>(tag.bits) != sequence) {
      do {
        if (spins-- == 0) [[unlikely]] {
          return false;
        }
        spin_pause();
        expect_data();
        tag = load_tag(cell);
      } while (static_cast<std::uint32_t>(tag.bits) != sequence);
      on_awaited();
    }
    size = tag.size();
    if (tag.form() != Form::in_cell || size > std::min(kInlineBytes, buffer.size())) [[unlikely]] {
      return false;
    }
    copier::copy_short(buffer.data(), cell + offsetof(Cell, payload), size);
    received_ += tag.size();
    expected_bytes_ = 0;
    next_record();
    return true;
  }

  /// True only if poll() would find nothing.
  [[nodiscard]] bool is_silent() const noexcept {
    expect_data();
    return found_ == Arrival::nothing && driven_ == nullptr && !load_tag(cell_).announces(records_);
  }

  /// Starts to fetch the cell after the one that poll() looks at.
  void prepare_for_next() const noexcept {
    __builtin_prefetch(inbox_ + geometry_.cell_offset(records_ + 1));
  }

  /// Looks for the next record. The answer stays the same until that is consumed.
  Arrival poll() noexcept;

  /// While poll() finds nothing: copies what has been written of a long record that fits `buffer`,
  /// of which that holds `copied` bytes already. Returns how many it holds then.
  [[nodiscard]] std::size_t copy_ahead(Bytes buffer, std::size_t copied) const noexcept;

  /// What is left of the record that poll() found.
  [[nodiscard]] ConstBytes record() const noexcept { return record_; }
  [[nodiscard]] bool holds_record() const noexcept { return found_ == Arrival::record; }

  /// Takes the first `size` bytes of record(); with the last of them, the record.
  void consume(std::size_t size) noexcept;

  [[nodiscard]] std::uint64_t signals_due() const noexcept {
    const std::uint64_t due = signals_landed();
    return due == 0 && drive() ? signals_landed() : due;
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
  static Tag load_tag(std::byte* cell) noexcept {
    // pairs with the release in Sender::try_send_short and Sender::publish
    return {fabric::word_at(cell).load(std::memory_order_acquire)};
  }

  [[nodiscard]] std::uint64_t signals_landed() const noexcept {
    // pairs with the fence in Sender::signal
    const std::uint64_t count =
        fabric::word_at(inbox_ + offsetof(Header, signals)).load(std::memory_order_acquire);
    // A new path starts from zero, until the sender has moved too.
    return count > signals_ ? count - signals_ : 0;
  }

  /// Returns whether the path needs that, so that something may have landed since.
  [[nodiscard]] bool drive() const noexcept {
    if (driven_ != nullptr) {
      driven_->drive();
    }
    return driven_ != nullptr;
  }

  /// Has the first lines of the next payload on their way along with its cell, instead of after it.
  void expect_data() const noexcept {
    for (std::size_t at = 0; at < expected_bytes_; at += sizeof(Cell)) {
      __builtin_prefetch(inbox_ + geometry_.data_offset(data_end_ + at));
    }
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
  std::size_t expected_bytes_ = 0;
  std::byte* inbox_ = nullptr;
  fabric::Connection* driven_ = nullptr;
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
