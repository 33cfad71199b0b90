// The local protocol's messages about the accelerator pool.
#pragma once

#include <vector>

#include "sisci/local/basics.hpp"

namespace porpoise::local {

// With these, a plan and a status each fit one packet.
constexpr std::size_t kMostLenders = 64;
constexpr std::size_t kMostDevices = 32;
constexpr std::size_t kMostPackages = 256;
constexpr std::size_t kPackagePieceBytes = std::size_t{60} << 10;

/// Bit n stands for a node's device n.
using DeviceMask = std::uint32_t;
constexpr DeviceMask kAllDevices = UINT32_MAX;

struct Lender {
  NodeId node{};
  DeviceMask devices = 0;

  friend bool operator==(const Lender&, const Lender&) = default;
  auto fields() { return std::tie(node, devices); }
};

struct PackageRecord {
  std::string name{};
  std::string version{};
  std::string checksum{};  ///< Of the manifest and the code together.
  std::uint64_t size = 0;  ///< Of the code.

  friend bool operator==(const PackageRecord&, const PackageRecord&) = default;
  auto fields() { return std::tie(name, version, checksum, size); }
};

/// What the admins have lent and installed.
struct PoolPlan {
  std::vector<Lender> lenders{};
  std::vector<PackageRecord> packages{};

  [[nodiscard]] DeviceMask lent_by(NodeId node) const {
    for (const Lender& lender : lenders) {
      if (lender.node == node) {
        return lender.devices;
      }
    }
    return 0;
  }

  friend bool operator==(const PoolPlan&, const PoolPlan&) = default;
  auto fields() { return std::tie(lenders, packages); }
};

struct DeviceStatus {
  std::uint8_t index = 0;
  std::string name{};
  std::string vendor{};
  std::string platform{};
  std::string type{};
  std::uint64_t memory = 0;

  std::optional<uid_t> borrower{};
  bool is_busy = false;
  std::uint32_t waiting = 0;
  std::uint64_t busy_nanoseconds = 0;
  std::vector<NamedCount> outcomes{};
  auto fields() {
    return std::tie(index, name, vendor, platform, type, memory, borrower, is_busy, waiting,
                    busy_nanoseconds, outcomes);
  }
};

struct DeviceUse {
  uid_t uid = 0;
  std::uint64_t nanoseconds = 0;
  auto fields() { return std::tie(uid, nanoseconds); }
};

/// From a node's worker.
struct PoolStatus {
  pid_t pid = 0;
  std::string problem{};                ///< With its cure.
  std::vector<DeviceStatus> devices{};  ///< Those that are lent.
  std::vector<DeviceUse> users{};       ///< Those who have had most.
  auto fields() { return std::tie(pid, problem, devices, users); }
};

/// A PoolChanged follows, once, when the answer is out of date.
struct GetPool : Empty {
  using Reply = PoolPlan;
};

struct PoolChanged : Empty {};

struct ReportPool {
  using Reply = Done;
  PoolStatus status{};
  auto fields() { return std::tie(status); }
};

/// An empty one is the end.
struct PackagePiece {
  std::string bytes{};
  auto fields() { return std::tie(bytes); }
};

/// For the worker: a piece of a package's manifest or code, from the network manager.
struct FetchPackage {
  using Reply = PackagePiece;
  std::string checksum{};
  bool is_code = false;
  std::uint64_t offset = 0;
  auto fields() { return std::tie(checksum, is_code, offset); }
};

}  // namespace porpoise::local
