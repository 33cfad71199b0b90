// Assertions on Results and on how programs end.
#pragma once

#include <gtest/gtest.h>

#include <iosfwd>
#include <porpoise/events.hpp>
#include <string>
#include <vector>

#include "tests/rig/process.hpp"

/// The call succeeds.
#define EXPECT_OK(...) EXPECT_TRUE(::porpoise::test::succeeds(__VA_ARGS__))

/// EXPECT_FAILS(call, code, words...): the call fails with `code`, and its message has each word.
#define EXPECT_FAILS(call, code, ...) \
  EXPECT_TRUE(::porpoise::test::fails(call, code, {__VA_ARGS__}))

namespace porpoise {

// How GoogleTest shows the API's values.
std::ostream& operator<<(std::ostream& stream, Errc code);
std::ostream& operator<<(std::ostream& stream, const Error& error);
std::ostream& operator<<(std::ostream& stream, NodeId node);
std::ostream& operator<<(std::ostream& stream, EventKind kind);
std::ostream& operator<<(std::ostream& stream, const Event& event);

}  // namespace porpoise

namespace porpoise::test {

using Words = std::vector<std::string>;

/// Whether `text` has each of `words`, in either case.
testing::AssertionResult mentions(const std::string& text, const Words& words);

/// Whether a program ended with `status` and wrote `words`: on stdout for success, else on stderr.
testing::AssertionResult exits(const Outcome& outcome, int status, const Words& words = {});

namespace internal {

testing::AssertionResult no_error(const Error* error);
testing::AssertionResult is_error(const Error* error, Errc code, const Words& words);
[[noreturn]] void give_up(const Error& error, const char* file, int line);

}  // namespace internal

template <class T>
testing::AssertionResult succeeds(const Result<T>& result) {
  return internal::no_error(result ? nullptr : &result.error());
}

template <class T>
testing::AssertionResult fails(const Result<T>& result, Errc code, const Words& words = {}) {
  return internal::is_error(result ? nullptr : &result.error(), code, words);
}

/// The value of `result`. A failure ends the test, and names the caller's line.
template <class T>
T ok(Result<T>&& result, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!result) {
    internal::give_up(result.error(), file, line);
  }
  return must(std::move(result));
}

/// `result` less its value, for when that is a handle that cannot leave a peer.
template <class T>
Result<> verdict(const Result<T>& result) {
  return result ? Result<>() : tl::unexpected(result.error());
}

}  // namespace porpoise::test
