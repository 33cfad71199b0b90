// What stands behind Session: the service thread, the adapters, and the line to the node manager.
#pragma once

#include <porpoise/session.hpp>

#include "sisci/fabric/fabric.hpp"
#include "sisci/os/spin_policy.hpp"
#include "sisci/session/event_queue.hpp"
#include "sisci/session/manager_link.hpp"

namespace porpoise::detail {

class Entry;
class Tether;

/// All control-plane state of a session and of its objects is guarded by lock(), under which the
/// service thread runs. No data path takes it. Every object keeps its session alive.
class SessionCore : public std::enable_shared_from_this<SessionCore> {
 public:
  /// What never changes after opening.
  struct Settings {
    std::filesystem::path runtime_dir;
    NodeId node{};
    cpu_set_t cpus{};
    os::SpinPolicy spin{};
    os::Residency residency{};
    bool joined_host_barrier = false;
  };

  static Result<std::shared_ptr<SessionCore>> open(const SessionOptions& options);
  SessionCore(Settings settings, std::unique_ptr<LoopThread> service);
  SessionCore(const SessionCore&) = delete;
  SessionCore& operator=(const SessionCore&) = delete;
  ~SessionCore();

  /// The Session handle is gone; objects made from it work on.
  void close() { events_->close(); }

  [[nodiscard]] const Settings& settings() const noexcept { return settings_; }
  [[nodiscard]] os::EventLoop& loop() const noexcept { return service_->loop(); }
  [[nodiscard]] os::EventLoop::Lock lock() const { return loop().lock(); }
  [[nodiscard]] ManagerLink& manager() noexcept { return manager_; }
  [[nodiscard]] const std::shared_ptr<Callbacks>& callbacks() const noexcept { return callbacks_; }
  [[nodiscard]] const std::shared_ptr<EventQueue>& events() const noexcept { return events_; }

  [[nodiscard]] std::vector<NodeId> nodes() const;
  [[nodiscard]] std::vector<AdapterInfo> adapters() const;
  [[nodiscard]] Result<std::shared_ptr<fabric::Fabric>> fabric(AdapterNo adapter) const;

  /// Asks the node managers for a connection, again and again while the target is not on offer
  /// and `deadline` has not passed. The caller must not hold the lock.
  Result<local::ConnectionEnd> dial(const local::Connect& request, os::Deadline deadline);
  [[nodiscard]] Result<std::shared_ptr<fabric::Connection>> redeem(
      const local::ConnectionEnd& end) const;

  void announce_exit();

  // ---- For Entry and Tether, under the lock.

  [[nodiscard]] bool exit_announced() const noexcept { return exit_announced_; }
  local::EntryHandle enlist(Entry& entry);
  void strike(local::EntryHandle handle) { entries_.erase(handle); }
  [[nodiscard]] Entry* find(local::EntryHandle handle) const;
  void enlist(Tether& tether, NodeId peer);
  void strike(Tether& tether);
  void add_traffic(local::Far far, std::uint64_t bytes);
  /// Brings every tether up to date with its link.
  void check_links();

 private:
  Result<> accept(const local::Welcome& welcome);
  void on_news(local::Message message);
  void await_landings() const;
  void register_again();
  Result<os::Doorbell> link_news();
  void note_manager(NodeId node, bool running);
  void report_traffic(bool was_asked);

  Settings settings_;
  std::unique_ptr<LoopThread> service_;
  std::shared_ptr<Callbacks> callbacks_;
  std::shared_ptr<EventQueue> events_;
  std::vector<NodeId> nodes_;
  std::vector<std::shared_ptr<fabric::Fabric>> fabrics_;
  std::map<local::EntryHandle, Entry*> entries_;
  std::uint64_t last_handle_ = 0;
  std::set<Tether*> tethers_;
  bool exit_announced_ = false;
  std::vector<std::uint64_t> unreported_traffic_;  // By adapter.
  std::map<NodeId, bool> manager_running_;  // For this node, and each that it has had a peer on.
  std::optional<os::Doorbell> link_news_;
  os::EventLoop::Watch link_news_watch_;
  ManagerLink manager_;
};

/// The core of a caller's session, to be kept by what is made from it.
Result<std::shared_ptr<SessionCore>> share(const Session& session);

}  // namespace porpoise::detail
