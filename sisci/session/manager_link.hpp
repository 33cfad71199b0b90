// A session's line to its node manager, which it redials for as long as the manager is away.
#pragma once

#include <filesystem>

#include "sisci/local/message_socket.hpp"

namespace porpoise::detail {

/// Every call takes the loop's lock itself. Handlers run under it.
class ManagerLink {
 public:
  struct Handlers {
    std::function<void(local::Message)> on_news;  ///< What the manager sends unasked.
    std::function<void()> on_absent;              ///< When it goes, and after each vain redial.
    std::function<void()> on_redialled;
  };

  ManagerLink(os::EventLoop& loop, std::filesystem::path runtime_dir, NodeId node,
              Handlers handlers)
      : loop_(loop),
        runtime_dir_(std::move(runtime_dir)),
        node_(node),
        handlers_(std::move(handlers)) {}

  Result<> adopt(os::Fd socket);

  /// Handles what the manager has sent so far, without waiting for the service thread.
  void catch_up();

  /// Drops the line for good, and calls no handler.
  void close();

  /// Waits for the reply, so the caller must not hold the lock.
  template <local::Request T>
  Result<typename T::Reply> ask(T request) {
    return local::as_reply<typename T::Reply>(exchange(std::move(request)));
  }

  /// `on_reply` runs exactly once, perhaps before this returns.
  template <local::Request T>
  void ask(T request, std::function<void(Result<typename T::Reply>)> on_reply) {
    send(std::move(request), [on_reply = std::move(on_reply)](Result<local::Message> reply) {
      on_reply(local::as_reply<typename T::Reply>(std::move(reply)));
    });
  }

  /// Wants no reply. Lost if the manager is away.
  void tell(local::Message request);

  /// Whether the manager has let a request time out, and said nothing since.
  [[nodiscard]] bool silent() const;

 private:
  using OnReply = std::function<void(Result<local::Message>)>;

  local::RequestId send(local::Message request, OnReply on_reply);
  Result<local::Message> exchange(local::Message request);
  void on_message(local::Envelope envelope);
  void on_closed();
  void redial_later();
  void redial();

  os::EventLoop& loop_;
  std::filesystem::path runtime_dir_;
  NodeId node_;
  Handlers handlers_;
  std::unique_ptr<local::MessageSocket> socket_;
  std::map<local::RequestId, OnReply> pending_;
  std::uint32_t last_id_ = 0;
  os::EventLoop::Watch redial_timer_;
  bool silent_ = false;
};

}  // namespace porpoise::detail
