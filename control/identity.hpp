// Who a party to mutual TLS is. A certificate has two names: a role, and the id of its key.
#pragma once

#include <algorithm>
#include <filesystem>
#include <porpoise/error.hpp>
#include <porpoise/types.hpp>
#include <vector>

namespace porpoise::control {

constexpr const char* kAdminRole = "admin";
constexpr const char* kManagerRole = "manager";
constexpr const char* kAuthorityFile = "ca.pem";
constexpr std::size_t kLargestPem = std::size_t{64} << 10;

/// Such as "node-4".
std::string role_of(NodeId node);

/// The other end of a call.
struct Caller {
  bool is_local = false;  ///< It came by the Unix socket, so it is the cluster's user.
  std::string address{};
  std::vector<std::string> names{};

  [[nodiscard]] bool may_be(const std::string& name) const {
    return is_local || std::find(names.begin(), names.end(), name) != names.end();
  }
};

/// Succeeds if `caller` may speak for `node`, whose key has the id `key` if that is not empty.
Result<> check_speaker(const Caller& caller, NodeId node, const std::string& key);

/// The files ca.pem, ROLE.pem and ROLE.key of a directory.
struct Identity {
  std::filesystem::path dir;
  std::string role;

  [[nodiscard]] std::filesystem::path authority() const { return dir / kAuthorityFile; }
  [[nodiscard]] std::filesystem::path certificate() const { return dir / (role + ".pem"); }
  [[nodiscard]] std::filesystem::path key() const { return dir / (role + ".key"); }
};

/// Their contents.
struct Credentials {
  std::string authority;
  std::string certificate;
  std::string key;
};

/// Fails unless all three are what they should be, and the key fits the certificate.
Result<Credentials> load(const Identity& identity);

/// The same, and the certificate must be in date, for that role, and from that authority.
Result<> check(const Identity& identity);

/// Replaces the certificate, if the new one passes check().
Result<> renew(const Identity& identity, const std::string& certificate);

/// In seconds since 1970.
Result<std::int64_t> expiry_of(const std::string& certificate);

}  // namespace porpoise::control
