// Reading, writing and editing cluster.toml.
#include <gmock/gmock.h>

#include <random>

#include "networkmgr/config/writer.hpp"
#include "networkmgr/store/assignments.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::networkmgr {
namespace {

using testing::HasSubstr;

const std::string kStart = "version = 1\n[manager]\naddress = 'head'\n[[node]]\nhost = 'a'\n";
const std::string kOnEth = "[cluster]\nfabric = 'ETH'\n[[fabric]]\n";

std::string mistake_in(const std::string& text) {
  const auto config = parse_config(text, "c.toml");
  return config ? "none" : config.error().message();
}

TEST(Configurations, NameTheFileTheLineAndTheCureOfEachMistake) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"hots = 'b'", "c.toml:6: [[node]] has no key 'hots'; its keys are host, id"},
      {"Label = 'b'", "c.toml:6: [[node]] has no key 'Label'; write 'label'"},
      {"id = 6", "c.toml:6: id: \"6\" is not a node id; use 4, 8, 12"},
      {"id = 4\n[[node]]\nhost = 'b'\nid = 4", "c.toml:9: a has the NodeId 4 already; choose"},
      {"[[node]]\nhost = 'A:3444'", "c.toml:7: the host a is on line 5 too; remove"},
      {"[[node]]\nid = 8", "c.toml:6: this node has no host; add"},
      {"[[node]]\nhost = '-oProxyCommand'", "c.toml:7: host: '-oProxyCommand' is not a host"},
      {"cards = ['3b:00.0', '5e:00.0']", "c.toml:6: cards: write a list with one entry for each"},
      {"[fabric]", "c.toml:6: there can be several of fabric; begin each with [[fabric]]"},
      {"[[fabric]]\ntopology = 'star'", "c.toml:7: topology: \"star\" is not known; write one of"},
      {"[[fabric]]\ncables = [['a', 'z']]", "c.toml:7: cables: no node has the host z; add"},
      {"[[fabric]]\ncables = [['a', 'a']]", "c.toml:7: cables: this joins a to itself"},
      {"[[fabric]]\nkind = 'eth'", "c.toml:7: kind: [cluster] has fabric = \"ntb\", and only eth"},
      {"[[fabric]]\n[[fabric]]\nkind = 'eth'\n[[fabric]]", "c.toml:9: kind: eth fabrics come last"},
      {"[[fabric]]\ninterface = 'eno1'", "c.toml:7: [[fabric]] has no key 'interface'"},
      {"interfaces = ['eno1']", "c.toml:6: interfaces: write a list with one entry for each of"},
      {kOnEth + "interface = 'a b'", "c.toml:9: interface: 'a b' is not an interface"},
      {kOnEth + "ethertype = 0x0800", "c.toml:9: ethertype: write a number from 0x0600"},
      {kOnEth + "port = 3444", "c.toml:9: port: another fabric or a manager has it"},
      {kOnEth + "port = 3447\n[[fabric]]", "c.toml:9: port: another fabric"},
      {kOnEth + "encapsulation = 'tcp'", "c.toml:9: encapsulation: \"tcp\" is not known"},
      {"[cluster]\nheartbeat_ms = '50'", "c.toml:7: heartbeat_ms: write a whole number from 10"},
      {"[cluster]\nname = porpoise", "c.toml:7: Error while parsing"},
      {"[memory]\nlimit = 'lots'", "c.toml:7: limit: "},
      {"[sockets]\nrules = 'forbid :22'", "c.toml:7: rules: "},
      {"[socket]", "c.toml:6: the top of the file has no key 'socket'; write 'sockets'"}};
  for (const auto& [ending, wanted] : cases) {
    EXPECT_THAT(mistake_in(kStart + ending), HasSubstr(wanted));
  }
  EXPECT_THAT(mistake_in("version = 2"), HasSubstr("version 2, and this release reads version 1"));
  EXPECT_THAT(mistake_in(""), HasSubstr("c.toml:1: the format's version is missing"));
  EXPECT_THAT(mistake_in("version = 1\n[[node]]\nhost = 'a'"),
              HasSubstr("give [manager] an address"));
  EXPECT_THAT(mistake_in("\xff\xfev"), HasSubstr("UTF-16"));
}

TEST(Configurations, AreReadWithAByteOrderMarkCrLfAndAnyCase) {
  const Config config =
      parse_config(
          "\xef\xbb\xbfversion = 1\r\n[cluster]\r\nfabric = 'NTB'\r\n[manager]\r\n"
          "address = 'Head'\r\npage = 'Off'\r\n[[fabric]]\r\ncables = [['ALPHA', 'beta']]\r\n"
          "[[node]]\r\nhost = 'Alpha'\r\ncards = [['3B:00.0', '5e:00.0']]\r\n"
          "[[node]]\r\nhost = 'BETA'",
          "c.toml")
          .value();
  EXPECT_EQ(config.manager.address, "head:3443");
  EXPECT_EQ(config.manager.page, "");
  EXPECT_THAT(config.fabrics.at(0).cables, testing::ElementsAre(testing::Pair("alpha", "beta")));
  EXPECT_THAT(config.nodes.at(0).cards.at(0), testing::ElementsAre("3b:00.0", "5e:00.0"));
}

TEST(Configurations, HaveCommentedExamplesThatAreRightWhenTakenIn) {
  Config shape{.manager = {.address = "head:3443"}, .fabrics = {{}}, .nodes = {{.host = "a"}}};
  std::string text = first_config(shape);
  int taken = 0;
  for (std::size_t at = 0; (at = text.find("\n# ", at + 1)) != std::string::npos;) {
    const std::string line = text.substr(at + 3, text.find('\n', at + 1) - at - 3);
    if (line.find(" = ") != std::string::npos && line.find(" = ") == line.find(' ')) {
      text.erase(at + 1, 2);
      ++taken;
    }
  }
  EXPECT_GT(taken, 10);
  EXPECT_EQ(mistake_in(text), "none");
}

TEST(Configurations, KeepCommentsAndCablesThroughEdits) {
  const std::string text = kStart + "# b's story\n[[node]]\nhost = 'B' # 'b' is new\n" +
                           "[[fabric]]\ncables = [['a', \"b\"]]\n";
  const Config config = parse_config(text, "").value();
  EXPECT_EQ(with_host(text, config.nodes[1], NodeId{8}, "c"),
            kStart + "# b's story\n[[node]]\nid = 8\nhost = 'c' # 'b' is new\n" +
                "[[fabric]]\ncables = [['a', \"c\"]]\n");
  EXPECT_EQ(without_node(text, config.nodes[1]),
            kStart + "# b's story\n[[fabric]]\ncables = [['a', \"b\"]]\n");
}

TEST(Configurations, GiveAHostItsOldIdAndANewOneNobodysThatIsLeaving) {
  proto::ManagerState state;
  for (const auto& [id, host] : {std::pair(4U, "gone"), std::pair(12U, "a")}) {
    proto::NodeRecord& record = *state.add_nodes();
    record.set_node(id);
    record.set_host(host);
  }
  Config config{.nodes = {{.host = "new"}, {.host = "a"}, {.host = "fixed", .id = NodeId{8}}}};
  assign_ids(config, state);
  EXPECT_EQ(config.nodes[0].id, NodeId{16});
  EXPECT_EQ(config.nodes[1].id, NodeId{12});
}

TEST(Configurations, SurviveRandomDamageWithAPrintableMessageOrAGoodResult) {
  const std::string whole = kStart + "label = \"größer\"\ncards = [['3b:00.0']]\n[[node]]\n" +
                            "host = 'b'\n[[fabric]]\ncables = [['a', 'b']]\nspeed = 2.5\n";
  std::mt19937 random(6);
  for (int round = 0; round < 3000; ++round) {
    std::string text = whole;
    for (auto blows = 1 + random() % 3; blows-- > 0;) {
      text[random() % text.size()] =
          random() % 2 == 0 ? static_cast<char>(random()) : whole[random() % whole.size()];
    }
    std::string message = mistake_in(text);
    ASSERT_TRUE(message == "none" || message.starts_with("c.toml:")) << message;
    std::erase(message, '\n');
    ASSERT_EQ(printable(message, SIZE_MAX), message);
  }
}

}  // namespace
}  // namespace porpoise::networkmgr
