// The cluster's certificate authority.
#pragma once

#include "control/identity.hpp"

namespace porpoise::networkmgr {

struct Issued {
  std::string key_id;
  std::string key;
  std::string certificate;
};

/// Its files are ca.pem and ca.key.
class Authority {
 public:
  /// Makes one if `dir` has neither file.
  static Result<Authority> open(const std::filesystem::path& dir);

  [[nodiscard]] const std::string& certificate() const { return own_.certificate; }

  /// A new key, and its certificate.
  [[nodiscard]] Result<Issued> issue(const std::string& role) const;

  /// The same names and key for another term, so that no key has to travel.
  [[nodiscard]] Result<std::string> renew(const std::string& certificate) const;

 private:
  explicit Authority(control::Credentials own) : own_(std::move(own)) {}

  control::Credentials own_;
};

}  // namespace porpoise::networkmgr
