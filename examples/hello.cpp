// Two nodes greet each other by storing into each other's memory. In either order:
//   porpoise run --node 4 -- ./hello & porpoise run --node 8 -- ./hello
#include <cstdio>
#include <porpoise/porpoise.hpp>

using namespace porpoise;
using namespace std::chrono_literals;

int main() try {
  const auto session = must(Session::open());
  const NodeId peer = session.node() == NodeId{4} ? NodeId{8} : NodeId{4};
  auto local = must(LocalSegment::create(session, SegmentId{1}, 4096));
  const auto inbox = must(local.map());
  must(local.export_on());

  const auto remote = must(RemoteSegment::connect(session, peer, SegmentId{1}, {.wait = 30s}));
  const auto outbox = must(remote.map());
  std::snprintf(outbox.as<char>(8), 64, "Hello from node %d", static_cast<int>(session.node()));
  outbox.publish(0, 1);  // The flag lands behind the text.

  while (inbox.load(0) == 0) {
    spin_pause();
  }
  std::printf("%.64s\n", inbox.as<char>(8));
} catch (const Exception& error) {
  std::fprintf(stderr, "hello: %s\n", error.what());
  return 1;
}
