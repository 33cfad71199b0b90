#include "accel/format/messages.hpp"

#include "sisci/local/codec.hpp"
#include "sisci/os/doorbell.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::accel {

os::Packet encode(Message message) {
  local::Encoder encoder;
  encoder.put(kVersion);
  encoder.put(static_cast<std::uint16_t>(message.index()));
  std::visit([&](auto& body) { encoder.put(body); }, message);
  return std::move(encoder).take();
}

Result<Message> decode(const os::Packet& packet) {
  local::Decoder decoder(packet);
  std::uint16_t version = 0;
  std::uint16_t type = 0;
  if (decoder.get(version) && decoder.get(type)) {
    // A Refusal is the same in every version.
    if (version != kVersion && type != 0) {
      return fail(Errc::version_mismatch,
                  "accelerator protocol version {} met version {}; use adjacent releases", version,
                  kVersion);
    }
    if (std::optional<Message> message = decoder.last_alternative<Message>(type)) {
      return std::move(*message);
    }
  }
  return fail(Errc::protocol_error, "a malformed message came; use libporpoise_accel");
}

Result<> send(Channel& channel, Message message, Timeout timeout) {
  const os::Packet packet = encode(std::move(message));
  return channel.send(std::as_bytes(std::span(packet.bytes)), timeout);
}

Result<Message> receive(Channel& channel, Timeout timeout) {
  const ConstBytes bytes = TRY(channel.peek(timeout));
  const os::Packet packet{{reinterpret_cast<const char*>(bytes.data()), bytes.size()}};
  TRY(channel.consume());
  return decode(packet);
}

Result<> send(int socket, Message message) {
  const os::Io outcome = os::send_packet(socket, encode(std::move(message)));
  if (outcome != os::Io::done) {
    return fail(outcome == os::Io::closed ? Errc::closed : Errc::limit_reached,
                "the user's process on the device's node takes no more messages");
  }
  return {};
}

Result<Message> receive(int socket, Timeout timeout) {
  const os::Deadline deadline = timeout.deadline();
  os::Packet packet;
  os::Io outcome = os::receive_packet(socket, packet);
  while (outcome == os::Io::again && !timeout.is_zero() && os::wait_readable(socket, deadline)) {
    outcome = os::receive_packet(socket, packet);
  }
  if (outcome == os::Io::again) {
    return fail_fixed(Errc::timed_out, "the device's driver has not answered in time");
  }
  if (outcome == os::Io::closed) {
    return fail_fixed(Errc::closed, "the process that has the device's driver has ended");
  }
  return decode(packet);
}

std::string name_of(DeviceId device) {
  return fmt::format("{}:{}", number(device.node), device.index);
}

}  // namespace porpoise::accel
