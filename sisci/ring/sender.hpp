// The writing end of a ring. It never blocks, and reads only local memory while it runs.
#pragma once

#include <vector>

#include "sisci/copy/store_choice.hpp"
#include "sisci/ring/wake.hpp"

namespace porpoise::ring {

/// Every `size` given to it is at most geometry().max_record(). For one thread at a time.
class Sender {
 public:
  Sender(std::shared_ptr<Path> path, Geometry geometry, bool joined_host_barrier);

  /// False if there is no room.
  bool try_send(ConstBytes payload) noexcept;

  /// The same for a short record on a coherent path, if room is known to be there. Otherwise it
  /// does nothing.
  [[gnu::always_inline]] bool try_send_short(ConstBytes payload) noexcept {
    const std::uint64_t sequence = sent_.records;
    if (payload.size() > kInlineBytes || sequence >= direct_limit_) [[unlikely]] {
      return false;
    }
    std::byte* const cell = next_cell_.load(std::memory_order_relaxed);
    const Tag tag = Tag::of(sequence, Form::in_cell, payload.size());
    copier::copy_short(cell + offsetof(Cell, payload), payload.data(), payload.size());
    // pairs with the acquire in Receiver::load_tag
    fabric::word_at(cell).store(tag.bits, std::memory_order_release);
    advance(payload.size(), sent_.data);
    // Fetching ahead speeds a stream up, but gets in the way of an answer.
    if (!prepared_.load(std::memory_order_relaxed)) {
      prefetch_for_write(cell_of(sequence + kPrefetchCells));
    }
    prepared_.store(false, std::memory_order_relaxed);
    waker_.notify();
    return true;
  }

  /// Starts to fetch the cache line that the next record will need. From any thread.
  void prepare_to_send() noexcept {
    prefetch_for_write(next_cell_.load(std::memory_order_relaxed));
    prepared_.store(true, std::memory_order_relaxed);
  }

  /// Room to build the next record in, or null if there is none.
  std::byte* try_reserve(std::size_t size) noexcept;

  /// The size of the open reservation, if there is one.
  [[nodiscard]] std::optional<std::size_t> reserved() const noexcept;

  /// Sends the first `size` bytes of the open reservation.
  void commit(std::size_t size) noexcept;

  [[nodiscard]] bool has_room_for(std::size_t size) noexcept { return find_room(size).has_value(); }

  /// Sends the end mark, for which there is always room. Nothing may be sent after it.
  void finish() noexcept;
  [[nodiscard]] bool finished() const noexcept { return finished_; }

  /// Keeps the next record behind the stores that this thread has made to segments.
  void fence_earlier_stores() const noexcept { path_->window.store_fence(); }

  /// Adds one to a count at the far end. Unlike a record, it needs no room.
  void signal() noexcept;

  /// Continues on `path`, and sends all that is unacknowledged again. The receiver takes each
  /// record once, because a record keeps its sequence number and its place in the ring.
  void move_to(std::shared_ptr<Path> path);

  /// Sends all that is unacknowledged again, after the link may have lost stores.
  void resend() noexcept;

  /// Copies kept bytes from `offset` on, which is from acknowledged() to sent().
  std::size_t recall(std::uint64_t offset, Bytes to) const noexcept;

  /// Safe from any thread.
  [[nodiscard]] std::uint64_t sent() const noexcept {
    return __atomic_load_n(&sent_.bytes, __ATOMIC_RELAXED);
  }
  [[nodiscard]] std::uint64_t acknowledged() const noexcept { return acknowledged_.bytes; }

  /// Takes in the credit that has come back.
  void refresh() noexcept;

  /// Whether the far end has acknowledged records that were never sent.
  [[nodiscard]] bool met_nonsense() const noexcept { return nonsense_; }

  [[nodiscard]] const Geometry& geometry() const noexcept { return geometry_; }
  [[nodiscard]] Sleeper& sleeper() noexcept { return sleeper_; }

 private:
  // Far enough ahead that several lines are on their way from the receiver's cache at once.
  static constexpr std::uint64_t kPrefetchCells = 8;

  static void prefetch_for_write(const std::byte* line) noexcept {
#if defined(__x86_64__)
    // The builtin emits this only for -mprfchw, though every x86-64 CPU takes it.
    asm volatile("prefetchw (%0)" : : "r"(line));
#else
    __builtin_prefetch(line, 1);
#endif
  }

  /// A place between two records.
  struct Mark {
    std::uint64_t records = 0;
    std::uint64_t bytes = 0;  // of payload
    std::uint64_t data = 0;   // of the data area, with padding
  };

  /// What is known of a record without trusting the memory that holds it.
  struct Record {
    std::uint64_t sequence = 0;
    Form form = Form::empty;
    std::size_t size = 0;
    std::uint64_t position = 0;
  };

  struct End {
    std::uint64_t bytes;
    std::uint64_t data;
  };

  [[nodiscard]] std::byte* cell_of(std::uint64_t sequence) const noexcept {
    return workspace_ + geometry_.cell_offset(sequence);
  }

  void advance(std::size_t size, std::uint64_t data_end) noexcept {
    const std::uint64_t bytes = sent_.bytes + size;
    __atomic_store_n(&sent_.bytes, bytes, __ATOMIC_RELAXED);
    sent_.data = data_end;
    ends_[geometry_.cell_index(sent_.records++)] = {bytes, data_end};
    next_cell_.store(cell_of(sent_.records), std::memory_order_relaxed);
  }

  std::optional<Record> find_room(std::size_t size) noexcept;
  [[nodiscard]] std::size_t payload_offset(const Record& record) const noexcept;
  void fill_in_pieces(const Record& record, ConstBytes payload, copier::Route route) noexcept;
  void prepare_data(std::size_t size) const noexcept;
  void append(const Record& record) noexcept;
  void publish(const Record& record) noexcept;
  void bind() noexcept;

  /// Calls `visit` with each unacknowledged record and the stream offset at which it starts.
  template <class Visit>
  void for_each_kept(Visit visit) const noexcept;

  Mark sent_;
  std::uint64_t direct_limit_ = 0;  // Short records up to here go straight into the far inbox.
  std::atomic<std::byte*> next_cell_ = nullptr;
  std::atomic<bool> prepared_ = false;
  std::byte* workspace_ = nullptr;
  Geometry geometry_;
  std::vector<End> ends_;  // Where the record in each cell ends.
  Waker waker_;

  Mark acknowledged_;
  copier::StoreChoice store_choice_;
  Record reservation_;
  std::byte* reserved_at_ = nullptr;
  std::uint64_t signals_ = 0;
  Sleeper sleeper_{fabric::Bell::room};
  std::shared_ptr<Path> path_;
  std::shared_ptr<Path> reserved_on_;  // Set while the reservation lies on an earlier path.
  bool finished_ = false;
  bool nonsense_ = false;
};

}  // namespace porpoise::ring
