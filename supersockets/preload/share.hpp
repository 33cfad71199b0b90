// What the processes that got a socket by fork know of each other's use of it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

namespace porpoise::sockets {

/// Empty for a socket that no fork has seen. Holding a socket is not using it: a process claims it
/// before its first call, and only a sole user may have a lease.
class Share {
 public:
  using Word = std::atomic<std::uint32_t>;

  /// Room for `count` shares, in memory that a child will share. Null if there is none.
  static std::shared_ptr<Word> make_block(std::size_t count);

  Share() = default;
  explicit Share(std::shared_ptr<Word> word) noexcept : word_(std::move(word)) {}

  explicit operator bool() const noexcept { return word_ != nullptr; }
  [[nodiscard]] bool needs_claim() const noexcept { return word_ && !claimed_; }

  void claim() noexcept {
    claimed_ = true;
    word_->fetch_add(1);
  }
  void unclaim() noexcept {
    if (std::exchange(claimed_, false)) {
      word_->fetch_sub(1);
    }
  }
  /// The parent's claim stays the parent's.
  void forget_in_child() noexcept { claimed_ = false; }

  /// Whether another process uses the socket, or has handed it on.
  [[nodiscard]] bool is_contested() const noexcept { return is_contested(load()); }

  /// False if it is contested. Otherwise whoever claims it later will see is_leased().
  bool begin_lease() noexcept {
    for (std::uint32_t seen = load(); word_ && !is_contested(seen);) {
      if (word_->compare_exchange_weak(seen, seen | kLeased)) {
        return true;
      }
    }
    return !word_;
  }
  void end_lease() noexcept {
    if (word_) {
      word_->fetch_and(~kLeased);
    }
  }
  [[nodiscard]] bool is_leased() const noexcept { return (load() & kLeased) != 0; }

  void pin() noexcept { mark(kPinned); }

  /// Its epoll registrations may have been taken out of the kernel.
  void note_offered() noexcept { mark(kOffered); }
  [[nodiscard]] bool was_offered() const noexcept { return (load() & kOffered) != 0; }

 private:
  static constexpr std::uint32_t kLeased = 1U << 31;
  static constexpr std::uint32_t kPinned = 1U << 30;
  static constexpr std::uint32_t kOffered = 1U << 29;
  static constexpr std::uint32_t kUsers = kOffered - 1;

  static bool is_contested(std::uint32_t word) noexcept { return (word & (kPinned | kUsers)) > 1; }
  [[nodiscard]] std::uint32_t load() const noexcept { return word_ ? word_->load() : 0; }
  void mark(std::uint32_t flag) noexcept {
    if (word_) {
      word_->fetch_or(flag);
    }
  }

  std::shared_ptr<Word> word_;
  bool claimed_ = false;
};

}  // namespace porpoise::sockets
