#include "networkmgr/cli/status_views.hpp"

#include <set>

#include "control/table.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

/// What is not as it should be stands out in capitals.
std::string loud_unless_up(std::string word) {
  if (word != "up") {
    for (char& letter : word) {
      letter = letter == '_' ? ' ' : static_cast<char>(std::toupper(letter));
    }
  }
  return word;
}

/// By node and adapter.
using LinksOf = std::map<std::pair<unsigned, unsigned>, std::vector<const Json*>>;

LinksOf index_links(const Json& status) {
  LinksOf index;
  if (status.contains("links")) {
    for (const Json& link : status.at("links")) {
      for (const unsigned end : std::set{link.at("node").get<unsigned>(), link.value("peer", 0U)}) {
        index[{end, link.at("adapter")}].push_back(&link);
      }
    }
  }
  return index;
}

/// A fault that the network manager has found with one of its links, or else what the node says.
std::string link_state_of(const std::vector<const Json*>& links, const Json& adapter) {
  std::string state = adapter.at("link_up") || !links.empty() ? "up" : "down";
  for (const Json* link : links) {
    state = link->at("state") != "up" ? plain(link->at("state")) : state;
  }
  return loud_unless_up(state);
}

control::Table::Row status_row(LinksOf& links_of, const Json& node) {
  control::Table::Row row{plain(node.at("node")), node.value("host", "this one"),
                          loud_unless_up(node.at("condition"))};
  if (node.at("running")) {
    std::string links;
    for (const Json& adapter : node.at("adapters")) {
      links +=
          fmt::format("{}{}: {} {}", links.empty() ? "" : ", ", plain(adapter.at("adapter")),
                      plain(adapter.at("fabric")),
                      link_state_of(links_of[{node.at("node"), adapter.at("adapter")}], adapter));
    }
    row.insert(row.end(), {plain(node.at("pid")), links, plain(node.at("programs")),
                           plain(node.at("segments")),
                           fmt::format("{} of {}", size_text(node.at("memory_bytes")),
                                       size_text(node.at("memory_limit_bytes")))});
  }
  return row;
}

/// Such as "closed 3, idle 1".
std::string counts_text(const Json& counts) {
  std::string text;
  for (const auto& [key, count] : counts.items()) {
    if (count != 0) {
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", key, plain(count));
    }
  }
  return text.empty() ? "-" : text;
}

/// What the node's heartbeats have found on that adapter.
std::string heard_text(const Json& node, const Json& number) {
  std::string text;
  for (const Json& adapter : node.at("running") ? node.at("adapters") : Json::array()) {
    for (const Json& seen : adapter.at("neighbours")) {
      if (adapter.at("adapter") == number && seen.at("pulse") == "BEATING") {
        text += (text.empty() ? "" : ", ") + plain(seen.at("node"));
        text +=
            seen.at("adapter") == number ? "" : " (its adapter " + plain(seen.at("adapter")) + ")";
      }
    }
  }
  return text.empty() ? "-" : text;
}

/// Those on an eth fabric's LAN that the configuration does not admit.
std::string strangers_text(const Json& status, const Json& number) {
  std::set<std::string> strangers;
  for (const Json& node : status.at("nodes")) {
    for (const Json& adapter : node.at("running") ? node.at("adapters") : Json::array()) {
      for (const Json& each : adapter.at("adapter") == number ? adapter.at("strangers") : Json()) {
        strangers.insert(plain(each));
      }
    }
  }
  std::string text;
  for (const std::string& stranger : strangers) {
    text += fmt::format("Heard too, but not of this cluster: {}\n", stranger);
  }
  return text;
}

std::string training_text(const Json& adapter) {
  std::string text;
  for (const Json& card : adapter.at("cards")) {
    if (card.at("lanes") != 0) {
      text += fmt::format("{}{:g} GT/s x{}", text.empty() ? "" : ", ",
                          card.at("speed").get<double>(), plain(card.at("lanes")));
    }
  }
  return text.empty() ? "-" : text;
}

}  // namespace

std::string status_text(const Json& status) {
  control::Table table({"NODE", "HOST", "STATE", "PID", "LINKS", "PROGRAMS", "SEGMENTS", "MEMORY"});
  LinksOf links_of = index_links(status);
  for (const Json& node : status.at("nodes")) {
    table.add(status_row(links_of, node));
  }
  for (const Json& node : status.value("other_hosts", Json::array())) {
    table.add(
        {plain(node.at("node")), "another", node.at("reachable") ? "reachable" : "not reached"});
  }
  std::string text = status.at("nodes").empty() ? "" : table.text() + "\n";
  text += fmt::format("The cluster is {}{}{}\n", plain(status.at("state")),
                      status.contains("links") ? "" : ", as far as this host knows",
                      status.at("findings").empty() ? "." : ":");
  for (const Json& problem : status.at("problems")) {
    text += fmt::format("- {}\n", plain(problem));
  }
  if (const std::string page = status.value("page", ""); !page.empty()) {
    text += fmt::format("Its page is {}\n", page);
  }
  return text;
}

std::string topology_text(const Json& status) {
  LinksOf links_of = index_links(status);
  std::string text;
  for (const Json& fabric : status.at("fabrics")) {
    const Json& number = fabric.at("adapter");
    control::Table table({"NODE", "HOST", "LINKS", "HEARS"});
    for (const Json& node : status.at("nodes")) {
      std::string links;
      for (const Json* link : links_of[{node.at("node"), number}]) {
        const Json far = link->at("node") == node.at("node") ? link->value("peer", Json("all"))
                                                             : link->at("node");
        links += fmt::format("{}to {}: {}", links.empty() ? "" : ", ", plain(far),
                             loud_unless_up(link->at("state")));
      }
      table.add({plain(node.at("node")), node.at("host"), links.empty() ? "-" : links,
                 heard_text(node, number)});
    }
    text += fmt::format("{}Fabric {}: {}, {}\n{}", text.empty() ? "" : "\n", plain(number),
                        plain(fabric.at("kind")), plain(fabric.at("topology")), table.text());
    text += strangers_text(status, number);
  }
  return text;
}

std::string counters_text(const Json& status) {
  control::Table links({"NODE", "ADAPTER", "TRAINED", "MOVED", "FLAPS", "ERRORS"});
  control::Table frames({"NODE", "ADAPTER", "INTERFACE", "FRAMES", "DROPPED"});
  bool has_frames = false;
  control::Table nodes({"NODE", "SOCKETS SENT", "PROMOTIONS", "RESETS", "DEMOTIONS", "REFUSALS"});
  for (const Json& node : status.at("nodes")) {
    const std::string id = plain(node.at("node"));
    if (!node.at("running")) {
      links.add({id, loud_unless_up(node.at("condition"))});
      continue;
    }
    for (const Json& adapter : node.at("adapters")) {
      links.add({id, plain(adapter.at("adapter")), training_text(adapter),
                 size_text(adapter.at("bytes")), plain(adapter.at("flaps")),
                 counts_text(adapter.at("errors"))});
      if (adapter.at("fabric") == "eth") {
        frames.add({id, plain(adapter.at("adapter")), plain(adapter.at("interface")),
                    counts_text(adapter.at("frames")), counts_text(adapter.at("drops"))});
        has_frames = true;
      }
    }
    const Json& sockets = node.at("sockets");
    nodes.add({id, size_text(sockets.at("fabric_bytes")), plain(sockets.at("promotions")),
               plain(sockets.at("resets")), counts_text(sockets.at("demotions")),
               counts_text(node.at("refusals"))});
  }
  return links.text() + "\n" + (has_frames ? frames.text() + "\n" : "") + nodes.text();
}

}  // namespace porpoise::cli
