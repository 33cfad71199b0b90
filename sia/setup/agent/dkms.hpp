// The kernel modules: built on one host for each kernel, and installed on all through DKMS.
#pragma once

#include "sia/setup/agent/workshop.hpp"

namespace porpoise::sia {

class Dkms {
 public:
  /// `sources` is their checksum. It is part of DKMS's version, so that no two builds share one.
  explicit Dkms(const std::string& sources);

  /// Leaves this host's own modules alone.
  [[nodiscard]] Result<ModuleBundle> build(const BuildModules& request) const;

  [[nodiscard]] bool serves(const std::string& kernel) const;

  /// On disk, in place of any other version's.
  Result<> install(const ModuleBundle& bundle, Undo& undo) const;
  void remove_other_versions() const;

  /// Unloads what it can, too.
  static void remove_all();

 private:
  std::string version_;
};

std::string running_kernel();
bool has_headers(const std::string& kernel);

/// The one that runs, and the newest that is installed, if that is newer.
Words kernels_to_serve();

/// Whether the driver on disk differs from the one that is loaded, if any is.
bool driver_is_stale();

/// Loads the driver on disk, in place of a stale one if nothing holds that. A kernel that rejects
/// it leaves the admin `certificate` to enrol.
Result<> load_new_driver(bool with_virtual_ntb, const Bytes& certificate);

/// Where that certificate goes.
constexpr const char* kSignerFile = "/var/lib/dkms/porpoise-signer.der";

}  // namespace porpoise::sia
