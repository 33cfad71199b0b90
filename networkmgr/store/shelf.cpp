#include "networkmgr/store/shelf.hpp"

#include <fcntl.h>

#include <cstdio>

#include "control/files.hpp"
#include "networkmgr/config/manifest.hpp"
#include "sisci/local/codec.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::networkmgr {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCodeFile = "code";
constexpr const char* kSumsFile = "SHA256SUMS";
constexpr std::string_view kScrapPrefix = ".scrap-";
constexpr std::size_t kDigestLength = 64;

/// As `sha256sum --check` reads it.
std::string sums_text(const std::string& code_digest, const std::string& manifest_digest) {
  return fmt::format("{}  {}\n{}  {}\n", code_digest, kCodeFile, manifest_digest,
                     accel::kManifestFile);
}

std::string folder_name_of(const proto::Package& package) {
  return package.name() + "@" + package.version();
}

/// If we die, our successor removes it.
Result<fs::path> make_scrap_folder(const fs::path& packages_dir) {
  TRY(control::make_directory(packages_dir));
  std::string name = packages_dir / fmt::format("{}XXXXXX", kScrapPrefix);
  if (::mkdtemp(name.data()) == nullptr) {
    return fail_errno(errno, "create a folder in {}", packages_dir.native());
  }
  return name;
}

}  // namespace

Result<std::unique_ptr<Delivery>> Delivery::begin(const fs::path& manager_dir,
                                                  const std::string& manifest_text) {
  accel::Manifest manifest = TRY(parse_manifest(manifest_text, accel::kManifestFile));
  auto delivery = std::make_unique<Delivery>(TRY(make_scrap_folder(manager_dir / kPackagesDir)),
                                             std::move(manifest));
  TRY(control::replace_file(delivery->folder_ / accel::kManifestFile, manifest_text));
  delivery->manifest_digest_ = control::sha256_hex(manifest_text);
  const fs::path code = delivery->folder_ / kCodeFile;
  delivery->code_.reset(::open(code.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (!delivery->code_) {
    return fail_errno(errno, "create {}", code.native());
  }
  return delivery;
}

Delivery::~Delivery() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

Result<> Delivery::add_code(std::string_view bytes) {
  code_size_ += bytes.size();
  if (code_size_ > accel::kLargestCode) {
    return fail(Errc::limit_reached, "a package's code may have at most {}",
                size_text(accel::kLargestCode));
  }
  code_digest_.add(bytes);
  return control::write_all(code_.get(), bytes, folder_ / kCodeFile);
}

Result<> Delivery::finish() {
  const std::string digest = code_digest_.finish();
  if (code_size_ == 0) {
    return fail(Errc::invalid_argument, "{} is empty", manifest_.file);
  }
  if (!manifest_.sha256.empty() && manifest_.sha256 != digest) {
    return fail(Errc::invalid_argument,
                "{} has the checksum {}, but the manifest says {}; get a whole copy, or mend "
                "sha256 if the file was changed on purpose",
                manifest_.file, digest, manifest_.sha256);
  }
  if (::fsync(code_.get()) != 0) {
    return fail_errno(errno, "write {} to its disk", folder_.native());
  }
  return control::replace_file(folder_ / kSumsFile, sums_text(digest, manifest_digest_));
}

Shelf::Shelf(const fs::path& manager_dir) : dir_(manager_dir / kPackagesDir) {
  std::error_code ignored;
  for (fs::directory_iterator entry(dir_, ignored), end; entry != end; entry.increment(ignored)) {
    const std::string folder = entry->path().filename();
    if (folder.starts_with(kScrapPrefix)) {
      fs::remove_all(entry->path(), ignored);
    } else if (Result<Package> package = read(entry->path()); !package) {
      problems_[folder] = package.error().message();
    } else if (folder_name_of(package->summary) != folder) {
      problems_[folder] = "its manifest is that of " + folder_name_of(package->summary);
    } else if (packages_.size() == local::kMostPackages) {
      problems_[folder] = fmt::format("there may be at most {} packages", local::kMostPackages);
    } else {
      packages_[folder] = std::move(*package);
    }
  }
}

// The code is checked by each worker that fetches it.
Result<Shelf::Package> Shelf::read(const fs::path& folder) {
  const std::string text =
      TRY(control::read_file(folder / accel::kManifestFile, accel::kLargestManifest));
  const std::string sums = TRY(control::read_file(folder / kSumsFile, 1024));
  const std::string code_digest = sums.substr(0, kDigestLength);
  if (sums != sums_text(code_digest, control::sha256_hex(text))) {
    return fail(Errc::invalid_argument, "its manifest does not have the checksum in {}", kSumsFile);
  }
  accel::Manifest manifest = TRY(parse_manifest(text, accel::kManifestFile));
  manifest.sha256 = code_digest;
  Package package;
  std::error_code error;
  package.summary.set_size(fs::file_size(folder / kCodeFile, error));
  if (error) {
    return fail_errno(error.value(), "read {}", (folder / kCodeFile).native());
  }
  package.summary.set_name(manifest.name);
  package.summary.set_version(manifest.version);
  package.summary.set_checksum(control::sha256_hex(sums));
  package.summary.set_description(manifest.description);
  for (const accel::Kernel& kernel : manifest.kernels) {
    package.summary.add_kernels(printable(signature_of(kernel), accel::kLongestSignature));
  }
  package.packed_manifest = local::pack(std::move(manifest)).bytes;
  return package;
}

void Shelf::list(Detail detail,
                 google::protobuf::RepeatedPtrField<proto::Package>& packages) const {
  for (const auto& [folder, package] : packages_) {
    proto::Package& entry = *packages.Add() = package.summary;
    if (detail == Detail::brief) {
      entry.clear_description();
      entry.clear_kernels();
    }
  }
}

Result<proto::Change> Shelf::install(const Delivery& delivery) {
  Package package = TRY(read(delivery.folder()));
  const proto::Package& summary = package.summary;
  const std::string folder = folder_name_of(summary);
  const auto present = packages_.find(folder);
  if (present != packages_.end() && present->second.summary.checksum() != summary.checksum()) {
    return fail(Errc::id_in_use,
                "{0} {1} is installed already, with other contents; raise the version, or first "
                "run `porpoise accel remove {0} --version {1}`",
                summary.name(), summary.version());
  }
  if (present == packages_.end() && packages_.size() >= local::kMostPackages) {
    return fail(Errc::limit_reached, "there may be at most {} packages; remove one first",
                local::kMostPackages);
  }
  // What was there goes with the delivery.
  const fs::path place = dir_ / folder;
  if (::renameat2(AT_FDCWD, delivery.folder().c_str(), AT_FDCWD, place.c_str(),
                  control::exists(place) ? RENAME_EXCHANGE : 0) != 0) {
    return fail_errno(errno, "create {}", place.native());
  }
  proto::Change change;
  change.add_changes(fmt::format("the package {} {} was installed{}, with the checksum {}",
                                 summary.name(), summary.version(),
                                 present != packages_.end() ? " again" : "", summary.checksum()));
  problems_.erase(folder);
  packages_[folder] = std::move(package);
  std::ignore = control::flush_to_disk(dir_);  // It is in force either way.
  return change;
}

Result<> Shelf::discard(const std::string& folder) {
  const fs::path scrap = TRY(make_scrap_folder(dir_));
  std::error_code error;
  std::error_code ignored;
  fs::rename(dir_ / folder, scrap / "removed", error);
  fs::remove_all(scrap, ignored);
  if (error && error != std::errc::no_such_file_or_directory) {
    return fail_errno(error.value(), "remove {}", (dir_ / folder).native());
  }
  packages_.erase(folder);
  problems_.erase(folder);
  return {};
}

Result<proto::Change> Shelf::remove(const proto::PackageRequest& request) {
  const std::string prefix = request.name() + "@";
  std::vector<std::string> folders;
  const auto collect = [&](const auto& by_folder) {
    for (const auto& [folder, ignored] : by_folder) {
      if (request.version().empty() ? folder.starts_with(prefix)
                                    : folder == prefix + request.version()) {
        folders.push_back(folder);
      }
    }
  };
  collect(packages_);
  collect(problems_);
  if (folders.empty()) {
    return fail(Errc::not_found, "no package '{}'{}{} is installed; see `porpoise accel list`",
                printable(request.name(), 100), request.version().empty() ? "" : " of version ",
                printable(request.version(), 40));
  }
  proto::Change change;
  for (const std::string& folder : folders) {
    const Result<> discarded = discard(folder);
    TRY(change.changes().empty() ? discarded : Result<>());  // Or the nodes must hear of the rest.
    change.add_changes(printable(
        discarded ? fmt::format("the package {} was removed", replace_all(folder, "@", " "))
                  : discarded.error().message()));
  }
  return change;
}

Result<std::string> Shelf::bytes_for(const proto::Fetch& fetch) const {
  const auto found = std::ranges::find_if(packages_, [&](const auto& each) {
    return each.second.summary.checksum() == fetch.checksum();
  });
  if (found == packages_.end()) {
    return fail(Errc::not_found, "the package has been removed");
  }
  if (const std::string& manifest = found->second.packed_manifest; !fetch.code()) {
    return manifest.substr(std::min(fetch.offset(), manifest.size()), local::kPackagePieceBytes);
  }
  const fs::path file = dir_ / found->first / kCodeFile;
  const os::Fd code(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes(local::kPackagePieceBytes, 0);
  const ssize_t size =
      code ? ::pread(code.get(), bytes.data(), bytes.size(), static_cast<off_t>(fetch.offset()))
           : -1;
  if (size < 0) {
    return fail_errno(errno, "read {} on the network manager's host", file.native());
  }
  bytes.resize(static_cast<std::size_t>(size));
  return bytes;
}

proto::Piece Shelf::piece(const proto::Fetch& fetch) const {
  proto::Piece piece;
  piece.set_number(fetch.number());
  if (Result<std::string> bytes = bytes_for(fetch)) {
    piece.set_bytes(std::move(*bytes));
  } else {
    piece.set_error(printable(bytes.error().message()));
  }
  return piece;
}

}  // namespace porpoise::networkmgr
