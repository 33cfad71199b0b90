// The release is compiled into one file, so that a new one rebuilds nothing else.
#pragma once

namespace porpoise {

/// Such as "1.2.0".
const char* this_release() noexcept;

}  // namespace porpoise
