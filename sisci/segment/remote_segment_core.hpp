// What stands behind RemoteSegment.
#pragma once

#include "sisci/segment/remote_memory.hpp"
#include "sisci/session/tether.hpp"

namespace porpoise::detail {

class RemoteSegmentCore {
 public:
  /// `request` names a segment or a group.
  static Result<std::shared_ptr<RemoteSegmentCore>> connect(std::shared_ptr<SessionCore> session,
                                                            const local::Connect& request,
                                                            os::Deadline deadline);
  RemoteSegmentCore(std::shared_ptr<SessionCore> session, local::Connect request,
                    std::shared_ptr<RemoteMemory> memory);

  void close();

  [[nodiscard]] const local::Connect& request() const noexcept { return request_; }
  [[nodiscard]] const std::shared_ptr<RemoteMemory>& memory() const noexcept { return memory_; }
  [[nodiscard]] const std::shared_ptr<EventQueue>& events() const noexcept { return events_; }

 private:
  Result<> watch(std::shared_ptr<fabric::Connection> connection);
  void on_notice(const fabric::Notice& notice);
  void end(RemoteMemory::Fate fate, EventKind kind);
  void rejoin_soon();
  void on_rejoined(const Result<local::ConnectionEnd>& reply);

  std::shared_ptr<SessionCore> session_;
  local::Connect request_;
  std::shared_ptr<RemoteMemory> memory_;
  std::shared_ptr<EventQueue> events_;
  std::unique_ptr<Tether> tether_;  // Null once the connection has ended.
  os::EventLoop::Watch rejoin_timer_;
  std::shared_ptr<RemoteSegmentCore*> rejoining_;  // Replies reach us only while this lives.
};

}  // namespace porpoise::detail
