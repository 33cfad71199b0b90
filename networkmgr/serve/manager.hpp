// A whole network manager.
#pragma once

#include <filesystem>

#include "sisci/os/event_loop.hpp"

namespace porpoise::networkmgr {

class Manager {
 public:
  static Result<std::unique_ptr<Manager>> start(os::EventLoop& loop,
                                                const std::filesystem::path& dir,
                                                const std::filesystem::path& runtime_dir);
  Manager() = default;
  Manager(const Manager&) = delete;
  Manager& operator=(const Manager&) = delete;
  virtual ~Manager() = default;

  /// Runs the loop until somebody else stops it.
  virtual Result<> run() = 0;

  /// Puts cluster.toml in force, or records why not.
  virtual void reload() = 0;
};

}  // namespace porpoise::networkmgr
