// A managed cluster of three nodes, with the package in kernels/, and a program on the first node.
#pragma once

#include <nlohmann/json.hpp>
#include <porpoise/accel.hpp>

#include "tests/rig/steps.hpp"

namespace porpoise::test {

using accel::DeviceId;
using accel::Receipt;
using accel::Request;
using Numbers = accel::Vector<int>;
using Future = std::future<Result<Receipt>>;

inline constexpr DeviceId kFarDevice{kFar, 0};
inline constexpr DeviceId kThirdDevice{kThird, 0};

/// 0, 1, 2 and so on.
Numbers counting(const accel::Pool& pool, std::size_t size = 1000);
testing::AssertionResult counts_in_steps_of(const Numbers& numbers, int step);
Request scaling(Numbers& numbers, int factor);
/// Runs a request, and checks its result.
Result<Receipt> scale_once(const accel::Pool& pool, std::optional<DeviceId> device = {});

class Accelerators : public testing::Test {
 protected:
  using Edits = std::vector<std::pair<std::string, std::string>>;

  explicit Accelerators(const std::vector<NodeId>& lenders = {kFar});

  /// `porpoise accel ...`, which must succeed.
  void admin(Arguments words) const;
  [[nodiscard]] nlohmann::json ask(Arguments words) const;
  /// A copy of the package, with texts replaced in the manifest or in the source.
  std::string package_with(const Edits& edits);

  [[nodiscard]] accel::Pool open(accel::PoolOptions options = {.patience = kPatience}) const;
  [[nodiscard]] Remote<accel::Pool> open_as(uid_t user) const;

  [[nodiscard]] pid_t worker_of(NodeId node) const;
  [[nodiscard]] std::vector<pid_t> runners_of(NodeId node) const;
  /// The only one, once it has loaded the package.
  [[nodiscard]] pid_t warm_runner_of(DeviceId device) const;
  /// Until as many requests are in that state.
  void await_jobs(const std::string& state, long count = 1) const;

  TempDir packages;
  Cluster cluster{{.nodes = 3, .managed = true}};
  accel::Pool pool = open();

 private:
  int copies_ = 0;
};

struct TwoDevices : Accelerators {
  TwoDevices() : Accelerators({kFar, kThird}) {}
};

}  // namespace porpoise::test
