// One end of a two-way gRPC stream, whose completions are run by Completions.
#pragma once

#include <deque>

#include "control/rpc/completions.hpp"

namespace porpoise::control {

/// Use it under the loop's lock. Operations that are under way keep it alive.
template <class In, class Out>
class Stream : public std::enable_shared_from_this<Stream<In, Out>> {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  void queue(Out message) {
    if (outbox_.size() >= kLongestBacklog) {
      cancel();
    } else if (!is_ending_) {
      outbox_.push_back(std::move(message));
      write_next();
    }
  }

  virtual void cancel() = 0;

 protected:
  virtual void start_read(In* message, void* done) = 0;
  virtual void start_write(const Out& message, void* done) = 0;
  /// Once, when nothing is being written any more.
  virtual void finish() = 0;
  virtual void on_message(In message) = 0;
  virtual void on_end_of_input() = 0;

  void* then(std::function<void(bool)> handler) {
    return tag(
        [self = this->shared_from_this(), handler = std::move(handler)](bool ok) { handler(ok); });
  }

  void open() {
    is_busy_ = false;
    read_next();
    write_next();
  }

  /// What has been queued is sent first.
  void end() {
    is_ending_ = true;
    write_next();
  }

 private:
  static constexpr std::size_t kLongestBacklog = 256;

  void read_next() {
    start_read(&incoming_, then([this](bool ok) {
      if (ok && !is_ending_) {
        on_message(std::exchange(incoming_, {}));
      }
      if (!ok) {
        on_end_of_input();
        end();
      } else if (!is_ending_) {
        read_next();
      }
    }));
  }

  void write_next() {
    if (is_busy_ || (outbox_.empty() && !is_ending_)) {
      return;
    }
    is_busy_ = true;
    if (outbox_.empty()) {
      return finish();
    }
    start_write(outbox_.front(), then([this](bool ok) {
                  ok ? outbox_.pop_front() : outbox_.clear();
                  is_busy_ = false;
                  write_next();
                }));
  }

  In incoming_;
  std::deque<Out> outbox_;
  bool is_busy_ = true;
  bool is_ending_ = false;
};

}  // namespace porpoise::control
