// What every handle of the API is made of. Not for use by programs.
#pragma once

#include <memory>
#include <utility>

#define PORPOISE_API __attribute__((visibility("default")))

namespace porpoise::detail {

/// The library's way into handles.
struct Handles;

/// Move-only ownership of an object inside the library.
template <class Core>
class Handle {
 public:
  Handle(std::shared_ptr<Core> core, unsigned process) noexcept
      : core_(std::move(core)), process_(process) {}
  Handle(Handle&&) noexcept = default;
  Handle& operator=(Handle&&) noexcept = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() = default;

 private:
  friend Handles;
  std::shared_ptr<Core> core_;
  unsigned process_;  // Tells a forked child that the object is its parent's.
};

}  // namespace porpoise::detail
