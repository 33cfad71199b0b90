// What stands behind the handles of segments and maps.
#pragma once

#include <porpoise/segment.hpp>
#include <set>

#include "sisci/c/callback_thread.hpp"

namespace porpoise::c {

/// A way to memory that another holds: a remote segment's, or a multicast group's.
struct Connection {
  explicit Connection(RemoteSegment connected) : segment(std::move(connected)) {}

  RemoteSegment segment;
  std::atomic<unsigned> maps = 0;
};

/// The DMA queues that have used a segment.
class DmaUsers {
 public:
  [[gnu::always_inline]] void note(Token queue) {
    if (latest_.load(std::memory_order_relaxed) != queue) [[unlikely]] {
      remember(queue);
    }
  }

  /// BUSY if that takes too long.
  Result<> await_all();

 private:
  void remember(Token queue);

  std::atomic<Token> latest_ = Token::none;
  std::mutex mutex_;
  std::set<Token> queues_;
};

struct SegmentEvent {
  sci_segment_cb_reason_t reason{};
  unsigned node = 0;
  unsigned adapter = 0;
};

/// What local and remote segments have in common.
struct SegmentParts {
  SegmentParts(std::shared_ptr<const Node> own, Events source)
      : node(std::move(own)), events(std::move(source)) {}

  Result<SegmentEvent> next_event(Timeout timeout);
  /// The same for the program's own threads.
  Result<SegmentEvent> await_event(unsigned timeout);
  Result<> finish_work();

  const std::shared_ptr<const Node> node;
  const Events events;
  std::atomic<bool> owes_connect_event = false;
  CallbackThread callbacks;
  DmaUsers dma_users;
};

/// Either an ordinary segment, or a member of a multicast group.
struct OwnSegment final : ObjectOf<Kind::local_segment, sci_local_segment_t>, SegmentParts {
  OwnSegment(std::shared_ptr<const Node> own, LocalSegment memory);
  OwnSegment(std::shared_ptr<const Node> own, RemoteSegment joined, Mapping memory);

  Result<> wind_down() override { return finish_work(); }
  void close() override;

  [[nodiscard]] std::size_t size() const { return plain ? plain->size() : group_memory->size(); }
  [[nodiscard]] bool is_prepared(AdapterNo adapter) const {
    return has(prepared, 1U << number(adapter));
  }

  std::optional<LocalSegment> plain;
  std::shared_ptr<Connection> group;
  std::optional<Mapping> group_memory;

  unsigned id = 0;
  unsigned flags = 0;
  std::size_t capacity = 0;            ///< Of one that was created EMPTY. Zero for any.
  std::atomic<unsigned> prepared = 0;  ///< A bit for each adapter.

  std::mutex unicast_mutex;
  std::optional<RemoteSegment> unicast_sign;  ///< See unicast_sign_of().
};

struct FarSegment final : ObjectOf<Kind::remote_segment, sci_remote_segment_t>, SegmentParts {
  FarSegment(std::shared_ptr<const Node> own, RemoteSegment connected, unsigned named_node);

  Result<> wind_down() override { return finish_work(); }
  void close() override;

  const std::shared_ptr<Connection> connection;
  const unsigned node_id;  ///< As the program named it.
};

struct Map final : ObjectOf<Kind::map, sci_map_t> {
  explicit Map(Mapping mapped) : mapping(std::move(mapped)) {}

  void close() override;

  const Mapping mapping;
  bool writable = true;
  bool on_this_node = true;
  std::shared_ptr<Connection> connection;  ///< Null for an ordinary local segment.
  std::size_t offset = 0;                  ///< In the segment.
  Token descriptor{};                      ///< Of the segment. A map outlives it.
};

/// Whether this process has ever had a write-combined map.
extern __attribute__((visibility("hidden"))) std::atomic<bool> has_write_combined_maps;

/// A group member that takes connections by its node's id says so by keeping this group there.
inline GroupId unicast_sign_of(unsigned group) { return GroupId{~group}; }

}  // namespace porpoise::c
