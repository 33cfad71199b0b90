// The part of a node manager that serves SuperSockets.
#pragma once

#include "nodemgr/base/resources.hpp"

namespace porpoise::sockets {

/// Use it under the loop's lock.
class Broker {
 public:
  static Result<std::unique_ptr<Broker>> open(const nodemgr::Resources& node);
  Broker() = default;
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;
  virtual ~Broker() = default;

  /// Starts to serve programs. The other node managers must be reachable by now.
  virtual Result<> listen() = 0;

  /// Moves all connections to TCP, takes no more, and then calls `on_stopped`.
  virtual void stop(std::function<void()> on_stopped) = 0;

  virtual void on_links_changed() = 0;
  /// The addresses of dis0, with their prefix lengths.
  virtual void note_interface(const std::vector<std::string>& addresses) = 0;
  virtual Result<std::string> answer(NodeId from, const std::string& question) = 0;

  /// What holds for a node that is not told otherwise.
  [[nodiscard]] virtual local::SetSockets usual_settings() const = 0;

  // ---- For the `porpoise` command.

  virtual local::SocketSummary summary() = 0;
  /// The programs and connections of `user`, or of all.
  virtual local::SocketPage page(const local::ListSockets& request, std::optional<uid_t> user) = 0;
  virtual Result<> configure(const local::SetSockets& request) = 0;
};

}  // namespace porpoise::sockets
