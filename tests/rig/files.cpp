#include "tests/rig/files.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "tests/rig/syscall.hpp"

namespace porpoise::test {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::vector<std::string> names_in(const fs::path& directory) {
  std::vector<std::string> names;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(directory, absent)) {
    names.push_back(entry.path().filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

fs::path this_executable() { return fs::read_symlink("/proc/self/exe"); }

std::string program(const std::string& name) {
  return (this_executable().parent_path() / "../../bin" / name).lexically_normal();
}

TempDir::TempDir() {
  // Not TMPDIR: peers that run as other users must be able to get here.
  std::string name = "/tmp/porpoise-test-XXXXXX";
  checked(::mkdtemp(name.data()) == nullptr ? -1 : 0, "mkdtemp");
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace porpoise::test
