// The packages as the worker has them: every manifest, and the code that has been asked for.
#pragma once

#include "accel/format/manifest.hpp"
#include "accel/worker/manager_line.hpp"
#include "control/sha256.hpp"

namespace porpoise::accel {

class Stock {
 public:
  /// `on_news` runs when a fetch has ended, well or not.
  Stock(os::EventLoop& loop, ManagerLine& manager, std::function<void()> on_news)
      : loop_(loop), manager_(manager), on_news_(std::move(on_news)) {}

  void follow(const std::vector<local::PackageRecord>& records);

  [[nodiscard]] Result<std::shared_ptr<const Manifest>> manifest(const std::string& checksum) const;
  [[nodiscard]] bool has_code(const std::string& checksum) const;
  /// Checked, and sealed. Empty while it is being fetched, which this call starts.
  Result<os::Memory> code(const std::string& checksum);

 private:
  struct Package {
    local::PackageRecord record;
    std::shared_ptr<const Manifest> manifest{};
    os::Memory code{};
    bool is_wanted = false;  ///< Its code.
    std::optional<Error> trouble{};
    os::Deadline retry_at{};

    // What has come of the part that is being fetched.
    std::uint64_t fetched = 0;
    std::string text{};
    os::Fd file{};
    control::Sha256 digest{};

    Result<> take_manifest(const std::string& piece);
    Result<> take_code(const std::string& piece);
    void start_over();
  };

  [[nodiscard]] Result<> check_known(const std::string& checksum) const;
  void fetch_next();
  void take(Package& package, const Result<local::PackagePiece>& piece);
  void make_room_for(const Package& package);

  os::EventLoop& loop_;
  ManagerLine& manager_;
  const std::function<void()> on_news_;
  std::map<std::string, std::shared_ptr<Package>> packages_;  // By checksum.
  bool is_fetching_ = false;
  os::EventLoop::Watch retry_;
};

}  // namespace porpoise::accel
