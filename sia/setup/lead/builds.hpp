// What is built where: user space once for each platform, and modules once for each kernel.
#pragma once

#include "sia/setup/lead/crew.hpp"

namespace porpoise::sia {

class Builds {
 public:
  /// For those of the crew's targets that lack something.
  static Result<Builds> plan(Crew& crew);

  /// For the admin.
  [[nodiscard]] Words steps() const;

  /// Runs them, and stages user space on each host that needs it. Nothing that runs is touched.
  Result<> make_and_stage();

  [[nodiscard]] bool has_work_for(const Host& host) const;
  [[nodiscard]] bool wants_modules(const Host& host) const;
  [[nodiscard]] std::vector<ModuleBundle> modules_for(const Host& host) const;

 private:
  struct UserSpace {
    Host* builder = nullptr;  ///< Null if an earlier run has left it in the cache.
    Bundle bundle{};
  };
  struct Modules {
    Host* builder = nullptr;
    ModuleBundle bundle{};
  };

  explicit Builds(Crew& crew) : crew_(&crew) {}

  [[nodiscard]] Words kernels_lacking(const Host& host) const;
  [[nodiscard]] std::filesystem::path cache_file(const std::string& platform) const;
  Result<> build_on(Host& host);

  Crew* crew_;
  std::map<std::string, UserSpace> user_spaces_;                    ///< By platform.
  std::map<std::pair<std::string, std::string>, Modules> modules_;  ///< By platform and kernel.
};

/// Where builds are kept on the admin's machine, so that a second run need not repeat them.
std::filesystem::path build_cache();

}  // namespace porpoise::sia
