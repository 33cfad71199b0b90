// What the library knows each descriptor to be.
#pragma once

#include <array>
#include <new>
#include <vector>

#include "supersockets/preload/lock.hpp"

namespace porpoise::sockets {

enum class Kind : std::uint8_t { stream, datagram, epoll_set, own };

/// Objects are recycled and never freed. So a pointer from the table can always be locked, and
/// is then checked against the table again.
struct Object {
  explicit constexpr Object(Kind its_kind) noexcept : kind(its_kind) {}

  const Kind kind;
  Lock lock;
  std::atomic<std::uint32_t> generation = 0;  ///< Changes when it is recycled.
};

class Table {
 public:
  /// Sockets with higher numbers stay with the kernel.
  static constexpr int kSize = 1 << 20;

  [[nodiscard]] Object* find(int fd) const noexcept {
    return fd >= 0 && fd < kSize ? slot(fd).load(std::memory_order_acquire) : nullptr;
  }

  template <class T>
  [[nodiscard]] T* find(int fd) const noexcept {
    Object* object = find(fd);
    return object != nullptr && T::is_kind(object->kind) ? static_cast<T*>(object) : nullptr;
  }

  /// Returns it locked.
  template <class T>
  [[nodiscard]] T* find_and_lock(int fd) const noexcept {
    while (T* object = find<T>(fd)) {
      object->lock.lock();
      if (slot(fd).load(std::memory_order_relaxed) == object) [[likely]] {
        return object;
      }
      object->lock.unlock();
    }
    return nullptr;
  }

  void set(int fd, Object* object) noexcept {
    slot(fd).store(object, std::memory_order_release);
    for (int end = end_.load(); end <= fd && !end_.compare_exchange_weak(end, fd + 1);) {
    }
  }

  /// No entry was ever at or above this.
  [[nodiscard]] int end() const noexcept { return end_.load(std::memory_order_relaxed); }

 private:
  [[nodiscard]] std::atomic_ref<Object*> slot(int fd) const noexcept {
    return std::atomic_ref(slots_[static_cast<std::size_t>(fd)]);
  }

  mutable std::array<Object*, kSize> slots_{};  // Costs memory only where it is used.
  std::atomic<int> end_ = 0;
};

extern constinit Table table;

template <class T>
class Pool {
 public:
  /// Null if memory has run out.
  T* take() {
    const std::lock_guard hold(lock);
    if (!free_.empty()) {
      T* object = free_.back();
      free_.pop_back();
      return object;
    }
    T* object = new (std::nothrow) T;
    if (object != nullptr) {
      all_.push_back(object);
    }
    return object;
  }

  void give_back(T& object) {
    const std::lock_guard hold(lock);
    ++object.generation;
    free_.push_back(&object);
  }

  /// Visits each object, free ones too, with no lock held.
  template <class Visit>
  void for_each(Visit visit) {
    for (std::size_t index = 0; T* object = at(index); ++index) {
      visit(*object);
    }
  }

  Lock lock;

 private:
  T* at(std::size_t index) {
    const std::lock_guard hold(lock);
    return index < all_.size() ? all_[index] : nullptr;
  }

  std::vector<T*> all_;
  std::vector<T*> free_;
};

}  // namespace porpoise::sockets
