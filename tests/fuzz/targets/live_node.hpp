// A whole node manager in this process, which outlasts the inputs.
#pragma once

#include <thread>

#include "nodemgr/node.hpp"
#include "sisci/local/blocking_client.hpp"
#include "tests/rig/files.hpp"

namespace porpoise::fuzz {

class LiveNode {
 public:
  static constexpr NodeId kId{4};

  LiveNode();
  LiveNode(const LiveNode&) = delete;
  LiveNode& operator=(const LiveNode&) = delete;
  ~LiveNode();

  [[nodiscard]] const std::filesystem::path& runtime_dir() const { return dir_.path(); }

  /// A connection to its socket of that extension.
  [[nodiscard]] os::SharedFd dial(std::string_view extension) const;

  /// Also a barrier: the manager has by then had a turn at all that was sent before.
  local::Status status();

  /// Undoes what an admin may do, and insists that only this much is still held.
  void await_release(std::uint64_t objects, std::uint64_t memory);

  void ask_broker(const std::string& question) const;

 private:
  test::TempDir dir_;
  std::shared_ptr<os::EventLoop> loop_;
  std::unique_ptr<nodemgr::Node> node_;
  std::optional<local::BlockingClient> admin_;
  std::atomic<bool> is_ending_ = false;
  std::thread thread_;
};

/// The two ends of a TCP connection over loopback. They leave nothing in TIME_WAIT.
std::array<os::SharedFd, 2> tcp_pair();

}  // namespace porpoise::fuzz
