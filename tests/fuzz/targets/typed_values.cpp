// Sizes, ids, addresses, socket rules and text, as people type them.
#include "networkmgr/config/config.hpp"
#include "sisci/os/parse.hpp"
#include "sisci/os/text.hpp"
#include "supersockets/rules.hpp"
#include "tests/fuzz/target.hpp"

namespace porpoise::fuzz {
namespace {

void read_values(Input input) {
  const std::string_view text = input.rest();
  if (const auto size = parse_size(text)) {
    insist(parse_size(std::to_string(*size)).value_or(~*size) == *size, "a size reads back");
  }
  if (const auto node = parse_node_id(text)) {
    insist(static_cast<unsigned>(*node) % 4 == 0 && *node != NodeId{0} && *node != NodeId{252},
           "only a node's id is taken for one");
  }
  if (const auto endpoint = parse_endpoint(text, 1)) {
    insist(parse_endpoint(*endpoint, 2).value_or("") == *endpoint, "an endpoint reads back");
  }
  if (const auto host = networkmgr::parse_host(text)) {
    insist(networkmgr::parse_host(*host).value_or("") == *host, "a host reads back");
  }
  if (const auto rules = sockets::Rules::parse(text)) {
    const auto route = Input(text).take<sockets::Route>();
    const auto again = sockets::Rules::parse(rules->text());
    insist(again && again->allows(route) == rules->allows(route) &&
               again->trusts(route) == rules->trusts(route),
           "rules read back");
  }
  const std::string shown = printable(text, 100);
  insist(std::none_of(shown.begin(), shown.end(), [](unsigned char each) { return each < ' '; }) &&
             printable(shown) == shown,
         "printable text is one line, and stays as it is");
}

Seeds values() {
  return {"1.5 GiB",
          "256",
          "[fd00::1]:80",
          "Host.example:3444",
          "caf\xc3\xa9\x1b[0m",
          "deny :22, allow 10.0.0.0/8:8000-8099; trust [fd00::]/8\ndeny *"};
}

}  // namespace

Target typed_values() { return {"typed_values", read_values, values}; }

}  // namespace porpoise::fuzz
