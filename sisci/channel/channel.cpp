#include "sisci/channel/channel_core.hpp"
#include "sisci/os/random.hpp"
#include "sisci/session/handles.hpp"

namespace porpoise {
namespace {

using detail::ChannelCore;
using detail::Handles;
using detail::Step;
using fabric::Bell;

// Small enough that the reader starts early, large enough to amortise a record.
constexpr std::size_t kStreamPiece = std::size_t{256} << 10;

[[gnu::cold]] Failure too_large_to_send(std::size_t size, std::size_t limit) {
  return fail(Errc::message_too_large,
              "a message of {} bytes exceeds this channel's limit of {}; connect with a larger "
              "max_message, or use write()",
              size, limit);
}

[[gnu::cold]] Failure receive_failure(Step step, std::size_t size, std::size_t room) {
  return step == Step::too_large ? detail::too_large_to_receive(size, room) : failure_for(step);
}

// Out of line, like the next, to keep their stack frames off the way of short messages.
[[gnu::noinline]] Result<> send_any(const Channel& handle, ConstBytes message, Timeout timeout) {
  ChannelCore& channel = *TRY(Handles::require(handle));
  if (message.size() > channel.max_message()) [[unlikely]] {
    return too_large_to_send(message.size(), channel.max_message());
  }
  const Step step =
      channel.await(Bell::room, timeout, [&] { return channel.duplex().try_send(message); });
  if (step != Step::done) [[unlikely]] {
    return failure_for(step);
  }
  return {};
}

/// Each piece of a long message earns the waiter a new spin.
[[gnu::noinline]] Step await_message(ChannelCore& channel, Bytes buffer, std::size_t& size,
                                     Timeout deadline) noexcept {
  Step step = Step::wait;
  for (std::size_t copied = 0, before = SIZE_MAX; step == Step::wait && copied != before;) {
    before = copied;
    channel.await(Bell::data, deadline, [&] {
      step = channel.duplex().try_receive(buffer, size, copied);
      return copied != before ? Step::done : step;
    });
  }
  return step;
}

[[gnu::noinline]] Result<std::size_t> receive_any(const Channel& handle, Bytes buffer,
                                                  Timeout timeout) {
  ChannelCore& channel = *TRY(Handles::require(handle));
  std::size_t size = 0;
  Step step = channel.duplex().try_receive(buffer, size);
  if (step == Step::wait && !timeout.is_zero()) {
    step = await_message(channel, buffer, size, timeout.deadline());
  }
  if (step != Step::done) [[unlikely]] {
    return receive_failure(step, size, buffer.size());
  }
  return size;
}

[[gnu::noinline]] Result<std::optional<ConstBytes>> peek_any(const Channel& handle) {
  return Handles::with(handle, [](ChannelCore& channel) -> Result<std::optional<ConstBytes>> {
    ConstBytes record;
    const Step step = channel.duplex().try_peek(record);
    if (step != Step::done && step != Step::wait) [[unlikely]] {
      return failure_for(step);
    }
    return step == Step::done ? std::optional(record) : std::nullopt;
  });
}

/// Copies from as many records as are there and fit.
Step read_available(detail::Duplex& duplex, Bytes buffer, std::size_t& filled) noexcept {
  Step step = Step::done;
  while (step == Step::done && filled < buffer.size()) {
    step = duplex.receiving([&](ring::Receiver& ring) {
      const std::size_t size = std::min(ring.record().size(), buffer.size() - filled);
      copier::copy(buffer.data() + filled, ring.record().data(), size, copier::route_for(size));
      ring.consume(size);
      filled += size;
      return Step::done;
    });
  }
  return filled != 0 ? Step::done : step;
}

/// On Ethernet a dead cable and a dead manager look alike.
bool may_be_the_link(const Error& error) {
  return error.code() == Errc::link_down || error.code() == Errc::node_unreachable;
}

Result<detail::OpenPath> dial_first_path(detail::SessionCore& session, detail::PathRequest request,
                                         const ChannelOptions& options) {
  const os::Deadline deadline = options.wait.deadline();
  auto open = dial_path(session, request, deadline);
  if (open || !options.failover || !may_be_the_link(open.error())) {
    return open;
  }
  for (const AdapterNo other :
       detail::other_adapters(session, {options.adapter, options.mapped_only}, options.adapter)) {
    request.far.adapter = other;
    if (auto detour = dial_path(session, request, deadline);
        detour || !may_be_the_link(detour.error())) {
      return detour;
    }
  }
  return open;
}

}  // namespace

Result<Channel> Channel::connect(const Session& session, NodeId node, Port port,
                                 const ChannelOptions& options) {
  auto core = TRY(detail::share(session));
  TRY(detail::check_channel_limits(options.max_message, options.outage_limit));
  const std::size_t limit = ring::Geometry(options.max_message).max_record();
  const detail::Greeting greeting{
      .to_callee_limit = limit, .to_caller_limit = limit, .secret = os::random_number()};
  const fabric::Doorbells bells = TRY(detail::make_channel_bells());
  const detail::OpenPath open = TRY(dial_first_path(
      *core, {{node, options.adapter}, {local::Kind::port, number(port)}, greeting, bells},
      options));
  auto channel = TRY(
      ChannelCore::create(std::move(core), open, ChannelCore::Role::caller, options.outage_limit));
  if (options.failover) {
    channel->fail_over_within({options.adapter, options.mapped_only});
  }
  return Handles::own<Channel>(std::move(channel));
}

Result<> Channel::send(ConstBytes message, Timeout timeout) {
  ChannelCore* const channel = Handles::get(*this);
  if (channel != nullptr && channel->duplex().try_send_short(message)) [[likely]] {
    return {};
  }
  return send_any(*this, message, timeout);
}

Result<Push> Channel::try_send(ConstBytes message) {
  return Handles::with(*this, [&](ChannelCore& channel) -> Result<Push> {
    if (channel.duplex().try_send_short(message)) [[likely]] {
      return Push::done;
    }
    if (message.size() > channel.max_message()) [[unlikely]] {
      return too_large_to_send(message.size(), channel.max_message());
    }
    return push_for(channel.duplex().try_send(message));
  });
}

Result<Bytes> Channel::reserve(std::size_t size, Timeout timeout) {
  return Handles::with(*this, [&](ChannelCore& channel) -> Result<Bytes> {
    if (size > channel.max_message()) [[unlikely]] {
      return too_large_to_send(size, channel.max_message());
    }
    std::byte* room = nullptr;
    const Step step = channel.await(Bell::room, timeout, [&] {
      return channel.duplex().sending([&](ring::Sender& ring) {
        room = ring.try_reserve(size);
        return room != nullptr;
      });
    });
    if (step != Step::done) [[unlikely]] {
      return failure_for(step);
    }
    return Bytes(room, size);
  });
}

Result<> Channel::commit(std::size_t size) {
  return Handles::with(*this, [&](ChannelCore& channel) { return channel.duplex().commit(size); });
}

Result<std::size_t> Channel::receive(Bytes buffer, Timeout timeout) {
  ChannelCore* const channel = Handles::get(*this);
  if (std::size_t size = 0;
      channel != nullptr && channel->duplex().try_receive_short(
                                buffer, size, timeout.is_zero() ? 0 : channel->advised_spins()))
      [[likely]] {
    return size;
  }
  return receive_any(*this, buffer, timeout);
}

Result<std::optional<std::size_t>> Channel::try_receive(Bytes buffer) {
  return Handles::with(*this, [&](ChannelCore& channel) -> Result<std::optional<std::size_t>> {
    std::size_t size = 0;
    if (channel.duplex().try_receive_short(buffer, size, 0)) {
      return size;
    }
    const Step step = channel.duplex().try_receive(buffer, size);
    if (step != Step::done && step != Step::wait) [[unlikely]] {
      return receive_failure(step, size, buffer.size());
    }
    return step == Step::done ? std::optional(size) : std::nullopt;
  });
}

Result<ConstBytes> Channel::peek(Timeout timeout) {
  return Handles::with(*this, [&](ChannelCore& channel) -> Result<ConstBytes> {
    ConstBytes record;
    const Step step = channel.await(Bell::data, timeout, [&] {
      return channel.duplex().receiving([&](const ring::Receiver& ring) {
        record = ring.record();
        return Step::done;
      });
    });
    if (step != Step::done) [[unlikely]] {
      return failure_for(step);
    }
    return record;
  });
}

Result<std::optional<ConstBytes>> Channel::try_peek() {
  ChannelCore* const channel = Handles::get(*this);
  if (channel != nullptr && channel->duplex().is_silent()) {
    return std::nullopt;
  }
  return peek_any(*this);
}

Result<> Channel::consume() {
  return Handles::with(*this, [](ChannelCore& channel) {
    return channel.duplex().try_consume_all() ? Result<>() : channel.duplex().consume({});
  });
}

Result<> Channel::consume(std::size_t size) {
  return Handles::with(*this, [&](ChannelCore& channel) { return channel.duplex().consume(size); });
}

Result<std::size_t> Channel::write(ConstBytes data, Timeout timeout) {
  ChannelCore& channel = *TRY(Handles::require(*this));
  if (!data.empty() && channel.duplex().try_send_short(data)) {
    return data.size();
  }
  const std::size_t piece = std::min(channel.max_message(), kStreamPiece);
  // One deadline for all pieces; a single piece need not read the clock for it.
  const Timeout limit = data.size() > piece && !timeout.is_zero() ? timeout.deadline() : timeout;
  std::size_t written = 0;
  while (written < data.size()) {
    const ConstBytes next = data.subspan(written, std::min(piece, data.size() - written));
    const Step step =
        channel.await(Bell::room, limit, [&] { return channel.duplex().try_send(next); });
    if (step != Step::done) [[unlikely]] {
      return written != 0 ? Result<std::size_t>(written) : failure_for(step);
    }
    written += next.size();
  }
  return written;
}

Result<std::size_t> Channel::read(Bytes buffer, Timeout timeout) {
  ChannelCore& channel = *TRY(Handles::require(*this));
  if (buffer.empty()) {
    return fail_fixed(Errc::invalid_argument, "cannot read into an empty buffer");
  }
  std::size_t filled = 0;
  const Step step = channel.await(Bell::data, timeout,
                                  [&] { return read_available(channel.duplex(), buffer, filled); });
  if (step != Step::done && step != Step::ended) [[unlikely]] {
    return failure_for(step);
  }
  return filled;
}

Result<> Channel::shutdown() {
  return Handles::with(*this, [](ChannelCore& channel) { return channel.duplex().shutdown(); });
}

Result<> Channel::close() {
  return Handles::with(*this, [](ChannelCore& channel) { return channel.close(); });
}

Result<> Channel::resume(AdapterNo adapter) {
  return Handles::with(*this, [&](ChannelCore& channel) { return channel.resume(adapter); });
}

Result<std::size_t> Channel::recall(std::uint64_t offset, Bytes buffer) const {
  return Handles::with(
      *this, [&](ChannelCore& channel) { return channel.duplex().recall(offset, buffer); });
}

ChannelPosition Channel::position() const {
  return Handles::with(*this, [](ChannelCore& channel) { return channel.duplex().position(); });
}

bool Channel::arm(Ready what) {
  return Handles::with(
      *this, [&](ChannelCore& channel) { return channel.arm_for_poll(detail::bell_for(what)); });
}

int Channel::descriptor(Ready what) const {
  const ChannelCore* channel = Handles::get(*this);
  return channel != nullptr ? channel->bell(detail::bell_for(what)).descriptor() : -1;
}

NodeId Channel::peer() const {
  return Handles::with(*this, [](ChannelCore& channel) { return channel.duplex().peer(); });
}

std::optional<User> Channel::caller() const {
  return Handles::with(*this, [](ChannelCore& channel) { return channel.caller(); });
}

std::size_t Channel::max_message() const {
  return Handles::with(*this, [](ChannelCore& channel) { return channel.max_message(); });
}

}  // namespace porpoise
