// Where programs ask about the accelerator pool, and the node's worker reports.
#pragma once

#include <set>

#include "nodemgr/directory.hpp"

namespace porpoise::nodemgr {

class PoolCounter {
 public:
  using OnPiece = std::function<void(Result<local::PackagePiece>)>;
  using Fetch = std::function<Result<>(const local::FetchPackage&, OnPiece)>;

  /// `program` is told once when the plan next changes.
  void watch(Holder& program) { watchers_.insert(&program); }

  void announce_change() {
    for (Holder* const program : std::exchange(watchers_, {})) {
      program->tell(local::PoolChanged{});
    }
  }

  void note(Holder& worker, local::PoolStatus status) {
    worker_ = &worker;
    status_ = std::move(status);
  }

  /// Null while no worker has reported.
  [[nodiscard]] const local::PoolStatus* status() const {
    return worker_ != nullptr ? &status_ : nullptr;
  }

  void stop_worker() {
    if (worker_ != nullptr) {
      worker_->tell(local::Stop{});
    }
  }

  void forget(Holder& program) {
    watchers_.erase(&program);
    worker_ = worker_ != &program ? worker_ : nullptr;
  }

  /// Empty on a node that has no network manager.
  Fetch fetch;

 private:
  std::set<Holder*> watchers_;
  Holder* worker_ = nullptr;
  local::PoolStatus status_;
};

}  // namespace porpoise::nodemgr
