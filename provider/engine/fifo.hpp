// Queues of objects that link themselves, so that steady traffic allocates nothing.
#pragma once

#include <cstddef>
#include <deque>

namespace porpoise::provider {

/// T has a member `T* next`, and is in one queue at a time. The queue does not own it.
template <class T>
class Fifo {
 public:
  /// Where an item is, until the queue changes. It tests false at the end.
  struct Place {
    T** link;

    explicit operator bool() const noexcept { return *link != nullptr; }
    T* operator->() const noexcept { return *link; }
    T& operator*() const noexcept { return **link; }
  };

  Fifo() = default;
  Fifo(const Fifo&) = delete;
  Fifo& operator=(const Fifo&) = delete;

  [[nodiscard]] bool empty() const noexcept { return head_ == nullptr; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] T& front() const noexcept { return *head_; }

  void push(T& item) noexcept {
    item.next = nullptr;
    *tail_ = &item;
    tail_ = &item.next;
    ++size_;
  }

  T& pop() noexcept { return take({&head_}); }

  template <class Wanted>
  Place find(Wanted wanted) noexcept {
    T** link = &head_;
    while (*link != nullptr && !wanted(**link)) {
      link = &(*link)->next;
    }
    return {link};
  }

  T& take(Place place) noexcept {
    T& item = *place;
    *place.link = item.next;
    if (item.next == nullptr) {
      tail_ = place.link;
    }
    --size_;
    return item;
  }

 private:
  T* head_ = nullptr;
  T** tail_ = &head_;
  std::size_t size_ = 0;
};

/// Owns such objects. One that is taken holds whatever its last user left in it.
template <class T>
class Pool {
 public:
  T& take() {
    T& item = free_ != nullptr ? *free_ : grow();
    free_ = item.next;
    ++in_use_;
    return item;
  }

  void give_back(T& item) noexcept {
    item.next = free_;
    free_ = &item;
    --in_use_;
  }

  [[nodiscard]] std::size_t in_use() const noexcept { return in_use_; }

 private:
  [[gnu::noinline]] T& grow() { return all_.emplace_back(); }

  T* free_ = nullptr;
  std::size_t in_use_ = 0;
  std::deque<T> all_;
};

}  // namespace porpoise::provider
