// What all of libfabric's objects have in common. Each is a C++ class derived from its C struct.
#pragma once

#include <rdma/fabric.h>

#include <atomic>
#include <memory>

#include "provider/engine/fault.hpp"
#include "provider/engine/settings.hpp"

namespace porpoise::provider {

/// Stands for any function of a table that the provider does not offer.
struct Unsupported {
  template <class Return, class... Arguments>
  using Function = Return (*)(Arguments...);

  template <class Return, class... Arguments>
  constexpr operator Function<Return, Arguments...>() const noexcept {
    return [](Arguments... /*arguments*/) -> Return { return -FI_ENOSYS; };
  }
};

template <class... Functions>
constexpr void leave_out(Functions&... functions) noexcept {
  ((functions = Unsupported()), ...);
}

/// A table of functions. Those that later versions of libfabric add stay null, as they may.
template <class Table>
constexpr Table table_of(void (*fill)(Table&)) noexcept {
  Table table{};
  table.size = sizeof table;
  fill(table);
  return table;
}

/// Logs why, and returns the negative of `number`.
[[gnu::cold]] inline int refuse(int number, const std::string& reason) noexcept {
  warn(reason);
  return -number;
}

[[gnu::cold]] inline int refuse(const Error& error) {
  return refuse(error_number(error.code()), error.message());
}

/// No exception may reach the C that calls us, and ours come only from allocating.
template <class Act>
[[gnu::always_inline]] inline auto guarded(Act act) noexcept -> decltype(act()) {
  try {
    return act();
  } catch (const std::exception&) {
    return -FI_ENOMEM;
  }
}

/// Turns a member function of the object behind a C struct into a function for its table.
template <auto kMember>
struct Thunk;

template <class Self, class Return, class... Arguments, Return (Self::*kMember)(Arguments...)>
struct Thunk<kMember> {
  template <class Struct>
  [[gnu::flatten]] static Return call(Struct* object, Arguments... arguments) noexcept {
    return guarded([&] { return (Self::from(object).*kMember)(arguments...); });
  }
};

/// Self has `static constexpr std::size_t kClass`, and may hide bind_to() and control_of().
template <class Self, class Struct>
class Object : public Struct {
 public:
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  static Self& from(Struct* object) noexcept { return static_cast<Self&>(*object); }
  static Self& from(struct fid* object) noexcept { return from(reinterpret_cast<Struct*>(object)); }

  /// Null if `object` is of another kind, or another provider's.
  static Self* if_ours(struct fid* object) noexcept {
    return object != nullptr && object->ops == &basics() ? &from(object) : nullptr;
  }

  /// Keeps an object from being closed.
  class Use {
   public:
    explicit Use(Self& object) noexcept : object_(object) { ++object_.users_; }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() { --object_.users_; }

    Self* operator->() const noexcept { return &object_; }
    Self& operator*() const noexcept { return object_; }

   private:
    Self& object_;
  };

  static int bind_to(Self& /*self*/, struct fid* /*other*/, std::uint64_t /*flags*/) {
    return -FI_ENOSYS;
  }
  static int control_of(Self& /*self*/, int /*command*/, void* /*argument*/) { return -FI_ENOSYS; }

 protected:
  explicit Object(void* context) noexcept : Struct{} {
    this->fid = {.fclass = Self::kClass, .context = context, .ops = &basics()};
  }
  ~Object() = default;

 private:
  static fi_ops& basics() noexcept {
    static constinit fi_ops table = table_of<fi_ops>([](fi_ops& ops) {
      ops.close = [](struct fid* object) {
        if (from(object).users_ != 0) {
          return refuse(FI_EBUSY, "cannot close an object that others still use; close them first");
        }
        delete &from(object);
        return 0;
      };
      ops.bind = [](struct fid* object, struct fid* other, std::uint64_t flags) {
        return guarded([&] { return Self::bind_to(from(object), other, flags); });
      };
      ops.control = [](struct fid* object, int command, void* argument) {
        return guarded([&] { return Self::control_of(from(object), command, argument); });
      };
      leave_out(ops.ops_open, ops.ops_set);
    });
    return table;
  }

  std::atomic<std::size_t> users_ = 0;
};

/// Copies as much of `text` as fits, with its terminator.
inline const char* copy_text(const std::string& text, char* buffer, std::size_t size) noexcept {
  if (buffer != nullptr && size != 0) {
    buffer[text.copy(buffer, size - 1)] = '\0';
  }
  return buffer;
}

}  // namespace porpoise::provider
