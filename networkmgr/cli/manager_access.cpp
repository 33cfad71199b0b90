#include "networkmgr/cli/manager_access.hpp"

#include <dlfcn.h>

#include "control/files.hpp"
#include "control/installation.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::cli {

Result<const AdminKit*> admin_kit() {
  // Its own log would repeat our errors, in its own words.
  ::setenv("GRPC_VERBOSITY", "NONE", 0);
  const std::filesystem::path file = control::lib_dir() / "porpoise/admin.so";
  void* const library = ::dlopen(file.c_str(), RTLD_LAZY | RTLD_NODELETE);
  void* const entry = library != nullptr ? ::dlsym(library, "porpoise_admin_kit") : nullptr;
  if (entry == nullptr) {
    return fail(Errc::system, "{}; install Porpoise again", ::dlerror());
  }
  if (const AdminKit* kit =
          reinterpret_cast<decltype(&porpoise_admin_kit)>(entry)(this_release())) {
    return kit;
  }
  return fail(Errc::version_mismatch, "{} is not of release {}; install Porpoise again",
              file.native(), this_release());
}

Result<std::unique_ptr<AdminClient>> find_manager() {
  const std::filesystem::path peers_dir = local::find_runtime_dir() / local::kPeersDir;
  if (control::exists(peers_dir / control::kManagerSocket) ||
      control::exists(peers_dir / local::kLocalManagerDir)) {
    return TRY(admin_kit())->connect_locally(peers_dir);
  }
  const std::filesystem::path dir = control::config_dir();
  if (::access((dir / "admin.key").c_str(), R_OK) == 0) {
    return TRY(admin_kit())->connect(dir);
  }
  return fail(
      Errc::not_found,
      "this needs the network manager, but none of this user's runs in {}, and there is no "
      "admin.key to read in {}; run `porpoise local up` (after `local down`, if that cluster has "
      "no manager), or be root on the manager's host, or set {}",
      peers_dir.parent_path().native(), dir.native(), control::kConfigDirVariable);
}

Result<Json> ask_manager(std::string_view method, const Json& request) {
  return TRY(find_manager())->call(method, request, kAdminPatience);
}

Result<Json> fresh_status(AdminClient& manager, Detail detail) {
  const bool is_full = detail == Detail::full;
  // Someone is watching, and a manager that takes longer than this is worth reporting.
  return manager.call("GetStatus",
                      {{"fresh", true}, {"count_traffic", is_full}, {"with_neighbours", is_full}},
                      std::chrono::seconds(5));
}

}  // namespace porpoise::cli
