// What stands behind a completion queue and a counter.
#pragma once

#include <rdma/fi_eq.h>

#include <deque>
#include <vector>

#include "provider/engine/fault.hpp"

namespace porpoise::provider {

struct Tally {
  std::uint64_t done = 0;
  std::uint64_t failed = 0;
};

/// Successes and failures in one order. It grows, and so is never overrun.
class Completions {
 public:
  struct Entry {
    fi_cq_tagged_entry fields;  ///< Every shorter format is a prefix of this one.
    fi_addr_t source;
    bool failed;
  };

  struct Mishap {
    Fault fault;
    std::size_t overflow = 0;
  };

  [[nodiscard]] bool empty() const noexcept { return head_ == tail_; }
  [[nodiscard]] const Entry& front() const noexcept { return ring_[head_ & mask_]; }

  void push(const fi_cq_tagged_entry& fields, fi_addr_t source) {
    if (tail_ - head_ > mask_) [[unlikely]] {
      grow();
    }
    ring_[tail_++ & mask_] = {fields, source, false};
  }

  void push(const fi_cq_tagged_entry& fields, Mishap mishap) {
    push(fields, FI_ADDR_NOTAVAIL);
    mishaps_.push_back(std::move(mishap));
    ring_[(tail_ - 1) & mask_].failed = true;
  }

  /// The front is a success.
  void pop() noexcept { ++head_; }

  /// The front is a failure.
  Mishap pop_mishap() noexcept {
    Mishap mishap = std::move(mishaps_.front());
    mishaps_.pop_front();
    ++head_;
    return mishap;
  }

 private:
  static constexpr std::size_t kFirstSize = 16;

  [[gnu::noinline]] void grow() {
    std::vector<Entry> larger(2 * ring_.size());
    for (std::size_t at = head_; at != tail_; ++at) {
      larger[at & (larger.size() - 1)] = ring_[at & mask_];
    }
    ring_ = std::move(larger);
    mask_ = ring_.size() - 1;
  }

  std::size_t head_ = 0;
  std::size_t tail_ = 0;
  std::size_t mask_ = kFirstSize - 1;
  std::vector<Entry> ring_ = std::vector<Entry>(kFirstSize);
  std::deque<Mishap> mishaps_;
};

}  // namespace porpoise::provider
