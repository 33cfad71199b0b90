// One user asks and takes all that it can. Another, the test itself, must hardly notice.
// The manager is stopped while both queue up, so that order decides and not time.
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>

#include "sisci/local/blocking_client.hpp"
#include "sisci/os/descriptor_limit.hpp"
#include "supersockets/wire.hpp"
#include "tests/rig/needs.hpp"
#include "tests/rig/steps.hpp"

namespace porpoise::test {
namespace {

using Lines = std::vector<local::BlockingClient>;

constexpr local::RequestId kAnyRequest{1};
constexpr std::size_t kLines = 100;
constexpr std::size_t kRequestsOnEach = 50;

local::Connect call_to_far(std::string greeting) {
  return {.far = {kFar}, .key = {local::Kind::segment, 1}, .greeting = std::move(greeting)};
}

void queue_on_each(Lines& lines, const local::Message& request) {
  for (const local::BlockingClient& line : lines) {
    for (std::size_t count = 0; count < kRequestsOnEach; ++count) {
      os::send_packet(line.descriptor(), local::encode(kAnyRequest, request));
    }
  }
}

template <class T>
T next_message(const local::BlockingClient& line) {
  os::Packet packet;
  EXPECT_TRUE(readable(line.descriptor(), kPatience));
  os::receive_packet(line.descriptor(), packet);
  return ok(local::as_reply<T>(local::decode(packet).message));
}

class Flood : public testing::Test {
 protected:
  void SetUp() override { NEEDS_ROOT(); }

  void start_cluster(const std::string& descriptors = "4096") const {
    ASSERT_TRUE(exits(run({"prlimit", "--nofile=" + descriptors, program("porpoise"), "local", "up",
                           "--no-manager"},
                          cluster.environment()),
                      0));
  }

  [[nodiscard]] local::BlockingClient dial(NodeId node) const {
    auto line = ok(local::BlockingClient::connect(cluster.runtime_dir(), node));
    ok(line.ask(local::Hello{}));
    return line;
  }

  /// Up to `count` sessions of `user`. Any refusal must name the limit.
  [[nodiscard]] Remote<Lines> lines_of(uid_t user, std::size_t count) const {
    return Peer({.user = User{user, user}})
        .make(
            [](const std::string& directory, std::size_t wanted) {
              os::raise_descriptor_limit();
              Lines lines;
              while (lines.size() < wanted) {
                auto line = ok(local::BlockingClient::connect(directory, kNear));
                if (const auto welcome = line.ask(local::Hello{}); !welcome) {
                  EXPECT_TRUE(mentions(welcome.error().message(), {"reached", "ulimit -Hn"}));
                  break;
                }
                lines.push_back(std::move(line));
              }
              return lines;
            },
            cluster.runtime_dir().string(), count);
  }

  /// Its holder has the handle 0.
  [[nodiscard]] local::BlockingClient share_a_segment() const {
    auto owner = dial(kNear);
    const auto memory = ok(owner.ask(local::Allocate{1})).memory;
    ok(owner.ask(
        local::Register{{}, local::Kind::segment, 1, Permissions::everyone(), 1, {memory}}));
    ok(owner.ask(local::Share{}));
    return owner;
  }

  void expect_service() const {
    const auto segment = offer(cluster.open(kFar));
    EXPECT_OK(try_connect(cluster.open(kNear)));
  }

  Cluster cluster{{.nodes = 0}};
};

TEST_F(Flood, OfRequestsOnManySessionsGetsOneTurnAmongTheUsers) {
  start_cluster();
  const auto flooder = lines_of(61'001, kLines);
  const auto own = dial(kNear);
  {
    const Stopped stopped(cluster.status(kNear).pid);
    flooder.call([](Lines& lines) { queue_on_each(lines, local::Follow{NodeId{400}}); });
    os::send_packet(own.descriptor(), local::encode(kAnyRequest, local::GetStatus{}));
  }
  const auto refusals = next_message<local::Status>(own).refusals;
  EXPECT_LE(refusals.empty() ? 0 : refusals.front().count, kRequestsOnEach);
}

TEST_F(Flood, OfCallsToAnotherNodeDoesNotQueueAheadOfOthers) {
  start_cluster("8192");
  auto owner = dial(kFar);
  const auto memory = ok(owner.ask(local::Allocate{1})).memory;
  ok(owner.ask(local::Register{{}, local::Kind::segment, 1, Permissions::everyone(), 1, {memory}}));
  const auto flooder = lines_of(61'001, 10);
  auto own = dial(kNear);
  {
    const Stopped stopped(cluster.status(kFar).pid);
    flooder.call([](Lines& lines) {
      queue_on_each(lines, call_to_far("flood"));
      for (local::BlockingClient& line : lines) {
        std::ignore = line.ask(local::GetStatus{});
      }
    });
    os::send_packet(own.descriptor(), local::encode({}, call_to_far("mine")));
    ok(own.ask(local::GetStatus{}));
  }
  std::size_t ahead = 0;
  while (next_message<local::Incoming>(owner).greeting != "mine") {
    ++ahead;
  }
  EXPECT_LE(ahead, 2 * kRequestsOnEach);
}

TEST_F(Flood, OfConnectionsKeepsNobodyOut) {
  start_cluster();
  const Peer flooder({.user = User{61'001, 61'001}});
  const pid_t manager = cluster.status(kNear).pid;
  std::optional<Stopped> stopped(std::in_place, manager);
  flooder.call(
      [](const std::string& directory) {
        const auto sockets = ok(os::SocketDirectory::open(directory));
        while (sockets.connect(local::node_file(kNear, "sock"))) {
        }
      },
      cluster.runtime_dir().string());
  const auto victim = asleep_in([&] { expect_service(); });
  stopped.reset();
}

TEST_F(Flood, OfRepliesThatAreNeverReadCountsAgainstTheQuota) {
  start_cluster("400");
  const auto flooder = lines_of(61'001, 10);
  flooder.call([](Lines& lines) {
    for (int round = 0; round < 20; ++round) {
      // Without descriptors at first, to fill the socket.
      queue_on_each(lines, round < 6 ? local::Message(local::GetStatus{}) : local::Allocate{1});
      std::this_thread::sleep_for(kMoment);
    }
  });
  expect_service();
}

TEST_F(Flood, OfCallsToASilentNodeIsNotKeptForEver) {
  start_cluster();
  const auto own = dial(kNear);
  const Stopped stopped(cluster.status(kFar).pid);
  for (int count = 0; count < 100; ++count) {
    os::send_packet(own.descriptor(), local::encode(kAnyRequest, call_to_far("")));
  }
  int never_dialled = 0;
  for (int count = 0; count < 100; ++count) {
    os::Packet packet;
    ASSERT_TRUE(readable(own.descriptor(), kPatience));
    os::receive_packet(own.descriptor(), packet);
    const auto end = local::as_reply<local::ConnectionEnd>(local::decode(packet).message);
    ASSERT_TRUE(fails(end, Errc::node_unreachable, {}));
    never_dialled += mentions(end.error().message(), {"32 calls"}) ? 1 : 0;
  }
  EXPECT_EQ(never_dialled, 100 - 32);
}

TEST_F(Flood, OfChangesDoesNotPileUpForAHolderThatReadsNothing) {
  start_cluster();
  const auto deaf = share_a_segment();
  auto busy = dial(kNear);
  ok(busy.ask(local::Join{.id = 1}));
  Result<local::Done> outcome;
  for (int count = 0; count < 10'000 && outcome; ++count) {
    outcome = busy.ask(local::Update{.offered = 1});
  }
  EXPECT_FAILS(outcome, Errc::refused, "far behind");
}

TEST_F(Flood, OfHoldsOnOneSegmentMeetsALimit) {
  start_cluster();
  auto owner = share_a_segment();
  for (std::uint32_t handle = 1; handle < 1024; ++handle) {
    ok(owner.ask(local::Join{.handle = local::EntryHandle{handle}, .id = 1}));
  }
  EXPECT_FAILS(owner.ask(local::Join{.handle = local::EntryHandle{1024}, .id = 1}),
               Errc::limit_reached, "1024 holders");
}

os::Fd socket_connected_to_itself() {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  os::Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  EXPECT_TRUE(::bind(socket.get(), name, size) == 0 &&
              ::getsockname(socket.get(), name, &size) == 0 &&
              ::connect(socket.get(), name, size) == 0);
  return socket;
}

/// A program that tells the broker of `count` sockets, and returns once it has been heard.
os::Fd list_sockets(const std::filesystem::path& runtime_dir, int socket, std::uint64_t count) {
  using Kind = sockets::Message::Kind;
  os::Fd line = ok(os::SocketDirectory::open(runtime_dir))
                    .connect(local::node_file(kNear, sockets::kBrokerExtension))
                    .value();
  const auto send = [&](const sockets::Message& message, int fd) {
    while (sockets::send_mail(line.get(), message, std::array{fd}) == EAGAIN) {
      std::this_thread::yield();
    }
  };
  const os::Fd mailbox(::memfd_create("mailbox", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  EXPECT_EQ(::ftruncate(mailbox.get(), sizeof(sockets::Mailbox)), 0);
  ::fcntl(mailbox.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
  send({.kind = Kind::hello}, mailbox.get());
  for (std::uint64_t id = 1; id <= count; ++id) {
    send({.kind = Kind::list, .id = sockets::SocketId{id}}, socket);
  }
  send({.kind = Kind::evict}, socket);
  EXPECT_TRUE(readable(line.get(), kPatience));
  return line;
}

TEST_F(Flood, OfSocketsIsListedUpToALimitForTheUser) {
  start_cluster();
  const os::Fd socket = socket_connected_to_itself();
  const std::array programs{list_sockets(cluster.runtime_dir(), socket.get(), 60'000),
                            list_sockets(cluster.runtime_dir(), socket.get(), 60'000)};
  auto own = dial(kNear);
  std::size_t listed = 0;
  for (std::optional next = local::ListSockets{}; next;) {
    const local::SocketPage page = ok(own.ask(*next));
    for (const local::SocketUser& user : page.programs) {
      listed += user.sockets.size();
    }
    next = page.next;
  }
  EXPECT_EQ(listed, 100'000U);
}

TEST_F(Flood, OfSessionsBySeveralUsersLeavesRoomForTheAdmin) {
  start_cluster("400");
  const auto first = lines_of(61'001, 400);
  const auto second = lines_of(61'002, 400);
  EXPECT_EQ(first.call([](Lines& lines) { return lines.size(); }), 300U);
  EXPECT_EQ(second.call([](Lines& lines) { return lines.size(); }), 50U);
  EXPECT_EQ(cluster.status(kNear).programs, 350U);
}

}  // namespace
}  // namespace porpoise::test
