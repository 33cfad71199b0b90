// What stands behind LocalSegment.
#pragma once

#include <porpoise/segment.hpp>

#include "sisci/segment/adopted_memory.hpp"
#include "sisci/segment/importers.hpp"

namespace porpoise::detail {

class LocalSegmentCore {
 public:
  /// With no size, the segment is empty.
  static Result<std::shared_ptr<LocalSegmentCore>> create(std::shared_ptr<SessionCore> session,
                                                          std::optional<SegmentId> id,
                                                          std::optional<std::size_t> size,
                                                          const Permissions& permissions);
  static Result<std::shared_ptr<LocalSegmentCore>> join(std::shared_ptr<SessionCore> session,
                                                        SegmentId id);
  explicit LocalSegmentCore(std::shared_ptr<SessionCore> session);
  LocalSegmentCore(const LocalSegmentCore&) = delete;
  LocalSegmentCore& operator=(const LocalSegmentCore&) = delete;
  ~LocalSegmentCore();

  Result<> attach(std::size_t size);
  Result<> attach(Bytes range, PartialPages partial);
  Result<> share();
  Result<> export_on(std::optional<AdapterNo> adapter);
  Result<> withdraw(Withdraw how, std::optional<AdapterNo> adapter);
  void close();

  Result<Mapping> map(const MapOptions& options);

  /// A mapping of all of it, for DMA. Once the segment has memory, this takes no lock that the
  /// control plane holds for long.
  Result<std::shared_ptr<const os::Region>> whole() const;

  [[nodiscard]] SegmentId id() const { return entry_.id<SegmentId>(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t connections() const;
  [[nodiscard]] const std::shared_ptr<EventQueue>& events() const noexcept { return events_; }

 private:
  /// Reserved and mapped memory that is not the segment's yet.
  struct Backing {
    local::Contents contents{};
    std::shared_ptr<const os::Region> whole{};
  };

  Result<Backing> allocate(std::size_t size, std::size_t lead = 0);
  [[nodiscard]] Result<Backing> map_whole(local::Contents contents) const;
  Result<> install(const Backing& backing);
  void take(const Backing& backing);
  void set_whole(std::shared_ptr<const os::Region> whole);
  [[nodiscard]] Result<> require_empty() const;
  [[nodiscard]] Result<local::Contents> contents() const;
  [[nodiscard]] Result<local::AdapterMask> mask_for(std::optional<AdapterNo> adapter) const;

  std::shared_ptr<SessionCore> session_;
  std::shared_ptr<EventQueue> events_;
  std::mutex changing_;  // Held across requests to the manager, outside the session's lock.
  mutable std::mutex whole_mutex_;
  std::shared_ptr<const os::Region> whole_;
  std::atomic<std::size_t> size_ = 0;
  std::unique_ptr<AdoptedMemory> adopted_;
  Entry entry_;
  Importers importers_;
};

}  // namespace porpoise::detail
