// One of our daemons: under systemd, or where that does not run, by itself in the background.
#pragma once

#include "sia/setup/agent/workshop.hpp"

namespace porpoise::sia {

class Service {
 public:
  Service(std::string name, const fs::path& prefix)
      : name_(std::move(name)), program_(prefix / "bin" / name_) {}

  [[nodiscard]] bool is_running() const;

  /// Returns once it serves. One that runs already is left alone.
  [[nodiscard]] Result<> start() const;
  [[nodiscard]] Result<> stop() const;

  /// For the next boot. Does nothing on a host with no systemctl.
  [[nodiscard]] Result<> set_enabled(bool is_enabled) const;

  /// Only used without systemd.
  [[nodiscard]] fs::path log_file() const { return "/var/log/" + name_ + ".log"; }

 private:
  [[nodiscard]] fs::path pid_file() const { return "/run/" + name_ + ".pid"; }
  [[nodiscard]] Result<> start_alone() const;
  [[nodiscard]] Result<> stop_alone() const;

  std::string name_;
  fs::path program_;
};

}  // namespace porpoise::sia
