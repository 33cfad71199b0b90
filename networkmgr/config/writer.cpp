#include "networkmgr/config/writer.hpp"

#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::networkmgr {
namespace {

constexpr const char* kHead =
    R"(# The configuration of a Porpoise cluster. A commented line shows the default, or an example.
# After an edit, `porpoise config check` tests it, and `porpoise config apply` puts it in force.
version = {version}

[cluster]
name = {name}
# "ntb" joins hosts that have PCIe NTB cards, "eth" any hosts on Ethernet, and "shm" programs and
# containers on one host.
fabric = "{fabric}"
# A node or link counts as failed after 7 heartbeats are missed.
# heartbeat_ms = 50
# So many failures of one link or node within so long make the cluster UNSTABLE.
# flap_limit = 5
# flap_seconds = 60

[manager]
# Where nodes and admins reach dis_networkmgr. Without it, all nodes are on its own host.
{address}
# Where it listens, if not on all of its host's addresses.
# listen = "10.0.0.1:3443"
# The status page and /metrics: HOST:PORT, "any" free port on loopback, or "off". They are
# read-only, and ask for no password.
{page}
# A program to run when the state changes. It gets the new state, the old one, and the cause.
# on_change = "/usr/local/sbin/tell-the-admin"

[memory]
# What all users, and one user, may hold on each node.
# limit = "16G"
{quota}

[sockets]
# enabled = true
# memory = "256M"
# spin_us = 50
# rules = "deny :22, allow 10.0.0.0/8, deny *"

# With a network, each node gets the IP interface dis0. Its host number is its NodeId.
[ip]
# network = "10.77.0.0/16"
# network6 = "fd77::/64"
# mtu = 65520

# One [[fabric]] for each independent fabric: the first is adapter 0 of every node.
#   topology = "mesh"    all reach all: a switch, two hosts back to back, or shm
#   topology = "chain"   each node is cabled to the next, in the order below
#   topology = "ring"    and the last to the first
#   cables = [["a", "b"], ["a", "c"]]   anything else
#   lanes = 8, speed = 16   what links should train at, if that is less than the cards can do
#   kind = "eth"         a fabric on Ethernet, after the others. Each on eth may have:
#   interface = "eno2"   if not the one that leads to the other hosts
#   encapsulation = "udp"   if nobody is to use raw frames
#   ethertype = 0x88B5, port = 3446   the usual port is 3446 plus the adapter's number
)";

constexpr const char* kNodesHead = R"(
# One [[node]] for each host. `porpoise node add`, `remove` and `replace` edit these.
#   host    where its dis_nodemgr is reached over Ethernet: HOST or HOST:PORT
#   id      its NodeId; one is assigned if this is left out
#   label   any text, such as its place in the rack
#   cards = ["3b:00.0", ["5e:00.0", "86:00.0"]]   each fabric's cards, if not equal shares in order
#   interfaces = ["eno2"]   each eth fabric's, if this host has other names for them
)";

using Lines = std::vector<std::string>;

std::string in_quotes(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    quoted += letter == '"' || letter == '\\' ? std::string{'\\', letter}
              : code < ' ' || code == 0x7f    ? fmt::format("\\u{:04x}", code)
                                              : std::string(1, letter);
  }
  return quoted + "\"";
}

std::string lines_for(const nodemgr::Ethernet& eth) {
  std::string text = "kind = \"eth\"\n";
  if (!eth.interface.empty()) {
    text += fmt::format("interface = {}\n", in_quotes(eth.interface));
  }
  return text +
         (eth.encapsulation == nodemgr::Encapsulation::udp ? "encapsulation = \"udp\"\n" : "");
}

std::string_view line_end_of(std::string_view text) {
  return text.find("\r\n") != std::string_view::npos ? "\r\n" : "\n";
}

/// Each with its line end.
Lines lines_of(const std::string& text) {
  Lines lines;
  for (std::size_t start = 0; start < text.size(); start += lines.back().size()) {
    lines.push_back(text.substr(start, std::min(text.find('\n', start), text.size()) - start + 1));
  }
  return lines;
}

std::string joined(const Lines& lines) {
  std::string text;
  for (const std::string& line : lines) {
    text += line;
  }
  return text;
}

/// Replaces each string in `line` that stands for the host `from`.
std::string with_host_renamed(std::string line, const std::string& from, const std::string& to) {
  for (std::size_t open = line.find_first_of("\"'#"); open < line.size() && line[open] != '#';) {
    std::size_t close = line.find(line[open], open + 1);
    if (close == std::string::npos) {
      break;
    }
    if (parse_host(line.substr(open + 1, close - open - 1)).value_or("") == from) {
      line.replace(open + 1, close - open - 1, to);
      close = open + 1 + to.size();
    }
    open = line.find_first_of("\"'#", close + 1);
  }
  return line;
}

}  // namespace

std::string first_config(const Config& config) {
  const ManagerConfig& manager = config.manager;
  std::string text = fmt::format(
      fmt::runtime(kHead), fmt::arg("version", kConfigVersion),
      fmt::arg("name", in_quotes(config.name)), fmt::arg("fabric", name(config.fabric)),
      fmt::arg("address", config.is_local() ? "# address = \"head:3443\""
                                            : "address = " + in_quotes(manager.address)),
      fmt::arg("page",
               config.is_local() ? "page = \"any\"" : "# page = " + in_quotes(manager.page)),
      fmt::arg("quota", config.user_quota ? fmt::format("user_quota = {}", *config.user_quota)
                                          : "# user_quota = \"4G\""));
  for (const FabricConfig& fabric : config.fabrics) {
    text += fmt::format("\n[[fabric]]\ntopology = \"{}\"\n", name(fabric.topology));
    text += fabric.eth ? lines_for(*fabric.eth) : "";
  }
  text += kNodesHead;
  for (const NodeConfig& node : config.nodes) {
    text = with_node(text, node);
  }
  return text;
}

std::string with_node(const std::string& text, const NodeConfig& node) {
  const std::string_view end = line_end_of(text);
  std::string block = fmt::format("{0}{1}[[node]]{1}host = {2}{1}", text.ends_with('\n') ? "" : end,
                                  end, in_quotes(node.host));
  if (node.id) {
    block += fmt::format("id = {}{}", number(*node.id), end);
  }
  if (!node.label.empty()) {
    block += fmt::format("label = {}{}", in_quotes(node.label), end);
  }
  return text + block;
}

std::string without_node(const std::string& text, const NodeConfig& node) {
  Lines lines = lines_of(text);
  std::size_t first = node.first_line - 1;
  if (first > 0 && lines.at(first - 1) == line_end_of(text)) {
    --first;
  }
  for (std::size_t index = first; index < std::min(node.last_line, lines.size()); ++index) {
    lines[index].clear();
  }
  return joined(lines);
}

std::string with_host(const std::string& text, const NodeConfig& node, NodeId id,
                      const std::string& host) {
  Lines lines = lines_of(text);
  for (const std::size_t line : node.lines_naming_it) {
    lines.at(line - 1) = with_host_renamed(lines.at(line - 1), node.host, host);
  }
  if (!node.id) {
    lines.at(node.first_line - 1) += fmt::format("id = {}{}", number(id), line_end_of(text));
  }
  return joined(lines);
}

}  // namespace porpoise::networkmgr
