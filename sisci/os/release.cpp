#include "sisci/os/release.hpp"

namespace porpoise {

const char* this_release() noexcept { return PORPOISE_VERSION; }

}  // namespace porpoise
