// Calls that take seconds if the far host is dead, made where nobody waits for them.
#pragma once

#include <optional>
#include <porpoise/channel.hpp>

#include "sisci/os/thread.hpp"

namespace porpoise::accel::detail {

class Background {
 public:
  explicit Background(const cpu_set_t& cpus) : cpus_(cpus) {}

  /// Nothing if there is no thread to be had. `work` has then run on this one.
  [[nodiscard]] std::optional<os::Thread> start(const std::function<void()>& work) const {
    auto thread = os::Thread::start("porpoise-accel", cpus_, work);
    if (!thread) {
      work();
      return std::nullopt;
    }
    return std::move(*thread);
  }

  void run(const std::function<void()>& work) const {
    if (std::optional<os::Thread> thread = start(work)) {
      thread->detach();
    }
  }

  void close(Channel channel) const {
    run([own = std::make_shared<Channel>(std::move(channel))] { own->close(); });
  }

 private:
  cpu_set_t cpus_;
};

}  // namespace porpoise::accel::detail
