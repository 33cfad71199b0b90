#include "accel/client/catalog.hpp"

#include "sisci/os/failure.hpp"

namespace porpoise::accel::detail {
namespace {

constexpr std::chrono::seconds kRedialPause{1};

/// Those of the versions of `package`, or if it is empty of all packages.
std::string installed_text(const local::PoolPlan& plan, std::string_view package) {
  constexpr std::size_t kLongest = 300;
  std::string text;
  std::string_view last;
  for (const local::PackageRecord& record : plan.packages) {
    const std::string_view word = package.empty() ? record.name : record.version;
    if ((package.empty() || package == record.name) && std::exchange(last, word) != word) {
      text += fmt::format("{}{}", text.empty() ? "" : ", ", word);
    }
  }
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

Failure unknown_accelerator(const local::PoolPlan& plan, const std::string& accelerator) {
  if (plan.packages.empty()) {
    return fail(Errc::not_found,
                "there is no accelerator '{}', since no package is installed; an admin can run "
                "`porpoise accel install`",
                accelerator);
  }
  return fail(Errc::not_found,
              "there is no accelerator '{}'; name it PACKAGE.KERNEL, where the packages are {}",
              accelerator, installed_text(plan, ""));
}

}  // namespace

Result<Catalog> Catalog::open(SessionOptions& where) {
  if (where.runtime_dir.empty()) {
    where.runtime_dir = local::find_runtime_dir();
  }
  where.node = TRY(local::choose_node(where.runtime_dir, where.node));
  std::error_code ignored;
  Catalog catalog(std::filesystem::absolute(where.runtime_dir, ignored), *where.node);
  TRY(catalog.refresh());
  return catalog;
}

Result<> Catalog::refresh() {
  if (!manager_) {
    manager_.emplace(TRY(local::BlockingClient::connect(runtime_dir_, node_)));
  }
  plan_ = TRY(manager_->ask(local::GetPool{}));
  return {};
}

const local::PoolPlan& Catalog::plan() {
  const bool may_have_changed =
      manager_ ? os::wait_readable(manager_->descriptor(), {}) : os::Clock::now() >= redial_at_;
  if (may_have_changed && !refresh()) {
    // The second try finds a manager that has restarted.
    manager_.reset();
    if (!refresh()) {
      manager_.reset();
      redial_at_ = os::Clock::now() + kRedialPause;
    }
  }
  return plan_;
}

Result<Catalog::Entry> Catalog::look_up(const std::string& accelerator,
                                        const std::string& version) {
  const std::size_t dot = accelerator.rfind('.');
  const std::string_view package = std::string_view(accelerator).substr(0, dot);
  const local::PackageRecord* best = nullptr;
  bool is_installed = false;
  for (const local::PackageRecord& record : plan().packages) {
    if (record.name == package && dot + 1 < accelerator.size()) {
      is_installed = true;
      const bool is_better = version.empty()
                                 ? best == nullptr || is_older(best->version, record.version)
                                 : record.version == version;
      best = is_better ? &record : best;
    }
  }
  if (!is_installed || accelerator.size() > kLongestSignature) {
    return unknown_accelerator(plan_, accelerator.substr(0, kLongestSignature));
  }
  if (best == nullptr) {
    return fail(Errc::not_found, "the package {} has no version '{}'; it has {}", package, version,
                installed_text(plan_, package));
  }
  return Entry{{best->checksum, accelerator.substr(dot + 1)}, best->version};
}

}  // namespace porpoise::accel::detail
