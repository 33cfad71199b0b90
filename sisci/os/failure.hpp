// Making and passing on errors inside the project.
#pragma once

#include <fmt/core.h>

#include <porpoise/error.hpp>
#include <porpoise/types.hpp>

namespace porpoise {

using Failure = tl::unexpected<Error>;

/// The number behind an id or other enumerator.
template <class Enum>
requires std::is_enum_v<Enum>
constexpr auto number(Enum value) noexcept {
  return +static_cast<std::underlying_type_t<Enum>>(value);
}

[[gnu::cold]] Failure vfail(Errc code, fmt::string_view text, fmt::format_args args);
[[gnu::cold]] Failure vfail_errno(int error, fmt::string_view action, fmt::format_args args);

template <class... Args>
Failure fail(Errc code, fmt::format_string<const Args&...> text, const Args&... args) {
  return vfail(code, text, fmt::make_format_args(args...));
}

/// "cannot ACTION: CAUSE", with the cure where `error` has a usual one.
template <class... Args>
Failure fail_errno(int error, fmt::format_string<const Args&...> action, const Args&... args) {
  return vfail_errno(error, action, fmt::make_format_args(args...));
}

/// For outcomes that a real-time program meets in steady state: allocates nothing.
inline Failure fail_fixed(Errc code, const char* literal) noexcept {
  return Failure(Error::fixed(code, literal));
}

/// Such as "64 KiB" or "1.5 GiB".
std::string size_text(std::uint64_t bytes);

/// Succeeds if `size` bytes from `offset` lie within `limit` bytes of `what`.
Result<> check_range(std::size_t offset, std::size_t size, std::size_t limit,
                     std::string_view what);

}  // namespace porpoise

/// Evaluates to the value of a Result, or returns its error from the calling function.
/// Not within an aggregate's braces: on that return GCC leaks the members that it has built.
#define TRY(...)                                                 \
  __extension__({                                                \
    auto try_result = (__VA_ARGS__);                             \
    if (!try_result) [[unlikely]] {                              \
      return ::porpoise::Failure(std::move(try_result.error())); \
    }                                                            \
    ::porpoise::must(std::move(try_result));                     \
  })
