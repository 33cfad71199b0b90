#include "sisci/local/blocking_client.hpp"

#include "sisci/local/message_socket.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::local {

Result<BlockingClient> BlockingClient::connect(const std::filesystem::path& runtime_dir,
                                               NodeId node) {
  return BlockingClient(node, TRY(connect_to_manager(runtime_dir, node)));
}

Result<Message> BlockingClient::exchange(Message request, os::Clock::duration patience) {
  const RequestId id{++last_id_};
  const os::Deadline deadline = os::Clock::now() + patience;
  // For any other failure, the reason is waiting to be read.
  if (os::send_packet(socket_.get(), encode(id, std::move(request))) == os::Io::oversized) {
    return Failure(oversized_message());
  }
  while (os::wait_readable(socket_.get(), deadline)) {
    os::Packet packet;
    const os::Io outcome = os::receive_packet(socket_.get(), packet);
    if (outcome == os::Io::closed) {
      return Failure(manager_gone(node_));
    }
    if (outcome == os::Io::again) {
      continue;
    }
    Envelope reply = decode_received(packet, outcome);
    // A manager that turns the whole connection away does so with no id.
    const bool is_failure = !reply.message || std::holds_alternative<Refusal>(*reply.message);
    if (reply.id == id || (reply.id == RequestId{} && is_failure)) {
      return std::move(reply.message);
    }
  }
  return Failure(manager_silent(node_));
}

}  // namespace porpoise::local
