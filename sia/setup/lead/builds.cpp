#include "sia/setup/lead/builds.hpp"

#include <sys/stat.h>

#include "control/files.hpp"
#include "sia/setup/protocol/wire.hpp"

namespace porpoise::sia {
namespace {

namespace fs = std::filesystem;

/// What is in it will run as root, so it must be this user's alone.
bool is_private(const fs::path& folder) {
  struct stat status {};
  return ::stat(folder.c_str(), &status) == 0 && status.st_uid == ::geteuid() &&
         (status.st_mode & 0022) == 0;
}

std::optional<Bundle> read_cached(const fs::path& file) {
  const auto bytes = control::read_file(file, std::size_t{1} << 30);
  const Json json = bytes ? parse_cbor(*bytes) : Json();
  if (!json.is_object() || !is_private(file.parent_path())) {
    return std::nullopt;
  }
  const Bundle bundle = json.value("bundle", Bundle());
  const bool is_whole = json.value("hash", std::size_t{0}) == std::hash<Bytes>()(bundle.archive);
  return is_whole ? std::optional(bundle) : std::nullopt;
}

void write_cached(const fs::path& file, const Bundle& bundle) {
  Bytes bytes;
  Json::to_cbor({{"bundle", bundle}, {"hash", std::hash<Bytes>()(bundle.archive)}}, bytes);
  if (!build_cache().empty() &&
      control::make_directory(file.parent_path(), control::Secrecy::secret) &&
      is_private(file.parent_path())) {
    std::ignore = control::replace_file(file, bytes);
  }
}

/// The same host in every run, since it signs, and the nodes may have enrolled its key.
Host* module_builder(const Crew& crew, const std::string& platform, const std::string& kernel) {
  const auto has_that_kernel = [&](const Host& host) {
    const Words& kernels = host.facts.kernels;
    return host.is_node && host.facts.platform == platform &&
           std::find(kernels.begin(), kernels.end(), kernel) != kernels.end();
  };
  return crew.build_host() != nullptr ? crew.build_host()
                                      : those_of(crew.targets(), has_that_kernel).front();
}

}  // namespace

fs::path build_cache() {
  const char* const cache = ::getenv("XDG_CACHE_HOME");
  const char* const home = ::getenv("HOME");
  if (cache != nullptr && *cache == '/') {
    return fs::path(cache) / "porpoise-setup";
  }
  return home != nullptr && *home == '/' ? fs::path(home) / ".cache/porpoise-setup" : "";
}

fs::path Builds::cache_file(const std::string& platform) const {
  const std::size_t variant =
      std::hash<std::string>()(platform + "\n" + join(crew_->options.cmake_options, "\n"));
  return build_cache() / fmt::format("{}-{:x}", crew_->payload.checksum, variant);
}

bool Builds::wants_modules(const Host& host) const {
  const Options& options = crew_->options;
  const Facts& facts = host.facts;
  const bool has_use = options.modules == "always" || options.with_virtual_ntb ||
                       !facts.cards.empty() || facts.installed.has_modules;
  return host.is_node && facts.is_system && options.modules != "never" && has_use;
}

Words Builds::kernels_lacking(const Host& host) const {
  Words kernels = wants_modules(host) ? host.facts.kernels : Words();
  for (const std::string& served : host.facts.served_kernels) {
    std::erase(kernels, served);
  }
  return kernels;
}

bool Builds::has_work_for(const Host& host) const {
  return !host.facts.is_current || !kernels_lacking(host).empty();
}

Result<Builds> Builds::plan(Crew& crew) {
  Builds builds(crew);
  for (Host* host : crew.targets()) {
    const std::string& platform = host->facts.platform;
    Host* const builder = crew.build_host() != nullptr ? crew.build_host() : host;
    if (builder->facts.platform != platform && builds.has_work_for(*host)) {
      return fail(Errc::invalid_argument,
                  "{}: it has {}, so it cannot build for {} with {}; leave out --build-host",
                  builder->name(), builder->facts.system, host->name(), host->facts.system);
    }
    if (!host->facts.is_current && !builds.user_spaces_.contains(platform)) {
      const std::optional<Bundle> cached = read_cached(builds.cache_file(platform));
      builds.user_spaces_[platform] = {cached ? nullptr : builder, cached.value_or(Bundle())};
    }
    for (const std::string& kernel : builds.kernels_lacking(*host)) {
      builds.modules_.emplace(std::pair(platform, kernel),
                              Modules{module_builder(crew, platform, kernel)});
    }
  }
  return builds;
}

Words Builds::steps() const {
  Words steps;
  for (const auto& [platform, job] : user_spaces_) {
    if (job.builder == nullptr) {
      steps.push_back(fmt::format("Take user space for {} from an earlier run's build.", platform));
      continue;
    }
    if (const Words& missing = job.builder->facts.missing_to_build; !missing.empty()) {
      steps.push_back(fmt::format("On {}, the build needs these packages: {}.", job.builder->name(),
                                  join(missing, " ")));
    }
    steps.push_back(fmt::format("Build user space for {} on {}.", platform, job.builder->name()));
  }
  for (const auto& [kind, job] : modules_) {
    steps.push_back(fmt::format("Build the modules for Linux {} on {}, with DKMS.", kind.second,
                                job.builder->name()));
  }
  return steps;
}

// The modules go first, since they are quick and more likely to fail.
Result<> Builds::build_on(Host& host) {
  for (auto& [kind, job] : modules_) {
    if (job.builder == &host) {
      job.bundle = TRY(host.ask(BuildModules{crew_->payload.sources, kind.second}));
    }
  }
  for (auto& [platform, job] : user_spaces_) {
    if (job.builder == &host) {
      job.bundle = TRY(host.ask(Build{crew_->payload.sources, crew_->options.cmake_options}));
      write_cached(cache_file(platform), job.bundle);
    }
  }
  return {};
}

Result<> Builds::make_and_stage() {
  const Hosts targets = crew_->targets();
  if (!user_spaces_.empty() || !modules_.empty()) {
    crew_->report.heading("Building and copying");
  }
  TRY(on_each(crew_->build_host() != nullptr ? Hosts{crew_->build_host()} : targets,
              [&](Host& host) { return build_on(host); }));
  return on_each(those_of(targets, [](const Host& host) { return !host.facts.is_current; }),
                 [&](Host& host) -> Result<> {
                   TRY(host.ask(Stage{user_spaces_.at(host.facts.platform).bundle}));
                   return {};
                 });
}

std::vector<ModuleBundle> Builds::modules_for(const Host& host) const {
  std::vector<ModuleBundle> bundles;
  for (const std::string& kernel : kernels_lacking(host)) {
    bundles.push_back(modules_.at({host.facts.platform, kernel}).bundle);
  }
  return bundles;
}

}  // namespace porpoise::sia
