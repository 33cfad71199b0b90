// Segments: memory that one program owns and programs on any node read and write.
#pragma once

#include <porpoise/mapping.hpp>
#include <porpoise/session.hpp>

namespace porpoise {

namespace detail {
class LocalSegmentCore;
class RemoteSegmentCore;
class RemoteMemory;
}  // namespace detail

/// What withdrawing a segment does to the connections that exist.
enum class Withdraw : std::uint8_t {
  quietly,  ///< Nothing.
  notify,   ///< They get a `withdrawn` event, and keep working.
  force,    ///< They get a `disconnected` event, and their mappings turn into scratch memory.
};

/// What to do about the caller's memory if it does not fill its first and last page.
enum class PartialPages : std::uint8_t {
  refuse,
  expose,  ///< Take it, although peers can then reach its neighbours in those pages.
};

/// Zeroed memory on this node. Destroying the handle removes it. Safe to use from any thread.
class PORPOISE_API LocalSegment {
 public:
  /// A segment of `size` bytes that nobody can connect to until it is exported.
  [[nodiscard]] static Result<LocalSegment> create(const Session& session,
                                                   std::optional<SegmentId> id, std::size_t size,
                                                   const Permissions& permissions = {});

  /// Takes an id now, and leaves the memory to attach().
  [[nodiscard]] static Result<LocalSegment> create_empty(const Session& session,
                                                         std::optional<SegmentId> id,
                                                         const Permissions& permissions = {});

  /// Becomes a holder of a segment on this node that another program has shared, which takes
  /// read_write access. Holders are equals: each gets every event, any may export or withdraw, and
  /// the segment and its connections last until all have removed it or died.
  [[nodiscard]] static Result<LocalSegment> join(const Session& session, SegmentId id);

  /// Lets programs on this node join(). From then on, a peer that dies is `disconnected`.
  [[nodiscard]] Result<> share();

  /// Gives an empty segment `size` zeroed bytes.
  [[nodiscard]] Result<> attach(std::size_t size);

  /// Makes the caller's `memory` the segment's, keeping its address and content. It must be
  /// private and writable, and not a stack. No thread may write it during this call or during
  /// removal, which makes it private again.
  [[nodiscard]] Result<> attach(Bytes memory, PartialPages partial = PartialPages::refuse);

  /// Offers the segment on one adapter, or by default on all.
  [[nodiscard]] Result<> export_on(std::optional<AdapterNo> adapter = {});

  /// Takes no new connections on one adapter, or by default on any.
  [[nodiscard]] Result<> withdraw(Withdraw how = Withdraw::quietly,
                                  std::optional<AdapterNo> adapter = {});

  /// Frees the id and disconnects everyone. The memory goes when its last mapping does.
  void remove();

  [[nodiscard]] Result<Mapping> map(const MapOptions& options = {}) const;

  [[nodiscard]] SegmentId id() const;
  [[nodiscard]] std::size_t size() const;
  /// How many connections there are now.
  [[nodiscard]] std::size_t connections() const;
  [[nodiscard]] Events events() const;

 private:
  friend detail::Handles;
  explicit LocalSegment(detail::Handle<detail::LocalSegmentCore> core) : core_(std::move(core)) {}
  detail::Handle<detail::LocalSegmentCore> core_;
};

struct GroupOptions {
  AdapterNo adapter{0};
  /// The node that holds the memory; all members must agree. By default the cluster's lowest.
  std::optional<NodeId> home{};
  /// Those of the first member count.
  Permissions permissions{};
};

/// A connection to a segment. Destroying the handle disconnects. Safe to use from any thread.
class PORPOISE_API RemoteSegment {
 public:
  [[nodiscard]] static Result<RemoteSegment> connect(const Session& session, NodeId node,
                                                     SegmentId id,
                                                     const ConnectOptions& options = {});

  /// Joins a multicast group: memory that every member sees, so one store reaches them all.
  /// The first member makes it, zeroed, and it lasts until the last one leaves. Later members may
  /// pass a smaller `size`; zero joins only a group that exists.
  [[nodiscard]] static Result<RemoteSegment> join_group(const Session& session, GroupId group,
                                                        std::size_t size,
                                                        const GroupOptions& options = {});

  [[nodiscard]] Result<Mapping> map(const MapOptions& options = {}) const;

  /// Copies on the calling thread, on any fabric. Success means that the bytes have arrived.
  [[nodiscard]] Result<> put(std::size_t offset, ConstBytes from) const;
  [[nodiscard]] Result<> get(std::size_t offset, Bytes to) const;

  /// Lets go. Mappings that are left turn into scratch memory.
  void disconnect();

  /// The owner's node, or a group's home.
  [[nodiscard]] NodeId node() const;
  /// The segment's id, or a group's number.
  [[nodiscard]] SegmentId id() const;
  [[nodiscard]] AdapterNo adapter() const;
  [[nodiscard]] std::size_t size() const;
  /// What the owner granted this user.
  [[nodiscard]] Access access() const;
  [[nodiscard]] Events events() const;

 private:
  friend detail::Handles;
  explicit RemoteSegment(detail::Handle<detail::RemoteSegmentCore> core) : core_(std::move(core)) {}
  detail::Handle<detail::RemoteSegmentCore> core_;
};

enum class SequenceStatus : std::uint8_t {
  ok,            ///< Everything since start() arrived.
  retry,         ///< The link failed and is back: start() again and repeat the transfer.
  link_down,     ///< The link is down: repeat start() until it is ok, then the transfer.
  disconnected,  ///< The segment or its owner is gone for good.
};

/// Tells whether loads and stores through a remote segment's mappings took effect.
/// For one thread at a time.
class PORPOISE_API Sequence {
 public:
  /// A sequence that has been started.
  [[nodiscard]] static Result<Sequence> create(const RemoteSegment& segment);

  /// Forgets earlier faults.
  SequenceStatus start();
  /// Waits for earlier stores to land, then judges all accesses since start().
  [[nodiscard]] SequenceStatus check() const;

 private:
  friend detail::Handles;
  explicit Sequence(detail::Handle<detail::RemoteMemory> core) : core_(std::move(core)) {}
  detail::Handle<detail::RemoteMemory> core_;
  std::uint64_t link_changes_ = 0;
};

}  // namespace porpoise
