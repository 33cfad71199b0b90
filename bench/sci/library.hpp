// The C API's one session in this process.
#pragma once

#include <porpoise/session.hpp>

namespace porpoise::bench::sci {

/// Lasts from SCIInitialize() to SCITerminate().
class Library {
 public:
  /// Gives the C API the session that `options` describe, which must name a node. That takes
  /// changing this process's environment.
  static Result<Library> initialize(const SessionOptions& options);

  Library(Library&& other) noexcept : owned_(std::exchange(other.owned_, false)) {}
  Library& operator=(Library&&) = delete;
  ~Library();

 private:
  Library() = default;

  bool owned_ = true;
};

}  // namespace porpoise::bench::sci
