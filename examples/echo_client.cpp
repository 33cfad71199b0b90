// Sends each argument as a message to the echo server on node 4, and prints what comes back.
//   porpoise run --node 8 -- ./echo_client one two three
#include <cstdio>
#include <porpoise/porpoise.hpp>

using namespace porpoise;
using namespace std::chrono_literals;

int main(int argc, char** argv) try {
  const auto session = must(Session::open());
  auto channel = must(Channel::connect(session, NodeId{4}, Port{7}, {.wait = 30s}));

  std::string answer(channel.max_message(), '\0');
  for (const std::string_view word : std::span(argv + 1, argv + argc)) {
    must(channel.send(std::as_bytes(std::span(word))));
    const std::size_t size = must(channel.receive(std::as_writable_bytes(std::span(answer))));
    std::printf("Echo: %.*s\n", static_cast<int>(size), answer.data());
  }
} catch (const Exception& error) {
  std::fprintf(stderr, "echo_client: %s\n", error.what());
  return 1;
}
