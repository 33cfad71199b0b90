// A program that speaks the local protocol by hand: to a node manager, and through it to a session
// of libsisci. It passes on any descriptor that it gets, and writes to any.
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <porpoise/porpoise.hpp>

#include "sisci/channel/handshake.hpp"
#include "sisci/local/codec.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/fuzz/targets/live_node.hpp"

namespace porpoise::fuzz {
namespace {

enum class Move : std::uint8_t { send, write, drop, count };
enum Held : std::uint8_t { first_socket, second_socket, a_bell, a_file, first_received };

/// An honest program, with one of everything under the id 1.
struct Resident {
  LiveNode node;
  Session session = must(Session::open({.runtime_dir = node.runtime_dir()}));
  LocalSegment segment = must(LocalSegment::create(session, SegmentId{1}, 4096));
  Listener listener = must(Listener::create(session, Port{1}));
  Interrupt interrupt = must(Interrupt::create(session, InterruptId{1}));
  DataInterrupt data_interrupt = must(DataInterrupt::create(session, InterruptId{1}));
  Result<> exported = segment.export_on();
  local::Status at_rest = node.status();

  /// Takes a little of whatever has come. With `to_the_end`, of senders that have gone, all.
  void serve(std::vector<Channel>& channels, bool to_the_end) {
    std::array<std::byte, DataInterrupt::kMaxSize> buffer{};
    while (auto channel = listener.accept(kNoWait)) {
      channels.push_back(std::move(*channel));
    }
    for (Channel& channel : channels) {
      std::ignore = channel.read(buffer, kNoWait);
      std::ignore = channel.try_send(Bytes(buffer).first(60));
    }
    std::ignore = interrupt.wait(kNoWait);
    while (data_interrupt.wait(buffer, kNoWait) && to_the_end) {
    }
  }
};

class Stranger {
 public:
  explicit Stranger(const LiveNode& node)
      : held_{node.dial("sock"), node.dial("sock"),
              os::share(os::Fd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))),
              os::share(os::Fd(::memfd_create("unsealed", MFD_CLOEXEC)))} {}

  void move(Input step) {
    const auto move = static_cast<Move>(step.take() % static_cast<int>(Move::count));
    os::SharedFd& target = choose(step);
    if (move == Move::send) {
      os::Packet packet;
      packet.fds.resize(step.take() % 4);
      std::generate(packet.fds.begin(), packet.fds.end(), [&] { return choose(step); });
      packet.bytes = step.rest();
      os::send_packet(target->get(), packet);
    } else if (move == Move::write) {
      const auto offset = step.take<std::uint16_t>();
      std::ignore = ::pwrite(target->get(), step.rest().data(), step.rest().size(), offset);
    } else {
      target = held_[a_file];
    }
  }

  void collect_descriptors() {
    for (std::size_t index = 0; index < held_.size(); ++index) {
      for (os::Packet packet; os::receive_packet(held_[index]->get(), packet) == os::Io::done;) {
        held_.insert(held_.end(), packet.fds.begin(), packet.fds.end());
      }
    }
  }

 private:
  os::SharedFd& choose(Input& step) { return held_[step.take() % held_.size()]; }

  std::vector<os::SharedFd> held_;
};

void talk_to_manager(Input input) {
  static Resident resident;
  std::vector<Channel> channels;
  {
    Stranger stranger(resident.node);
    for (const Input& step : input.steps(24)) {
      stranger.move(step);
      // Once through the manager, and once through the session's service thread too.
      resident.node.status();
      std::ignore = resident.session.link({});
      stranger.collect_descriptors();
      resident.serve(channels, false);
    }
  }
  const std::jthread sweeper([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      resident.serve(channels, true);
      channels.clear();
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  });
  resident.node.await_release(resident.at_rest.users.at(0).objects, resident.at_rest.memory);
}

std::string request(local::Message message, const std::string& descriptors = {},
                    Held to = first_socket) {
  return raw(Move::send, to, static_cast<std::uint8_t>(descriptors.size())) + descriptors +
         local::encode(local::RequestId{1}, std::move(message)).bytes;
}

Seeds segment_steps() {
  constexpr auto kAllocated = static_cast<Held>(first_received);
  const local::Contents contents{{.fd = os::share(os::Fd()), .size = 4096}};
  const local::EntryHandle handle{1};
  return {
      request(local::Allocate{4096}),
      request(local::Register{handle, local::Kind::segment, 7, {}, 3, contents}, raw(kAllocated)),
      request(local::Share{handle}),
      request(local::Join{handle, 7}, {}, second_socket),
      request(local::Connect{.far = {LiveNode::kId}, .key = {local::Kind::segment, 7}}),
      request(local::Update{handle, 0, 1}),
      request(local::ListEntries{}),
      request(local::Unregister{handle})};
}

/// Connects, commits with its doorbells, and forges a first record.
Seeds ring_steps(local::Kind kind, std::size_t largest) {
  constexpr auto kTether = static_cast<Held>(first_received);
  constexpr auto kFarInbox = static_cast<Held>(first_received + 2);
  const ring::Geometry geometry(largest);
  local::Connect call{{LiveNode::kId}, {kind, 1}, geometry.inbox_bytes(), geometry.inbox_bytes()};
  call.greeting = local::pack(detail::Greeting{ring::kLayoutVersion, largest, largest, 5}).bytes;
  return {request(call), request(local::GetStatus{}),
          raw(Move::send, kTether, std::uint8_t{2}, a_bell, a_bell, fabric::Notice::Kind::attached,
              Errc{}, std::uint32_t{0}, true, true),
          raw(Move::write, kFarInbox, static_cast<std::uint16_t>(geometry.cell_offset(0)),
              ring::Tag::of(0, ring::Form::in_cell, 8)),
          request(local::GetStatus{})};
}

Seeds conversations() {
  return {in_steps(segment_steps()),
          in_steps(ring_steps(local::Kind::port, 256)),
          in_steps(ring_steps(local::Kind::interrupt, 256)),
          in_steps(ring_steps(local::Kind::data_interrupt, 1 << 14)),
          in_steps({request(local::Connect{{LiveNode::kId}, {local::Kind::segment, 1}}),
                    request(local::Connect{{LiveNode::kId}, {local::Kind::group, 1}, 0, 4096})}),
          in_steps({request(local::Hello{}), request(local::SetLink{AdapterNo{1}, false}),
                    request(local::SetSockets{.rules = "deny :22"}), request(local::ListSockets{}),
                    request(local::GetSockets{}), request(local::Probe{{LiveNode::kId}}),
                    request(local::Follow{LiveNode::kId}), request(local::ReportTraffic{{1, 2}})})};
}

}  // namespace

Target node_manager() { return {"node_manager", talk_to_manager, conversations}; }

}  // namespace porpoise::fuzz
