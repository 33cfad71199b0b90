// Runs gRPC's completions as if they were handlers of an event loop.
#pragma once

#include <grpcpp/completion_queue.h>

#include <thread>

#include "sisci/os/event_loop.hpp"

namespace porpoise::control {

/// A tag for any asynchronous gRPC operation. `handler` gets that operation's `ok`.
inline void* tag(std::function<void(bool ok)> handler) {
  return new std::function<void(bool)>(std::move(handler));
}

class Completions {
 public:
  Completions(os::EventLoop& loop, std::unique_ptr<grpc::CompletionQueue> queue)
      : loop_(loop), queue_(std::move(queue)), thread_([this] { run(); }) {}
  Completions(const Completions&) = delete;
  Completions& operator=(const Completions&) = delete;

  /// Every operation must have been cancelled, or be about to end.
  ~Completions() {
    queue_->Shutdown();
    thread_.join();
  }

  [[nodiscard]] grpc::CompletionQueue* queue() const { return queue_.get(); }

  /// From now on, handlers are dropped without being run.
  void mute() {
    const auto lock = loop_.lock();
    muted_ = true;
  }

 private:
  void run() {
    void* next = nullptr;
    bool ok = false;
    while (queue_->Next(&next, &ok)) {
      const auto lock = loop_.lock();
      const std::unique_ptr<std::function<void(bool)>> handler(
          static_cast<std::function<void(bool)>*>(next));
      if (!muted_) {
        (*handler)(ok);
      }
    }
  }

  os::EventLoop& loop_;
  std::unique_ptr<grpc::CompletionQueue> queue_;
  bool muted_ = false;
  std::thread thread_;
};

}  // namespace porpoise::control
