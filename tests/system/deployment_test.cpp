// Clusters of unusual size, and in unusual places.
#include <sys/mount.h>

#include <set>

#include "tests/rig/needs.hpp"
#include "tests/rig/syscall.hpp"
#include "tests/system/workload.hpp"

namespace porpoise::test {
namespace {

// Names the data that one node sends to another.
std::uint64_t seed_of(NodeId from, NodeId to) {
  return static_cast<std::uint64_t>(from) << 16 | static_cast<std::uint64_t>(to);
}

// A program that sends a block to every other node by DMA, and then says so on a channel.
class Member {
 public:
  explicit Member(const Session& session)
      : session_(session),
        inbox_(offer(session, (session.nodes().size() + 1) * kBlock)),
        listener_(ok(Listener::create(session, kPort))) {}

  void exchange() {
    for (const NodeId node : session_.nodes()) {
      if (node != session_.node()) {
        send_to(node);
      }
    }
    std::set<NodeId> heard;
    while (heard.size() < channels_.size()) {
      ASSERT_TRUE(heard.insert(hear_one()).second);
    }
  }

 private:
  static std::size_t slot_of(NodeId node) { return static_cast<std::size_t>(node) / 4 * kBlock; }

  void send_to(NodeId node) {
    const Buffer block = pattern(kBlock, seed_of(session_.node(), node));
    auto queue = ok(DmaQueue::create(session_));
    const auto& segment = connections_.emplace_back(connect_to(session_, node));
    ok(queue.push(block, segment, slot_of(session_.node())));
    ok(queue.wait(kPatience));
    auto& channel =
        channels_.emplace_back(ok(Channel::connect(session_, node, kPort, {.max_message = 256})));
    ok(channel.send(ConstBytes(block).first(200), kPatience));
  }

  NodeId hear_one() {
    auto channel = ok(listener_.accept(kPatience));
    const std::uint64_t seed = seed_of(channel.peer(), session_.node());
    EXPECT_TRUE(same_bytes(ok(receive(channel)), pattern(200, seed)));
    const auto slot = ok(inbox_.map({.offset = slot_of(channel.peer()), .size = kBlock}));
    EXPECT_TRUE(has_pattern(slot.bytes(), seed));
    return channel.peer();
  }

  const Session& session_;
  LocalSegment inbox_;
  Listener listener_;
  std::vector<RemoteSegment> connections_;
  std::vector<Channel> channels_;
};

TEST(Deployment, SixteenNodesTalkAllToAll) {
  const Cluster cluster({.nodes = 16});
  const auto nodes = cluster.open(kNear).nodes();
  ASSERT_EQ(nodes.size(), 16U);
  std::vector<Remote<Session>> sessions;
  std::vector<Remote<Member>> members;
  for (const NodeId node : nodes) {
    sessions.push_back(cluster.start(node));
    members.push_back(sessions.back().make([](Session& own) { return Member(own); }));
  }
  std::vector<Pending<void>> exchanges;
  for (const auto& member : members) {
    exchanges.push_back(member.start([](Member& own) { own.exchange(); }));
  }
  for (const auto& exchange : exchanges) {
    exchange.get();
  }
}

// Has each program use what the other offers.
void expect_full_service(const Remote<Session>& near, const Remote<Session>& far) {
  for (const auto& [user, owner, node] :
       {std::tuple(&near, &far, kFar), std::tuple(&far, &near, kNear)}) {
    const auto offerings = Offerings::on(*owner);
    const auto uses = user->make([](Session& own, NodeId to) { return Uses(own, to); }, node);
    uses.call([](Uses& own) { own.exercise(1); });
    const auto channel = expect_exercised(offerings, 1);
    const auto echo = Echo::on(channel);
    EXPECT_OK(uses.call([](Uses& own) { return Traffic(own.channel).finish(); }));
  }
}

TEST(Deployment, ARuntimeDirectoryMayBeTooLongForASocketAddress) {
  const Cluster cluster({.directory = std::string(120, 'd') + "/with spaces & 100% odd#name?"});
  expect_full_service(cluster.start(kNear), cluster.start(kFar));
  EXPECT_TRUE(exits(cluster.porpoise({"status"}), 0));
}

// Runs in new namespaces: leaves the runtime directory at `here` only, and starts a manager on it.
Process start_contained_manager(const std::string& shared, const std::string& here, NodeId node) {
  EXPECT_EQ(::getpid(), 1);
  checked(::mount(shared.c_str(), here.c_str(), nullptr, MS_BIND, nullptr), "bind mount");
  for (const char* hidden : {shared.c_str(), "/dev/shm"}) {
    checked(::mount("tmpfs", hidden, "tmpfs", 0, nullptr), "mount tmpfs");
  }
  return Process(
      {program("dis_nodemgr"), "--node", text(node), "--nodes", "4,8", "--runtime-dir", here});
}

// A node manager and its program, in mount, PID and network namespaces of their own.
struct Container {
  Container(const Cluster& cluster, NodeId node)
      : manager(Peer({.isolated = true})
                    .make([](auto... given) { return start_contained_manager(given...); },
                          cluster.runtime_dir().string(), mount_point.path().string(), node)),
        session(manager.peer().make(
            [](const SessionOptions& options) {
              EXPECT_TRUE(eventually([&] { return Session::open(options).has_value(); }));
              return ok(Session::open(options));
            },
            SessionOptions{.node = node, .runtime_dir = mount_point.path()})) {}

  TempDir mount_point;
  Remote<Process> manager;
  Remote<Session> session;
};

TEST(Deployment, NodesInSeparateNamespacesNeedOnlyTheRuntimeDirectory) {
  NEEDS_ROOT();
  NEEDS(run({"unshare", "--mount-proc", "--pid", "--net", "--fork", "true"}).status == 0,
        "permission to make namespaces");
  const Cluster cluster({.nodes = 0});
  const Container near(cluster, kNear);
  const Container far(cluster, kFar);
  expect_full_service(near.session, far.session);

  const auto segment = offer(far.session);
  const auto connection = connect_to(near.session, kFar);
  far.session.peer().kill();
  EXPECT_EQ(next_event(connection), (Event{EventKind::lost, kFar}));
}

}  // namespace
}  // namespace porpoise::test
