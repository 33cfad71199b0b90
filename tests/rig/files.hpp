// Files and directories that tests make and read.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace porpoise::test {

/// Empty if the file cannot be read.
std::string read_file(const std::filesystem::path& path);

/// The entries of `directory`, sorted. None if it does not exist.
std::vector<std::string> names_in(const std::filesystem::path& directory);

std::filesystem::path this_executable();

/// A program of the build tree that this test was built in, such as "porpoise".
std::string program(const std::string& name);

/// A private directory with a short path, removed with all that it holds.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace porpoise::test
