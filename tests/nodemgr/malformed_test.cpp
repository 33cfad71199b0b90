// A real node manager, spoken to by something that is not libsisci.
#include <sys/mman.h>
#include <sys/socket.h>

#include <random>

#include "sisci/local/blocking_client.hpp"
#include "sisci/local/message_socket.hpp"
#include "tests/rig/procfs.hpp"
#include "tests/rig/steps.hpp"
#include "tests/rig/wait.hpp"

namespace porpoise::test {
namespace {

constexpr local::RequestId kId{77};

class Malformed : public testing::Test, protected TwoNodes {
 protected:
  [[nodiscard]] local::BlockingClient dial() const {
    return ok(local::BlockingClient::connect(cluster.runtime_dir(), kNear));
  }

  /// The manager's answer to raw bytes, which may be more than send_packet() allows.
  [[nodiscard]] Result<local::Done> answer_to(const std::string& bytes) const {
    EXPECT_EQ(::send(client.descriptor(), bytes.data(), bytes.size(), 0), std::ssize(bytes));
    return next_answer();
  }

  [[nodiscard]] Result<local::Done> next_answer() const {
    EXPECT_TRUE(readable(client.descriptor(), kPatience));
    os::Packet packet;
    EXPECT_EQ(os::receive_packet(client.descriptor(), packet), os::Io::done);
    return local::as_reply<local::Done>(local::decode(packet).message);
  }

  void TearDown() override {
    const LocalSegment segment = offer(near);
    EXPECT_OK(try_connect(far)) << "the manager no longer serves others";
  }

  local::BlockingClient client = dial();
};

TEST_F(Malformed, PacketsAreRefusedWithTheirFault) {
  const std::string good = local::encode(kId, local::Follow{kFar}).bytes;
  std::string unknown_type = good;
  unknown_type[6] = 100;
  EXPECT_FAILS(answer_to("GET / HTTP/1.1\r\n\r\n"), Errc::protocol_error, "malformed", "libsisci");
  EXPECT_FAILS(answer_to(good.substr(0, good.size() - 1)), Errc::protocol_error, "do not fit");
  EXPECT_FAILS(answer_to(unknown_type), Errc::protocol_error, "no type 100");
  EXPECT_FAILS(answer_to(good + std::string(100'000, 'x')), Errc::protocol_error, "64 KiB");
  EXPECT_FAILS(answer_to(local::encode(kId, local::Done{}).bytes), Errc::protocol_error, "reply");
  EXPECT_OK(answer_to(good));
}

TEST_F(Malformed, AnotherVersionIsRefusedWithBothNumbers) {
  std::string hello = local::encode(kId, local::Hello{}).bytes;
  hello[4] = 9;
  EXPECT_FAILS(answer_to(hello), Errc::version_mismatch, "version 9", "version 1");
}

TEST_F(Malformed, RequestsThatNoLibraryWouldMakeAreRefused) {
  const local::EntryHandle handle{1};
  const local::Far to{kFar, {}};
  EXPECT_FAILS(client.ask(local::Register{.kind = local::Kind{99}}), Errc::protocol_error, "kind");
  EXPECT_FAILS(client.ask(local::Register{.id = 1ULL << 32}), Errc::invalid_argument, "32 bits");
  EXPECT_FAILS(client.ask(local::Update{handle}), Errc::not_found, "entry");
  EXPECT_FAILS(client.ask(local::Allocate{UINT64_MAX}), Errc::out_of_memory, "ask for less");
  EXPECT_FAILS(client.ask(local::Follow{NodeId{5}}), Errc::no_such_node, "4, 8");
  EXPECT_FAILS(client.ask(local::Connect{.far = {kFar, AdapterNo{200}}}), Errc::no_such_adapter);
  EXPECT_FAILS(client.ask(local::Connect{.far = to, .key = {local::Kind::port, 1}}),
               Errc::invalid_argument, "0 bytes");
  EXPECT_OK(client.ask(local::Register{.handle = handle, .id = 5, .exported = 1}));
  EXPECT_FAILS(client.ask(local::Register{.handle = handle}), Errc::protocol_error, "handle");
  EXPECT_FAILS(RemoteSegment::connect(near, kNear, SegmentId{5}), Errc::not_found, "not exported");
}

TEST_F(Malformed, SharingIsOnlyForSegmentsWithMemory) {
  const local::EntryHandle handle{1};
  const os::Memory memory = ok(client.ask(local::Allocate{100})).memory;
  EXPECT_FAILS(client.ask(local::Register{.contents = {memory, 100}}), Errc::protocol_error,
               "page");
  EXPECT_FAILS(client.ask(local::Register{.kind = local::Kind::port, .shared = true}),
               Errc::protocol_error, "kind");
  EXPECT_OK(client.ask(local::Register{.handle = handle, .id = 5}));
  EXPECT_FAILS(client.ask(local::Share{handle}), Errc::protocol_error, "memory");
  EXPECT_OK(client.ask(local::Update{.handle = handle, .contents = {memory}}));
  EXPECT_OK(client.ask(local::Share{handle}));
  EXPECT_FAILS(client.ask(local::Update{.handle = handle, .contents = {memory}}),
               Errc::protocol_error, "keeps its memory");
  EXPECT_FAILS(client.ask(local::Join{handle, 5}), Errc::protocol_error, "handle");
  EXPECT_FAILS(client.ask(local::KeepEnd{handle}), Errc::protocol_error, "no end");
}

TEST_F(Malformed, MemoryThatCouldShrinkOrIsTooShortIsNotAccepted) {
  const os::Memory own{.fd = os::share(os::Fd(::memfd_create("own", 0))), .size = kBlock};
  ASSERT_EQ(::ftruncate(own.fd->get(), kBlock), 0);
  EXPECT_FAILS(client.ask(local::Register{.contents = {own}}), Errc::permission_denied, "allocate");

  os::Memory overstated = ok(client.ask(local::Allocate{kBlock})).memory;
  overstated.size *= 2;
  EXPECT_FAILS(client.ask(local::Register{.contents = {overstated}}), Errc::permission_denied);
  EXPECT_NE(::ftruncate(overstated.fd->get(), 0), 0);
}

TEST_F(Malformed, RandomRequestsAreAllAnsweredAndLeaveNothingBehind) {
  const pid_t manager = cluster.status(kNear).pid;
  const std::array<local::Message, 6> samples{
      local::Register{.id = 3}, local::Allocate{100},        local::Update{},
      local::ListEntries{},     local::Connect{{kNear, {}}}, local::Unregister{}};
  const std::size_t descriptors = descriptor_count(manager);
  std::mt19937 random(5);
  for (int round = 0; round < 3000; ++round) {
    os::Packet packet = local::encode(kId, samples[random() % samples.size()]);
    for (auto damage = random() % 4; damage != 0; --damage) {
      // Past the header, so that it keeps its id and never turns into Stop.
      packet.bytes[12 + random() % (packet.bytes.size() - 12)] = static_cast<char>(random() % 7);
    }
    if (random() % 8 == 0) {
      packet.fds.push_back(ok(os::Doorbell::create()).shared());
    }
    ASSERT_EQ(os::send_packet(client.descriptor(), packet), os::Io::done);
    std::ignore = next_answer();
    ASSERT_FALSE(HasFailure()) << "round " << round;
  }
  client = dial();
  EXPECT_TRUE(eventually([&] {
    return cluster.status(kNear).memory_bytes == 0 && descriptor_count(manager) <= descriptors;
  }));
}

TEST_F(Malformed, AClientThatNeverReadsIsThrottledAndStallsNobody) {
  const os::Packet request = local::encode(kId, local::GetStatus{});
  const auto accepts_more = [&] {
    return eventually([&] { return os::send_packet(client.descriptor(), request) == os::Io::done; },
                      500ms);
  };
  int sent = 0;
  while (sent < 100'000 && accepts_more()) {
    ++sent;
  }
  EXPECT_LT(sent, 100'000);
}

}  // namespace
}  // namespace porpoise::test
