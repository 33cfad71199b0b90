// Usage: frame_sender NODE
// Stands in for a dis_ipd, and sends each line of hexadecimal digits to that node's as one frame.
#include <iostream>
#include <porpoise/channel.hpp>

#include "sisci/local/messages.hpp"

int main(int count, char** words) {
  using namespace porpoise;
  const auto node = static_cast<NodeId>(count == 2 ? std::stoi(words[1]) : 0);
  auto channel = Session::open().and_then([&](const Session& session) {
    return Channel::connect(session, node, local::kInterfacePort, {.max_message = 128 << 10});
  });
  if (!channel) {
    std::cout << channel.error().message() << std::endl;
    return 1;
  }
  for (std::string line; std::getline(std::cin, line);) {
    std::vector<std::byte> frame;
    for (std::size_t at = 0; at < line.size(); at += 2) {
      frame.push_back(static_cast<std::byte>(std::stoi(line.substr(at, 2), nullptr, 16)));
    }
    if (!channel->send(frame)) {
      return 1;
    }
  }
  return 0;
}
