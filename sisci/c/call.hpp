// What every function of the C API does around its work: check the flags, and report the outcome.
#pragma once

#include <sisci_api.h>

#include <initializer_list>

#include "sisci/os/failure.hpp"
#include "sisci/os/thread.hpp"

namespace porpoise::c {

/// SISCI's codes travel in an Error as their low 16 bits, which lie above every Errc.
constexpr Errc as_errc(sci_error_t code) { return static_cast<Errc>(code & ~SISCI_ERR_MASK); }
sci_error_t code_of(const Error& error) noexcept;

template <class... Args>
Failure refuse(sci_error_t code, fmt::format_string<const Args&...> text, const Args&... args) {
  return fail(as_errc(code), text, args...);
}

struct Recoding {
  Errc from;
  sci_error_t to;
};

[[gnu::cold]] Failure recode(const Error& error, std::initializer_list<Recoding> recodings);

/// For calls in which an Errc means something other than usual.
template <class T>
Result<T> recoded(Result<T> result, std::initializer_list<Recoding> recodings) {
  if (!result) [[unlikely]] {
    return recode(result.error(), recodings);
  }
  return result;
}

/// Succeeds unless one of the caller's pointers is null.
template <class... T>
[[gnu::always_inline]] inline Result<> require_pointers(const T*... pointers) {
  if ((... || (pointers == nullptr))) [[unlikely]] {
    return fail_fixed(Errc::invalid_argument, "a pointer that the call needs is NULL");
  }
  return {};
}

template <class T, class Value>
void store_if_wanted(T* place, Value value) {
  if (place != nullptr) {
    *place = value;
  }
}

constexpr bool has(unsigned flags, unsigned flag) { return (flags & flag) != 0; }

inline Timeout timeout_of(unsigned milliseconds) {
  return milliseconds == SCI_INFINITE_TIMEOUT ? kForever : std::chrono::milliseconds(milliseconds);
}

[[gnu::cold]] void report(const Error& failure, sci_error_t* error, const char* function) noexcept;
[[gnu::cold]] void report_flags(unsigned unknown, sci_error_t* error,
                                const char* function) noexcept;
[[gnu::cold]] void report_exception(sci_error_t* error, const char* function) noexcept;

/// One call of the API.
class Call {
 public:
  Call(unsigned flags, unsigned known_flags, sci_error_t* error,
       const char* function = __builtin_FUNCTION()) noexcept
      : unknown_flags_(flags & ~known_flags), error_(error), function_(function) {}

  /// For data paths and waits, out of which pthread_cancel() may unwind.
  template <class Work>
  [[gnu::always_inline]] void run(Work work) const {
    if (unknown_flags_ != 0) [[unlikely]] {
      report_flags(unknown_flags_, error_, function_);
      return;
    }
    try {
      if (const Result<> outcome = work(); outcome) [[likely]] {
        store_if_wanted(error_, SCI_ERR_OK);
      } else {
        report(outcome.error(), error_, function_);
      }
    } catch (const std::exception&) {
      report_exception(error_, function_);
    }
  }

  /// For calls that make and release things, which must not be left half done.
  template <class Work>
  void run_whole(Work work) const {
    const Whole whole;
    run(work);
  }

  /// True in a signal handler that has interrupted run_whole().
  static bool is_interrupted() noexcept;

 private:
  struct Whole : os::NoCancellation {
    Whole() noexcept;
    Whole(const Whole&) = delete;
    Whole& operator=(const Whole&) = delete;
    ~Whole();
  };

  unsigned unknown_flags_;
  sci_error_t* error_;
  const char* function_;
};

}  // namespace porpoise::c
