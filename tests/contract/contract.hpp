// The fabric contract: what the public headers promise, the same on every fabric.
//
// The test's own process uses only kNear. Whatever happens on another node happens in a peer, so
// that the nodes need not share a host.
#pragma once

#include <array>
#include <string>

#include "tests/rig/hosts.hpp"
#include "tests/rig/steps.hpp"

namespace porpoise::test {

inline const char* fabric_at_hand() { return other_hosts().empty() ? local_fabric() : "ntb"; }

class Contract : public testing::TestWithParam<const char*>, protected TwoNodes {
 public:
  static std::string fabric_name(const testing::TestParamInfo<const char*>& info) {
    // CTest lists the cases once, and then chooses among the local fabrics by a variable.
    return other_hosts().empty() ? "local" : info.param;
  }

 protected:
  explicit Contract(const ClusterOptions& shape = {}, const SessionOptions& session = {})
      : TwoNodes(on_this_fabric(shape), session) {}

  [[nodiscard]] bool can_map() const { return near.adapters().at(0).can_map; }
  [[nodiscard]] bool is_on_eth() const { return near.adapters().at(0).fabric == "eth"; }

 private:
  static ClusterOptions on_this_fabric(ClusterOptions shape) {
    shape.fabric = GetParam();
    return shape;
  }
};

}  // namespace porpoise::test

/// Runs the tests of a fixture that derives from Contract on every fabric.
#define ON_EVERY_FABRIC(Suite)                                                 \
  INSTANTIATE_TEST_SUITE_P(Contract, Suite, testing::Values(fabric_at_hand()), \
                           Contract::fabric_name)

/// The same for a fixture with nothing of its own. The rest are arguments for Contract.
#define CONTRACT_SUITE(Suite, ...)     \
  struct Suite : Contract {            \
    Suite() : Contract(__VA_ARGS__) {} \
  };                                   \
  ON_EVERY_FABRIC(Suite)

#define NEEDS_MAPPING()                                       \
  if (!can_map()) {                                           \
    GTEST_SKIP() << "this fabric cannot map remote segments"; \
  }                                                           \
  static_assert(true)

#define NEEDS_GROUPS()                                     \
  if (is_on_eth()) {                                       \
    GTEST_SKIP() << "this fabric has no multicast groups"; \
  }                                                        \
  static_assert(true)

/// A borrowed cluster has the adapters that its hosts have.
#define NEEDS_TWO_FABRICS()                         \
  if (near.adapters().size() < 2) {                 \
    GTEST_SKIP() << "these hosts have one adapter"; \
  }                                                 \
  static_assert(true)
