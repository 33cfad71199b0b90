#include "sisci/local/connection_end.hpp"

#include "sisci/os/failure.hpp"
#include "sisci/os/random.hpp"

namespace porpoise::local {

std::uint64_t new_name() { return os::random_number() | 1; }

Error no_direct_link(Far link, NodeId peer) {
  return {Errc::link_down,
          fmt::format("adapter {} of node {} has no direct link to node {}; choose another "
                      "adapter, or see the cabling with `porpoise topology`",
                      number(link.adapter), number(link.node), number(peer))};
}

Error link_disabled(Far link) {
  return {Errc::link_down,
          fmt::format("the link of node {0}, adapter {1}, is down; enable it with `porpoise link "
                      "up --node {0} --adapter {1}`",
                      number(link.node), number(link.adapter))};
}

}  // namespace porpoise::local
