// The connections to one local segment.
#pragma once

#include <porpoise/segment.hpp>

#include "sisci/session/entry.hpp"
#include "sisci/session/tether.hpp"

namespace porpoise::detail {

/// Every holder of a shared segment has the same end of each connection, so that it lasts as long
/// as any of them does. Use this under the session's lock.
class Importers {
 public:
  Importers(SessionCore& session, Entry& entry, EventQueue& events)
      : session_(session), entry_(entry), events_(events) {}

  void admit(const local::ConnectionEnd& end);
  void withdraw(Withdraw how, local::AdapterMask adapters);
  void clear();

  /// Gives the connections that exist to the segment's other holders.
  void share();
  void hand_shared_ends_to_manager();

  [[nodiscard]] std::size_t size() const noexcept { return all_.size(); }

 private:
  struct Importer {
    std::unique_ptr<Tether> tether;
    local::ConnectionEnd end;
  };

  void drop(Tether* tether, EventKind kind);

  SessionCore& session_;
  Entry& entry_;
  EventQueue& events_;
  std::map<Tether*, Importer> all_;
  std::set<std::uint64_t> shared_names_;
};

}  // namespace porpoise::detail
