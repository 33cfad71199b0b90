// The steps that many tests begin with. Each ends the test if it fails.
#pragma once

#include <porpoise/porpoise.hpp>

#include "tests/rig/cluster.hpp"
#include "tests/rig/expect.hpp"
#include "tests/rig/pattern.hpp"

namespace porpoise::test {

// Numbers that no message holds by chance.
inline constexpr SegmentId kSegment{7101};
inline constexpr InterruptId kInterrupt{7202};
inline constexpr Port kPort{7303};
inline constexpr GroupId kGroup{7404};

inline constexpr AdapterNo kSecondAdapter{1};
/// Whole pages on any machine.
inline constexpr std::size_t kBlock = 64 * kKiB;

/// A cluster, with this process on one node and a peer on another.
struct TwoNodes {
  explicit TwoNodes(ClusterOptions options = {}, const SessionOptions& session = {});

  Cluster cluster;
  Session near;
  Remote<Session> far;
};

/// An exported segment.
LocalSegment offer(const Session& session, std::size_t size = kBlock,
                   const Permissions& permissions = {}, SegmentId id = kSegment);
Remote<LocalSegment> offer(const Remote<Session>& session, std::size_t size = kBlock,
                           const Permissions& permissions = {}, SegmentId id = kSegment);

/// A connection to kSegment on `node`.
RemoteSegment connect_to(const Session& session, NodeId node = kFar, AdapterNo adapter = {});
Remote<RemoteSegment> connect_to(const Remote<Session>& session, NodeId node = kNear,
                                 AdapterNo adapter = {});
/// Whether such a connection can be made.
Result<> try_connect(const Session& session, NodeId node = kFar, AdapterNo adapter = {});
Result<> try_connect(const Remote<Session>& session, NodeId node = kNear, AdapterNo adapter = {});

void fill(const Remote<LocalSegment>& segment, std::uint64_t seed);
Buffer contents(const Remote<LocalSegment>& segment);
Buffer contents(const RemoteSegment& segment);
Buffer contents(const Remote<RemoteSegment>& segment);

/// The next event of a segment or session.
template <class Source>
Event next_event(const Source& source) {
  return ok(source.events().wait(kPatience));
}

template <class Source>
Event next_event(const Remote<Source>& source) {
  return source.call([](const Source& own) { return next_event(own); });
}

/// An interrupt of either kind, or a listener, under the id above.
Remote<Interrupt> make_interrupt(const Remote<Session>& session);
Remote<DataInterrupt> make_data_interrupt(const Remote<Session>& session);
Remote<Listener> make_listener(const Remote<Session>& session, const ListenOptions& options = {});

/// The sending end of kInterrupt on kNear.
Remote<RemoteInterrupt> interrupt_sender(const Remote<Session>& session);
Remote<RemoteDataInterrupt> data_interrupt_sender(const Remote<Session>& session);
void trigger(const Remote<RemoteInterrupt>& sender, unsigned times = 1);

/// Both ends of a channel.
struct Ends {
  Channel near;
  Remote<Channel> far;
};

/// A channel from `near` to `far`. Both ends get the outage_limit of `options`.
Ends open_channel(const Session& near, const Remote<Session>& far,
                  const ChannelOptions& options = {});
Remote<Channel> accept(const Remote<Listener>& listener);

void send(const Remote<Channel>& channel, const Buffer& message);
Result<Buffer> receive(Channel& channel, Timeout timeout = kPatience);
Result<Buffer> receive(const Remote<Channel>& channel, Timeout timeout = kPatience);

/// Sends pattern(size, 0), pattern(size, 1) and so on while they fit, and returns how many.
std::uint64_t send_until_full(Channel& channel, std::size_t size);
/// Takes `count` such messages, and checks them.
void drain(const Remote<Channel>& channel, std::size_t size, std::uint64_t count);

}  // namespace porpoise::test
