// The files that managers and admins keep.
#pragma once

#include <filesystem>
#include <porpoise/error.hpp>

#include "sisci/os/fd.hpp"

namespace porpoise::control {

constexpr const char* kConfigDirVariable = "PORPOISE_CONFIG_DIR";

/// The network manager's socket, among the node managers' own.
constexpr const char* kManagerSocket = "networkmgr.grpc";

constexpr const char* kSystemConfigDir = "/etc/porpoise";

/// PORPOISE_CONFIG_DIR, or else the system's.
std::filesystem::path config_dir();

/// `not_found` if there is no such file, and `limit_reached` if it is longer than `limit`.
Result<std::string> read_file(const std::filesystem::path& file, std::size_t limit);

enum class Secrecy : std::uint8_t { open, secret };
enum class Durability : std::uint8_t { crash, power_loss };

/// Whenever this process dies, the file is whole: the old one or the new. A link is followed, and
/// a file that is not secret keeps its mode.
Result<> replace_file(const std::filesystem::path& file, std::string_view contents,
                      Secrecy secrecy = Secrecy::open,
                      Durability survives = Durability::power_loss);

/// A file, or the names in a directory.
Result<> flush_to_disk(const std::filesystem::path& path);

Result<> write_all(int fd, std::string_view contents, const std::filesystem::path& name);

Result<> make_directory(const std::filesystem::path& dir, Secrecy secrecy = Secrecy::open);

bool exists(const std::filesystem::path& file);

}  // namespace porpoise::control
