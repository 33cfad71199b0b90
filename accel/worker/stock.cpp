#include "accel/worker/stock.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "control/files.hpp"
#include "sisci/local/codec.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::accel {
namespace {

constexpr std::chrono::milliseconds kRetryPause{500};
constexpr std::uint64_t kMostCodeKept = std::uint64_t{1} << 30;

}  // namespace

void Stock::follow(const std::vector<local::PackageRecord>& records) {
  auto before = std::exchange(packages_, {});
  for (const local::PackageRecord& record : records) {
    std::shared_ptr<Package>& known = before[record.checksum];
    packages_[record.checksum] =
        known && known->record == record ? known : std::make_shared<Package>(Package{record});
  }
  fetch_next();
}

Result<> Stock::check_known(const std::string& checksum) const {
  if (!packages_.contains(checksum)) {
    return fail(Errc::not_found, "the node does not know that package; see `porpoise status`");
  }
  return {};
}

Result<std::shared_ptr<const Manifest>> Stock::manifest(const std::string& checksum) const {
  TRY(check_known(checksum));
  const Package& package = *packages_.at(checksum);
  if (package.manifest) {
    return package.manifest;
  }
  return package.trouble ? Failure(*package.trouble)
                         : fail(Errc::not_found, "the node is still fetching the manifest");
}

bool Stock::has_code(const std::string& checksum) const {
  return packages_.contains(checksum) && packages_.at(checksum)->code;
}

Result<os::Memory> Stock::code(const std::string& checksum) {
  TRY(check_known(checksum));
  Package& package = *packages_.at(checksum);
  if (package.trouble && os::Clock::now() < package.retry_at) {
    return Failure(*package.trouble);
  }
  if (!package.code && !std::exchange(package.is_wanted, true)) {
    make_room_for(package);
    fetch_next();
  }
  return package.code;
}

void Stock::make_room_for(const Package& package) {
  std::uint64_t kept = package.record.size;
  for (const auto& [checksum, other] : packages_) {
    if (kept + other->code.size > kMostCodeKept) {
      other->code = {};
    }
    kept += other->code.size;
  }
}

// One piece at a time, and manifests first.
void Stock::fetch_next() {
  if (is_fetching_) {
    return;
  }
  std::shared_ptr<Package> next;
  for (const auto& [checksum, package] : packages_) {
    if (!package->manifest && os::Clock::now() < package->retry_at) {
      retry_ = loop_.after(kRetryPause, [this] { fetch_next(); });
    } else if (!package->manifest || (package->is_wanted && !next)) {
      next = package;
    }
  }
  if (next) {
    is_fetching_ = true;
    manager_.fetch({next->record.checksum, next->manifest != nullptr, next->fetched},
                   [this, next](const Result<local::PackagePiece>& piece) {
                     is_fetching_ = false;
                     take(*next, piece);
                     fetch_next();
                   });
  }
}

void Stock::take(Package& package, const Result<local::PackagePiece>& piece) {
  const Result<> taken = piece.and_then([&](const local::PackagePiece& own) {
    package.fetched += own.bytes.size();
    return package.manifest ? package.take_code(own.bytes) : package.take_manifest(own.bytes);
  });
  if (taken && !piece->bytes.empty()) {
    return;
  }
  package.start_over();
  if (!taken) {
    package.trouble = fail(taken.error().code(), "cannot fetch the package {} {}: {}",
                           package.record.name, package.record.version, taken.error().message())
                          .value();
    package.retry_at = os::Clock::now() + kRetryPause;
  }
  on_news_();
}

Result<> Stock::Package::take_manifest(const std::string& piece) {
  text += piece;
  if (!piece.empty()) {
    return {};
  }
  std::optional<Manifest> whole = local::unpack<Manifest>({text});
  if (!whole || whole->format != kManifestVersion) {
    return fail(Errc::version_mismatch,
                "its manifest is not of format {}; upgrade Porpoise on the node", kManifestVersion);
  }
  manifest = std::make_shared<const Manifest>(std::move(*whole));
  return {};
}

Result<> Stock::Package::take_code(const std::string& piece) {
  if (!file) {
    file.reset(::memfd_create("package", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  }
  if (!file) {
    return fail_errno(errno, "make a file in memory");
  }
  if (!piece.empty() && fetched <= record.size) {
    digest.add(piece);
    return control::write_all(file.get(), piece, "a file in memory");
  }
  if (fetched != record.size || digest.finish() != manifest->sha256) {
    return fail(Errc::protocol_error,
                "its code does not have the checksum {}, so the network manager's copy is damaged; "
                "install it again",
                manifest->sha256);
  }
  // Every user's runner gets it.
  if (::fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) != 0) {
    return fail_errno(errno, "seal a file in memory");
  }
  code = {.fd = os::share(std::move(file)), .size = record.size};
  return {};
}

void Stock::Package::start_over() {
  is_wanted = false;
  trouble.reset();
  fetched = 0;
  text = {};
  file.reset();
  digest = {};
}

}  // namespace porpoise::accel
