// Channels: reliable, ordered, flow-controlled messages and byte streams between two programs.
#pragma once

#include <porpoise/session.hpp>

namespace porpoise {

namespace detail {
class ChannelCore;
class ListenerCore;
}  // namespace detail

struct ChannelOptions {
  AdapterNo adapter{0};
  /// Keep trying this long while nobody listens on the port.
  Timeout wait = kNoWait;
  /// The largest message, up to 256 MiB. It is rounded up to a power of two, at least 256, and the
  /// ring of each direction is four times that.
  std::size_t max_message = std::size_t{64} << 10;
  /// Calls ride out a link failure for this long. After that they fail with `link_down` until the
  /// link returns or the channel is resumed on another.
  std::chrono::nanoseconds outage_limit = std::chrono::seconds(2);
  /// While the link of `adapter` is down, use another that reaches the peer, and come back after.
  bool failover = true;
  /// Never fail over to an adapter that cannot map, such as one on Ethernet.
  bool mapped_only = false;
};

struct ListenOptions {
  Permissions permissions{};
  /// Connections beyond this many that are not accepted yet are refused.
  std::size_t backlog = 128;
  /// So are those that ask for a larger max_message.
  std::size_t max_message = std::size_t{16} << 20;
  std::chrono::nanoseconds outage_limit = std::chrono::seconds(2);
};

/// Where a channel stands. Offsets count payload bytes since it opened.
struct ChannelPosition {
  std::uint64_t sent = 0;
  std::uint64_t acknowledged = 0;  ///< The peer has consumed at least this much.
  std::uint64_t received = 0;
  std::uint64_t epoch = 0;  ///< Starts at zero, and grows with each change of path.
  AdapterNo adapter{};
};

/// As the kernel of the user's own node has told its node manager.
struct User {
  uid_t uid = 0;
  gid_t gid = 0;
};

/// A direction of a channel. Either is also ready when a call on it would fail at once.
enum class Ready : std::uint8_t {
  readable,  ///< A message, or the end, is there.
  writable,  ///< A message of any allowed size fits.
};

/// One end of a two-way channel. One thread may send while another receives; close(), resume(),
/// position() and recall() may come from any. Destroying the handle closes it.
class PORPOISE_API Channel {
 public:
  [[nodiscard]] static Result<Channel> connect(const Session& session, NodeId node, Port port,
                                               const ChannelOptions& options = {});

  /// Sends a whole message, which may be empty, or nothing.
  [[nodiscard]] Result<> send(ConstBytes message, Timeout timeout = kForever);
  [[nodiscard]] Result<Push> try_send(ConstBytes message);

  /// Room to build a message in. commit() sends its first `size` bytes; any other sending call
  /// gives the room up.
  [[nodiscard]] Result<Bytes> reserve(std::size_t size, Timeout timeout = kForever);
  [[nodiscard]] Result<> commit(std::size_t size);

  /// Takes the next message and returns its size. One that does not fit stays queued, with
  /// `message_too_large`. After the last one comes `closed`, or `peer_lost` if the peer died.
  /// A call that fails may have written to `buffer`.
  [[nodiscard]] Result<std::size_t> receive(Bytes buffer, Timeout timeout = kForever);
  [[nodiscard]] Result<std::optional<std::size_t>> try_receive(Bytes buffer);

  /// The next message where it lies, until consume() takes its first `size` bytes, or all.
  /// It lies in memory that the peer can write: copy what you must trust.
  [[nodiscard]] Result<ConstBytes> peek(Timeout timeout = kForever);
  [[nodiscard]] Result<std::optional<ConstBytes>> try_peek();
  [[nodiscard]] Result<> consume();
  [[nodiscard]] Result<> consume(std::size_t size);

  /// Writes any amount as a byte stream. Returns less than all only when a timeout or failure
  /// came after some bytes went.
  [[nodiscard]] Result<std::size_t> write(ConstBytes data, Timeout timeout = kForever);
  /// Reads what is there, at least one byte, across messages. Returns zero at the end.
  [[nodiscard]] Result<std::size_t> read(Bytes buffer, Timeout timeout = kForever);

  /// Ends the sending direction. The peer gets everything that was sent, then the end.
  [[nodiscard]] Result<> shutdown();
  /// Ends both directions; calls that wait fail with `cancelled`. Fails if the link is down and
  /// what was sent may not have arrived, in which case the peer gets an error, not a clean end.
  Result<> close();

  /// Moves both directions to `adapter`, from either end, with nothing lost or repeated.
  /// Failover then comes back to that adapter.
  [[nodiscard]] Result<> resume(AdapterNo adapter);
  /// Copies sent bytes from `offset` on, to continue the stream on a path of your own, and returns
  /// how many. All bytes from position().acknowledged to position().sent are kept.
  [[nodiscard]] Result<std::size_t> recall(std::uint64_t offset, Bytes buffer) const;
  [[nodiscard]] ChannelPosition position() const;

  /// Call before each poll of descriptor(). False means do not sleep: it is ready already.
  [[nodiscard]] bool arm(Ready what = Ready::readable);
  /// Each direction has its own, which turns readable, and stays the same across paths.
  [[nodiscard]] int descriptor(Ready what = Ready::readable) const;

  [[nodiscard]] NodeId peer() const;
  /// Who connected. Only the end that a Listener has accepted knows.
  [[nodiscard]] std::optional<User> caller() const;
  [[nodiscard]] std::size_t max_message() const;

 private:
  friend detail::Handles;
  explicit Channel(detail::Handle<detail::ChannelCore> core) : core_(std::move(core)) {}
  detail::Handle<detail::ChannelCore> core_;
};

/// Takes channels on a port, on every adapter. Safe to use from any thread.
class PORPOISE_API Listener {
 public:
  [[nodiscard]] static Result<Listener> create(const Session& session, std::optional<Port> port,
                                               const ListenOptions& options = {});

  [[nodiscard]] Result<Channel> accept(Timeout timeout = kForever);

  /// Readable while a channel waits to be accepted.
  [[nodiscard]] Result<int> descriptor() const;

  /// Frees the port and closes channels that were not accepted. Waits fail with `cancelled`.
  void close();

  [[nodiscard]] Port port() const;

 private:
  friend detail::Handles;
  explicit Listener(detail::Handle<detail::ListenerCore> core) : core_(std::move(core)) {}
  detail::Handle<detail::ListenerCore> core_;
};

}  // namespace porpoise
