// Requests to a node manager, one at a time and with no thread.
#pragma once

#include "sisci/local/messages.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/doorbell.hpp"

namespace porpoise::local {

class BlockingClient {
 public:
  static Result<BlockingClient> connect(const std::filesystem::path& runtime_dir, NodeId node);

  template <Request T>
  Result<typename T::Reply> ask(T request, os::Clock::duration patience = kRequestTimeout) {
    return as_reply<typename T::Reply>(exchange(std::move(request), patience));
  }

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] os::Fd release() && { return std::move(socket_); }

 private:
  BlockingClient(NodeId node, os::Fd socket) : node_(node), socket_(std::move(socket)) {}

  Result<Message> exchange(Message request, os::Clock::duration patience);

  NodeId node_;
  os::Fd socket_;
  std::uint32_t last_id_ = 0;
};

}  // namespace porpoise::local
