// Turns host names into addresses without making anyone wait.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "nodemgr/eth/interface.hpp"
#include "sisci/os/doorbell.hpp"

namespace porpoise::nodemgr::eth {

/// Safe from any thread.
class Resolver {
 public:
  /// `on_news` is rung when an address has been found or has changed.
  explicit Resolver(os::Doorbell on_news);
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;
  ~Resolver();

  /// What is known of `host` now. `is_suspect` has it looked up again, though not often.
  std::optional<IpAddress> find(const std::string& host, bool is_suspect);

 private:
  struct Known {
    std::optional<IpAddress> address{};
    os::Deadline next_look{};
  };

  /// The thread shares it, since a look-up cannot be interrupted and so is not waited for.
  struct State {
    explicit State(os::Doorbell bell) : on_news(std::move(bell)) {}

    const os::Doorbell on_news;
    std::mutex mutex;
    std::map<std::string, Known> known;
    std::set<std::string> wanted;
    bool is_working = false;
  };

  static void work(const std::shared_ptr<State>& state);

  std::shared_ptr<State> state_;
};

}  // namespace porpoise::nodemgr::eth
