#include "control/installation.hpp"

namespace porpoise::control {

std::filesystem::path own_dir() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
}

std::filesystem::path lib_dir() { return (own_dir() / PORPOISE_BIN_TO_LIB).lexically_normal(); }

}  // namespace porpoise::control
