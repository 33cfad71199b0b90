// Managers that meet over TCP, as those on different hosts do. Here they share a host and shm.
#include <netinet/in.h>
#include <sys/socket.h>

#include <list>

#include "tests/rig/steps.hpp"
#include "tests/rig/syscall.hpp"

namespace porpoise::test {
namespace {

std::string unused_loopback_address() {
  const os::Fd socket(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  checked(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size), "bind");
  checked(::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size), "name");
  return "127.0.0.1:" + text(ntohs(address.sin_port));
}

struct DistantManagers : testing::Test {
  std::filesystem::path make_authority(const char* name) {
    std::filesystem::path dir = scratch.path() / name;
    const auto script =
        canonical(this_executable().parent_path() / "../project_scripts/make-certificates");
    EXPECT_TRUE(exits(run({script, dir, "4", "8", "12"}), 0));
    return dir;
  }

  Arguments command(NodeId node, const std::filesystem::path& keys) {
    Arguments words{program("dis_nodemgr"), "--node",         text(node), "--listen",
                    addresses.at(node),     "--certificates", keys};
    for (const auto& [peer, address] : addresses) {
      words.insert(words.end(), {"--peer", text(peer) + "=" + address});
    }
    return words;
  }

  Session start(NodeId node, const std::filesystem::path& keys) {
    managers.emplace_back(command(node, keys), cluster.environment());
    const SessionOptions options{.node = node, .runtime_dir = cluster.runtime_dir()};
    EXPECT_TRUE(eventually([&] { return Session::open(options).has_value(); }));
    return cluster.open(node);
  }

  TempDir scratch;
  std::filesystem::path certificates = make_authority("ours");
  std::map<NodeId, std::string> addresses{{kNear, unused_loopback_address()},
                                          {kFar, unused_loopback_address()}};
  std::list<Process> managers;
  Cluster cluster{{.nodes = 0}};
};

TEST_F(DistantManagers, ConnectProgramsWithCertificatesOfOneAuthority) {
  const Session near = start(kNear, certificates);
  EXPECT_FAILS(near.probe(kFar), Errc::node_unreachable, addresses[kFar]);
  const auto segment = offer(start(kFar, certificates));
  ok(connect_to(near).put(0, pattern(kBlock, 1)));
  EXPECT_TRUE(has_pattern(ok(segment.map()).bytes(), 1));
}

TEST_F(DistantManagers, RefuseACertificateOfAnotherAuthority) {
  const Session far = start(kFar, certificates);
  // It trusts our authority, so only the far side can object.
  const auto foreign = make_authority("theirs");
  copy_file(certificates / "ca.pem", foreign / "ca.pem",
            std::filesystem::copy_options::overwrite_existing);
  const Session near = start(kNear, foreign);
  EXPECT_FAILS(near.probe(kFar), Errc::node_unreachable, "certificate");
  EXPECT_FAILS(far.probe(kNear), Errc::node_unreachable, "certificate");
}

TEST_F(DistantManagers, RefuseTheCertificateOfAnotherNode) {
  rename(certificates / "node-12.pem", certificates / "node-4.pem");
  rename(certificates / "node-12.key", certificates / "node-4.key");
  const Session far = start(kFar, certificates);
  const Session near = start(kNear, certificates);
  EXPECT_FAILS(near.probe(kFar), Errc::permission_denied, "node-4");
  EXPECT_FAILS(far.probe(kNear), Errc::node_unreachable);
}

TEST_F(DistantManagers, SayWhatIsWrongWithTheirOptions) {
  const auto refuses = [&](const Arguments& more, const Words& words) {
    Arguments all{program("dis_nodemgr"), "--node", "4"};
    all.insert(all.end(), more.begin(), more.end());
    return exits(run(all, cluster.environment()), 1, words);
  };
  EXPECT_TRUE(refuses({"--peer", "host-b"}, {"ID=HOST"}));
  EXPECT_TRUE(refuses({"--peer", "8=host-b:99999"}, {"not an address"}));
  EXPECT_TRUE(refuses({"--peer", "8=a", "--peer", "8=b"}, {"two --peer"}));
  EXPECT_TRUE(refuses({"--fabric", "ntb", "--nodes", "8"}, {"--peer"}));
  EXPECT_TRUE(refuses({"--devices", "00:08.0"}, {"ntb"}));
  EXPECT_TRUE(exits(run(command(kNear, scratch.path()), cluster.environment()), 1,
                    {"ca.pem", "porpoise config init"}));
  const Session far = start(kFar, certificates);
  addresses[kNear] = addresses[kFar];
  EXPECT_TRUE(exits(run(command(kNear, certificates), cluster.environment()), 1, {"port is free"}));
}

}  // namespace
}  // namespace porpoise::test
