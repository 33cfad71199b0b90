// Usage: impostor MANAGER DIR ROLE NODE VERSION [REPORT_FILE]
//
// A node manager that says what a real one would not: it calls with ROLE's certificate in DIR, as
// NODE, and answers every order with the NodeStatus in a JSON file. It prints why each call ended.
#include <fmt/core.h>

#include "control/files.hpp"
#include "control/json.hpp"
#include "nodemgr/uplink.hpp"

int main(int argc, char** argv) try {
  using namespace porpoise;
  const std::vector<std::string> words(argv, argv + argc);
  proto::Hello hello;
  hello.set_node(static_cast<std::uint32_t>(std::stoul(words.at(4))));
  hello.set_version(static_cast<std::uint32_t>(std::stoul(words.at(5))));
  hello.set_release("9.9.9");
  proto::FromNode answer;
  if (argc > 6 && !control::from_json(control::read_file(words[6], SIZE_MAX).value(),
                                      *answer.mutable_report())) {
    throw std::invalid_argument("the report is malformed");
  }
  const auto loop = os::EventLoop::create().value();
  std::unique_ptr<nodemgr::Uplink> uplink;
  const auto on_order = [&](const proto::ToNode& order) {
    answer.set_answers(order.serial());
    if (order.has_assignment()) {
      answer.mutable_report()->set_generation(order.assignment().generation());
    }
    uplink->send(answer);
  };
  const auto on_lost = [](const std::string& why) {
    fmt::print("{}\n", why);
    std::fflush(stdout);
  };
  uplink = nodemgr::Uplink::open(*loop, {{words[1]}, {}, {words[2], words[3]}}, hello,
                                 {on_order, on_lost});
  loop->run();
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
