// What the porpoise command needs gRPC, OpenSSL and TOML for. Loading those takes several times as
// long as the rest of its start, so they are in a library that only admins' commands load.
#pragma once

#include <chrono>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <porpoise/error.hpp>

namespace porpoise::networkmgr {

using Json = nlohmann::ordered_json;

/// Requests and replies are the messages of proto/network.proto, as JSON.
class AdminClient {
 public:
  AdminClient() = default;
  AdminClient(const AdminClient&) = delete;
  AdminClient& operator=(const AdminClient&) = delete;
  virtual ~AdminClient() = default;

  /// `no_node_manager` if the network manager cannot be reached.
  virtual Result<Json> call(std::string_view method, const Json& request,
                            std::chrono::milliseconds patience) = 0;

  /// Sends a package's manifest, and the code that it names. Returns a Change.
  virtual Result<Json> install(const std::filesystem::path& manifest_file) = 0;
};

struct NewCluster {
  std::string name = "porpoise";
  std::string manager{};  ///< Empty for a cluster on this host.
  std::string fabric = "ntb";
  unsigned fabrics = 1;
  bool eth_fallback = false;  ///< One more fabric, on eth.
  std::string encapsulation = "raw";
  std::vector<std::string> interfaces{};  ///< Of the first eth fabrics.
  std::string topology = "mesh";
  std::optional<std::uint64_t> user_quota{};
  std::vector<std::string> hosts{};
};

/// Those that change something return a Change.
class AdminKit {
 public:
  using Path = std::filesystem::path;

  AdminKit() = default;
  AdminKit(const AdminKit&) = delete;
  AdminKit& operator=(const AdminKit&) = delete;
  virtual ~AdminKit() = default;

  [[nodiscard]] virtual Result<std::unique_ptr<AdminClient>> connect_locally(
      const Path& peers_dir) const = 0;
  /// With the admin's certificate in `dir`, to the address in its cluster.toml.
  [[nodiscard]] virtual Result<std::unique_ptr<AdminClient>> connect(const Path& dir) const = 0;

  [[nodiscard]] virtual Result<Json> create(const Path& dir, const NewCluster& cluster) const = 0;
  /// Returns how many `nodes` and `fabrics` it has.
  [[nodiscard]] virtual Result<Json> check(const std::string& text, const Path& file) const = 0;
  [[nodiscard]] virtual Result<Json> back_up(const Path& dir, const Path& file) const = 0;
  [[nodiscard]] virtual Result<Json> restore(const Path& file, const Path& dir,
                                             bool force) const = 0;

  /// Whether a node could start from `dir`, and be let in.
  [[nodiscard]] virtual Result<> check_node_files(const Path& dir) const = 0;
};

}  // namespace porpoise::networkmgr

/// Null unless `release` is the library's own.
extern "C" __attribute__((visibility("default"))) const porpoise::networkmgr::AdminKit*
porpoise_admin_kit(const char* release);
