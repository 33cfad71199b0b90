// A queue whose items keep the number that they got on entering.
#pragma once

#include <cstdint>
#include <vector>

namespace porpoise::fabric::eth {

/// It allocates only to grow beyond its largest size so far.
template <class T>
class Numbered {
 public:
  [[nodiscard]] std::int64_t first() const noexcept { return first_; }
  [[nodiscard]] std::int64_t end() const noexcept { return end_; }
  [[nodiscard]] std::size_t size() const noexcept {
    return static_cast<std::size_t>(end_ - first_);
  }
  [[nodiscard]] bool empty() const noexcept { return first_ == end_; }

  T& operator[](std::int64_t number) noexcept { return slots_[slot(number, slots_.size())]; }
  const T& operator[](std::int64_t number) const noexcept {
    return slots_[slot(number, slots_.size())];
  }
  T& front() noexcept { return (*this)[first_]; }
  T& back() noexcept { return (*this)[end_ - 1]; }

  T& push(T item) {
    if (size() == slots_.size()) {
      grow();
    }
    return (*this)[end_++] = std::move(item);
  }
  void pop() noexcept { ++first_; }

 private:
  static std::size_t slot(std::int64_t number, std::size_t slots) noexcept {
    return static_cast<std::size_t>(number) & (slots - 1);
  }

  void grow() {
    std::vector<T> larger(slots_.empty() ? 16 : 2 * slots_.size());
    for (std::int64_t number = first_; number != end_; ++number) {
      larger[slot(number, larger.size())] = std::move((*this)[number]);
    }
    slots_ = std::move(larger);
  }

  std::vector<T> slots_;
  std::int64_t first_ = 0;
  std::int64_t end_ = 0;
};

}  // namespace porpoise::fabric::eth
