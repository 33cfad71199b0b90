// One thread serves any number of channels through a wait set, until it is killed.
//   porpoise run --node 4 -- ./echo_server
#include <array>
#include <cstdio>
#include <map>
#include <porpoise/porpoise.hpp>

using namespace porpoise;
using namespace std::chrono_literals;

namespace {

constexpr Port kEchoPort{7};
constexpr WaitSet::Key kListenerKey = 0;

// Sends the next message back from where it lies. A client that stops reading gets a second, so
// that it cannot hold up the others for good.
Result<> echo(Channel& channel) {
  return channel.peek(kNoWait)
      .and_then([&](ConstBytes message) { return channel.send(message, 1s); })
      .and_then([&] { return channel.consume(); });
}

}  // namespace

int main() try {
  const auto session = must(Session::open());
  auto listener = must(Listener::create(session, kEchoPort));
  auto wait_set = must(WaitSet::create(session));
  must(wait_set.add(kListenerKey, must(listener.descriptor())));

  std::map<WaitSet::Key, Channel> clients;
  WaitSet::Key last_key = kListenerKey;
  for (std::array<WaitSet::Key, 16> ready{};;) {
    for (const WaitSet::Key key : std::span(ready).first(must(wait_set.wait(ready)))) {
      if (key == kListenerKey) {
        if (auto channel = listener.accept(kNoWait)) {
          must(wait_set.add(++last_key, *channel));
          clients.emplace(last_key, std::move(*channel));
        }
      } else if (const auto echoed = echo(clients.at(key)); !echoed) {
        std::printf("A client on node %d left: %s\n", static_cast<int>(clients.at(key).peer()),
                    echoed.error().message());
        std::fflush(stdout);
        clients.erase(key);  // Its channel leaves the wait set by itself.
      }
    }
  }
} catch (const Exception& error) {
  std::fprintf(stderr, "echo_server: %s\n", error.what());
  return 1;
}
