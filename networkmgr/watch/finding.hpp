// One thing that is wrong with a cluster.
#pragma once

#include <optional>
#include <porpoise/types.hpp>

#include "networkmgr/watch/states.hpp"
#include "proto/network.pb.h"
#include "sisci/os/text.hpp"

namespace porpoise::networkmgr {

struct Finding {
  State state = State::up;
  std::string_view cause{};
  std::optional<NodeId> node{};
  std::optional<std::size_t> adapter{};
  std::optional<NodeId> peer{};
  std::string text{};
  std::string cure{};
};

using Findings = std::vector<Finding>;

/// Sets the state too. The worst come first.
inline void set_findings(Findings findings, proto::ClusterStatus& status) {
  const auto name_of = [](State state) {
    return std::string(kStateNames.at(static_cast<std::size_t>(state)));
  };
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& one, const Finding& other) {
    return one.state > other.state;
  });
  status.set_state(name_of(findings.empty() ? State::up : findings.front().state));
  for (const Finding& finding : findings) {
    proto::Finding& entry = *status.add_findings();
    entry.set_state(name_of(finding.state));
    entry.set_cause(std::string(finding.cause));
    entry.set_text(printable(finding.text));
    entry.set_cure(printable(finding.cure));
    if (finding.node) {
      entry.set_node(static_cast<std::uint32_t>(*finding.node));
    }
    if (finding.adapter) {
      entry.set_adapter(static_cast<std::uint32_t>(*finding.adapter));
    }
    if (finding.peer) {
      entry.set_peer(static_cast<std::uint32_t>(*finding.peer));
    }
  }
}

}  // namespace porpoise::networkmgr
