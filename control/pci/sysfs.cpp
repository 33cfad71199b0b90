#include "control/pci/sysfs.hpp"

#include <algorithm>
#include <fstream>

#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::pci {

std::string read_line(const std::filesystem::path& file) {
  std::string line;
  std::ifstream in(file);
  std::getline(in >> std::ws, line);
  return printable(trimmed(line));
}

std::optional<std::uint64_t> read_number(const std::filesystem::path& file) {
  return number_in<std::uint64_t>(read_line(file));
}

std::optional<std::uint64_t> read_keyed_number(const std::filesystem::path& file,
                                               std::string_view key) {
  const std::string prefix = std::string(key) + ' ';
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with(prefix)) {
      return number_in<std::uint64_t>(std::string_view(line).substr(prefix.size()));
    }
  }
  return std::nullopt;
}

std::string driver_of(const std::filesystem::path& device) {
  std::error_code unbound;
  return std::filesystem::read_symlink(device / "driver", unbound).filename();
}

Result<std::vector<std::string>> list_folder(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return fail_errno(error.value(), "list {}", folder.native());
  }
  return names;
}

std::filesystem::path ntb_device_folder(const std::filesystem::path& sysfs,
                                        const std::string& address) {
  return sysfs / "bus/ntb/devices" / address;
}

}  // namespace porpoise::pci
