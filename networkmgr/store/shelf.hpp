// The installed accelerator packages. Each is a folder NAME@VERSION with package.toml, code and
// SHA256SUMS, which comes and goes by one rename.
#pragma once

#include <filesystem>
#include <map>

#include "accel/format/manifest.hpp"
#include "control/sha256.hpp"
#include "proto/network.pb.h"
#include "sisci/os/fd.hpp"

namespace porpoise::networkmgr {

constexpr const char* kPackagesDir = "packages";

/// A package on its way in. It leaves nothing behind, and needs no lock.
class Delivery {
 public:
  static Result<std::unique_ptr<Delivery>> begin(const std::filesystem::path& manager_dir,
                                                 const std::string& manifest_text);
  Delivery(std::filesystem::path folder, accel::Manifest manifest)
      : folder_(std::move(folder)), manifest_(std::move(manifest)) {}
  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;
  ~Delivery();

  Result<> add_code(std::string_view bytes);
  /// Checks the code, and has it all on the disk.
  Result<> finish();

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  std::filesystem::path folder_;
  accel::Manifest manifest_;
  std::string manifest_digest_;
  os::Fd code_;
  std::uint64_t code_size_ = 0;
  control::Sha256 code_digest_;
};

class Shelf {
 public:
  /// Reads what is there. A damaged package is passed over, and is among the problems().
  explicit Shelf(const std::filesystem::path& manager_dir);

  enum class Detail : std::uint8_t { brief, full };
  void list(Detail detail, google::protobuf::RepeatedPtrField<proto::Package>& packages) const;
  /// By folder.
  [[nodiscard]] const std::map<std::string, std::string>& problems() const { return problems_; }

  /// The same package again mends it; another of that name and version is refused.
  Result<proto::Change> install(const Delivery& delivery);
  Result<proto::Change> remove(const proto::PackageRequest& request);

  [[nodiscard]] proto::Piece piece(const proto::Fetch& fetch) const;

 private:
  struct Package {
    proto::Package summary;
    std::string packed_manifest;
  };

  static Result<Package> read(const std::filesystem::path& folder);
  [[nodiscard]] Result<std::string> bytes_for(const proto::Fetch& fetch) const;
  Result<> discard(const std::string& folder);

  std::filesystem::path dir_;
  std::map<std::string, Package> packages_;  // By folder.
  std::map<std::string, std::string> problems_;
};

}  // namespace porpoise::networkmgr
