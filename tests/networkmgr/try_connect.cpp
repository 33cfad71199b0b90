// Usage: try_connect NODE
//
// Prints why a channel to a port that nobody has on NODE cannot be opened.
#include <cstdio>
#include <cstdlib>
#include <porpoise/channel.hpp>

int main(int argc, char** argv) {
  using namespace porpoise;
  const auto node = static_cast<NodeId>(argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 0);
  const auto channel = Session::open().and_then(
      [node](const Session& session) { return Channel::connect(session, node, Port{1}); });
  std::puts(channel ? "connected" : channel.error().message());
}
