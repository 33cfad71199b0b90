// The worker's connection to its node manager, which it makes again whenever that restarts.
#pragma once

#include "sisci/local/message_socket.hpp"

namespace porpoise::accel {

class ManagerLine {
 public:
  struct Handlers {
    std::function<void(const local::PoolPlan&)> on_plan;
    std::function<void()> on_stop;
    /// Again and again while it is away. True if for so long that it will hardly return.
    std::function<void(bool is_for_good)> on_absent;
  };
  using OnPiece = std::function<void(Result<local::PackagePiece>)>;

  ManagerLine(os::EventLoop& loop, std::filesystem::path runtime_dir, NodeId node,
              Handlers handlers);

  [[nodiscard]] bool is_connected() const { return socket_ != nullptr; }

  void report(local::PoolStatus status);
  /// `on_piece` runs once, and later.
  void fetch(local::FetchPackage request, OnPiece on_piece);

 private:
  using OnReply = std::function<void(Result<local::Message>)>;

  void dial();
  Result<> connect();
  void ask(local::Message request, OnReply on_reply);
  void ask_for_plan();
  void hear(local::Envelope envelope);
  void on_closed();

  os::EventLoop& loop_;
  const std::filesystem::path runtime_dir_;
  const NodeId node_;
  const Handlers handlers_;
  std::unique_ptr<local::MessageSocket> socket_;
  std::map<local::RequestId, OnReply> awaited_;
  std::uint32_t last_id_ = 0;
  os::Deadline lost_at_ = os::Clock::now();
  os::EventLoop::Watch redial_;
};

}  // namespace porpoise::accel
