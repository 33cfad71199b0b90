// Heartbeats through the fabrics. A node posts one word on each adapter, and watches a few
// neighbours' words, so its cost does not depend on the cluster's size.
#pragma once

#include <condition_variable>
#include <thread>

#include "nodemgr/base/adapter.hpp"
#include "nodemgr/base/settings.hpp"
#include "sisci/os/event_loop.hpp"

namespace porpoise::nodemgr {

enum class Pulse : std::uint8_t { awaited, beating, silent, no_link };

struct Neighbour {
  Pulse pulse = Pulse::awaited;
  AdapterNo adapter{};  ///< Of the neighbour, while it is beating.

  friend bool operator==(const Neighbour&, const Neighbour&) = default;
};

/// It has a thread and a lock of its own, so that a manager that is busy does not look dead.
class Heart {
 public:
  /// `on_change` runs from the loop.
  static Result<std::unique_ptr<Heart>> start(os::EventLoop& loop, const Adapters& adapters,
                                              const Settings& settings,
                                              std::function<void()> on_change);
  Heart(const Adapters& adapters, NodeId node, os::Doorbell changed)
      : adapters_(adapters), node_(node), changed_(std::move(changed)) {}
  Heart(const Heart&) = delete;
  Heart& operator=(const Heart&) = delete;
  ~Heart();

  void follow(const Settings& settings);

  /// Those that it is to watch, and any other that the adapter is cabled to.
  [[nodiscard]] std::map<NodeId, Neighbour> neighbours(AdapterNo adapter);

 private:
  struct Watched {
    Neighbour seen{};
    std::optional<std::uint64_t> word{};
    unsigned misses = 0;

    void hear(const Adapter::Echo& echo, bool is_due);
  };

  struct Round {
    std::vector<NodeId> wanted;
    std::map<NodeId, Watched> watched;
  };

  void run();
  /// `is_due` says that a period has passed since the last time that it did.
  void listen(AdapterNo adapter, bool is_due);

  const Adapters& adapters_;
  const NodeId node_;
  const os::Doorbell changed_;
  os::EventLoop::Watch watch_;

  std::mutex mutex_;
  std::condition_variable woken_;
  std::chrono::milliseconds period_{};
  os::Deadline due_{};
  os::Deadline lenient_until_{};  // The neighbours may still keep the old period.
  std::vector<Round> rounds_;     // By adapter.
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace porpoise::nodemgr
