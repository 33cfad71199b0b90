#include "tests/rig/steps.hpp"

namespace porpoise::test {

TwoNodes::TwoNodes(ClusterOptions options, const SessionOptions& session)
    : cluster(std::move(options)),
      near(cluster.open(kNear, session)),
      far(cluster.start(kFar, session)) {}

LocalSegment offer(const Session& session, std::size_t size, const Permissions& permissions,
                   SegmentId id) {
  auto segment = ok(LocalSegment::create(session, id, size, permissions));
  ok(segment.export_on());
  return segment;
}

Remote<LocalSegment> offer(const Remote<Session>& session, std::size_t size,
                           const Permissions& permissions, SegmentId id) {
  return session.make([](const Session& own, auto... rest) { return offer(own, rest...); }, size,
                      permissions, id);
}

RemoteSegment connect_to(const Session& session, NodeId node, AdapterNo adapter) {
  return ok(RemoteSegment::connect(session, node, kSegment, {.adapter = adapter}));
}

Remote<RemoteSegment> connect_to(const Remote<Session>& session, NodeId node, AdapterNo adapter) {
  return session.make([](const Session& own, auto... rest) { return connect_to(own, rest...); },
                      node, adapter);
}

Result<> try_connect(const Session& session, NodeId node, AdapterNo adapter) {
  return verdict(RemoteSegment::connect(session, node, kSegment, {.adapter = adapter}));
}

Result<> try_connect(const Remote<Session>& session, NodeId node, AdapterNo adapter) {
  return session.call([](const Session& own, auto... rest) { return try_connect(own, rest...); },
                      node, adapter);
}

void fill(const Remote<LocalSegment>& segment, std::uint64_t seed) {
  segment.call([](LocalSegment& own, std::uint64_t given) { fill(ok(own.map()).bytes(), given); },
               seed);
}

Buffer contents(const Remote<LocalSegment>& segment) {
  return segment.call([](const LocalSegment& own) {
    const auto mapping = ok(own.map());
    return Buffer(mapping.bytes().begin(), mapping.bytes().end());
  });
}

Buffer contents(const RemoteSegment& segment) {
  Buffer bytes(segment.size(), std::byte{0xee});
  ok(segment.get(0, bytes));
  return bytes;
}

Buffer contents(const Remote<RemoteSegment>& segment) {
  return segment.call([](const RemoteSegment& own) { return contents(own); });
}

Remote<Interrupt> make_interrupt(const Remote<Session>& session) {
  return session.make([](const Session& own) { return ok(Interrupt::create(own, kInterrupt)); });
}

Remote<DataInterrupt> make_data_interrupt(const Remote<Session>& session) {
  return session.make(
      [](const Session& own) { return ok(DataInterrupt::create(own, kInterrupt)); });
}

Remote<Listener> make_listener(const Remote<Session>& session, const ListenOptions& options) {
  return session.make([](const Session& own,
                         ListenOptions given) { return ok(Listener::create(own, kPort, given)); },
                      options);
}

Remote<RemoteInterrupt> interrupt_sender(const Remote<Session>& session) {
  return session.make(
      [](const Session& own) { return ok(RemoteInterrupt::connect(own, kNear, kInterrupt)); });
}

Remote<RemoteDataInterrupt> data_interrupt_sender(const Remote<Session>& session) {
  return session.make(
      [](const Session& own) { return ok(RemoteDataInterrupt::connect(own, kNear, kInterrupt)); });
}

void trigger(const Remote<RemoteInterrupt>& sender, unsigned times) {
  sender.call(
      [](RemoteInterrupt& own, unsigned left) {
        for (; left > 0; --left) {
          ok(own.trigger());
        }
      },
      times);
}

Ends open_channel(const Session& near, const Remote<Session>& far, const ChannelOptions& options) {
  const auto listener = make_listener(far, {.outage_limit = options.outage_limit});
  const NodeId node = far.call([](const Session& own) { return own.node(); });
  return {ok(Channel::connect(near, node, kPort, options)), accept(listener)};
}

Remote<Channel> accept(const Remote<Listener>& listener) {
  return listener.make([](Listener& own) { return ok(own.accept(kPatience)); });
}

void send(const Remote<Channel>& channel, const Buffer& message) {
  channel.call([](Channel& own, const Buffer& given) { ok(own.send(given, kPatience)); }, message);
}

Result<Buffer> receive(Channel& channel, Timeout timeout) {
  Buffer buffer(channel.max_message());
  const auto size = channel.receive(buffer, timeout);
  if (!size) {
    return tl::unexpected(size.error());
  }
  buffer.resize(*size);
  return buffer;
}

Result<Buffer> receive(const Remote<Channel>& channel, Timeout timeout) {
  return channel.call([](Channel& own, Timeout given) { return receive(own, given); }, timeout);
}

std::uint64_t send_until_full(Channel& channel, std::size_t size) {
  std::uint64_t count = 0;
  while (ok(channel.try_send(pattern(size, count))) == Push::done) {
    if (++count * size > 4 * channel.max_message()) {
      throw std::runtime_error("a channel took more than its ring holds");
    }
  }
  return count;
}

void drain(const Remote<Channel>& channel, std::size_t size, std::uint64_t count) {
  channel.call(
      [](Channel& own, std::size_t each, std::uint64_t total) {
        for (std::uint64_t number = 0; number < total; ++number) {
          ASSERT_TRUE(same_bytes(ok(receive(own)), pattern(each, number))) << "message " << number;
        }
      },
      size, count);
}

}  // namespace porpoise::test
