// What /proc says about programs and their TCP connections, for those that no broker has seen.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <porpoise/error.hpp>
#include <vector>

#include "supersockets/endpoint.hpp"

namespace porpoise::cli {

constexpr const char* kPreloadFile = "libsupersockets.so";

struct KernelConnection {
  std::uint64_t inode = 0;
  sockets::Route route;
};

/// Each network namespace's connections, by inode. The kernel takes long to list them.
using KernelTables = std::map<std::filesystem::path, std::map<std::uint64_t, sockets::Route>>;

class SocketProgram {
 public:
  explicit SocketProgram(pid_t pid) : pid_(pid) {}

  /// Those that have the library loaded, as far as we may look.
  static std::vector<SocketProgram> all_preloaded();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] uid_t uid() const;
  /// With nothing in it that a terminal would obey.
  [[nodiscard]] std::string name() const;

  /// Fails if there is no such process, or we may not look at it.
  [[nodiscard]] Result<> check_visible() const;
  [[nodiscard]] bool is_preloaded() const;
  [[nodiscard]] bool has_seccomp_filter() const;
  [[nodiscard]] bool uses_cluster(const std::filesystem::path& runtime_dir) const;
  [[nodiscard]] std::vector<KernelConnection> connections(KernelTables& tables) const;

  /// What keeps the program as a whole on TCP, each with its cure.
  [[nodiscard]] std::vector<std::string> obstacles(const std::filesystem::path& runtime_dir) const;

 private:
  [[nodiscard]] std::filesystem::path path(std::string_view name) const;
  [[nodiscard]] std::string read(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> variable(std::string_view name) const;
  [[nodiscard]] std::string why_not_preloaded() const;

  pid_t pid_;
};

}  // namespace porpoise::cli
