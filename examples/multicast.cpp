// A roll call: each node answers with one store to a multicast group, and all nodes see it.
// Run it once on every node of the cluster:
//   porpoise run --node 4 -- ./multicast & porpoise run --node 8 -- ./multicast
#include <algorithm>
#include <cstdio>
#include <porpoise/porpoise.hpp>
#include <thread>

using namespace porpoise;
using namespace std::chrono_literals;

int main() try {
  constexpr std::size_t kSlotSize = 64;  // A cache line each, so that writers do not contend.
  const auto session = must(Session::open());
  const std::vector<NodeId> nodes = session.nodes();
  const auto group = must(RemoteSegment::join_group(session, GroupId{1}, nodes.size() * kSlotSize));
  const auto board = must(group.map());

  const auto my_slot =
      static_cast<std::size_t>(std::ranges::find(nodes, session.node()) - nodes.begin());
  board.publish(my_slot * kSlotSize, static_cast<std::uint64_t>(session.node()));

  for (std::size_t slot = 0; slot < nodes.size(); ++slot) {
    while (board.load(slot * kSlotSize) == 0) {
      std::this_thread::sleep_for(1ms);
    }
    std::printf("Node %d is here\n", static_cast<int>(board.load(slot * kSlotSize)));
  }
} catch (const Exception& error) {
  std::fprintf(stderr, "multicast: %s\n", error.what());
  return 1;
}
