// A whole node manager.
#pragma once

#include "nodemgr/ethernet_check.hpp"
#include "nodemgr/heart.hpp"
#include "nodemgr/ntb/driver.hpp"
#include "nodemgr/programs.hpp"

namespace porpoise::nodemgr {

class Node {
 public:
  /// Claims the node's files in the runtime directory. It serves while `loop` runs.
  /// With `on_link_news` it has a heart, and calls that when a link or a heartbeat has changed.
  static Result<std::unique_ptr<Node>> start(os::EventLoop& loop, Settings settings,
                                             std::function<void()> on_link_news = {});
  Node(os::EventLoop& loop, Settings settings, os::Fd claim, std::unique_ptr<ntb::Driver> driver);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  /// Once the loop has stopped: runs it until all sockets are on TCP, or that takes too long.
  void wind_down();

  // ---- For a node with a heart, under the loop's lock.

  /// The settings must have the same shape as before.
  Result<> reconfigure(Settings settings);

  [[nodiscard]] Programs& programs() const { return *programs_; }
  [[nodiscard]] const Adapters& adapters() const { return adapters_; }
  [[nodiscard]] Heart& heart() const { return *heart_; }
  [[nodiscard]] std::optional<NodeId> unreached() const {
    return ethernet_check_ ? ethernet_check_->unreached() : std::nullopt;
  }

 private:
  Result<> open(std::function<void()> on_link_news);
  Result<> follow_settings();
  Result<> open_shm(const std::filesystem::path& peers_dir);
  Result<> open_ntb();
  Result<> open_ethernets(const std::filesystem::path& peers_dir);
  Peers::Handlers peer_handlers();

  os::EventLoop& loop_;
  Settings settings_;
  os::Fd claim_;
  std::unique_ptr<ntb::Driver> driver_;  // Only on ntb.
  Accounts accounts_;
  Directory directory_;
  std::unique_ptr<MemoryPool> pool_;
  std::unique_ptr<Groups> groups_;
  Adapters adapters_;
  std::unique_ptr<Heart> heart_;
  std::unique_ptr<Peers> peers_;
  std::unique_ptr<Switchboard> switchboard_;
  std::unique_ptr<sockets::Broker> broker_;
  std::unique_ptr<Programs> programs_;
  std::optional<EthernetCheck> ethernet_check_;
};

}  // namespace porpoise::nodemgr
