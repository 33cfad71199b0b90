#include "bench/protocol.hpp"

#include <algorithm>
#include <cmath>

#include "sisci/local/codec.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::bench {
namespace {

std::uint64_t whole_nanoseconds(Nanoseconds time) {
  return static_cast<std::uint64_t>(std::llround(time.count()));
}

template <class Message>
Result<> send_packed(Channel& channel, const Message& message) {
  const std::string bytes = local::pack(message).bytes;
  return channel.send(std::as_bytes(std::span(bytes)));
}

template <class Message>
Result<Message> receive_packed(Channel& channel, Timeout timeout, std::string_view sender) {
  os::Packet packet{std::string(kMaxProtocolMessage, '\0')};
  const Bytes buffer = std::as_writable_bytes(std::span(packet.bytes));
  packet.bytes.resize(TRY(channel.receive(buffer, timeout)));
  if (std::uint16_t version = 0;
      local::Decoder(packet).get(version) && version != kProtocolVersion) {
    return fail(Errc::version_mismatch,
                "the {} on node {} speaks version {} of the benchmark protocol, and this program "
                "version {}; use the same release on both nodes",
                sender, number(channel.peer()), version, kProtocolVersion);
  }
  auto message = local::unpack<Message>(packet);
  if (!message) {
    return fail(Errc::protocol_error, "the {} on node {} sent a malformed message", sender,
                number(channel.peer()));
  }
  return std::move(*message);
}

}  // namespace

Order Order::of(std::string_view kind, std::string_view test, const Parameters& parameters) {
  return {.kind = std::string(kind),
          .test = std::string(test),
          .size = parameters.size,
          .segments = parameters.segments,
          .duration_ns = whole_nanoseconds(parameters.duration),
          .period_ns = whole_nanoseconds(parameters.period),
          .deadline_ns = whole_nanoseconds(parameters.deadline),
          .port = parameters.port,
          .seed = parameters.seed,
          .check_every_byte = parameters.scrutiny == Scrutiny::every_byte,
          .pause = parameters.pause,
          .real_time = parameters.real_time};
}

Parameters Order::parameters(AdapterNo adapter) const {
  return {.size = size,
          .duration = Nanoseconds(duration_ns),
          .adapter = adapter,
          .port = port,
          .seed = seed,
          .scrutiny = check_every_byte ? Scrutiny::every_byte : Scrutiny::ends,
          .pause = pause,
          .period = Nanoseconds(period_ns),
          .deadline = Nanoseconds(deadline_ns),
          .real_time = real_time,
          .segments = segments};
}

Answer Answer::of(ServerInfo server, const Result<>& outcome) {
  Answer answer{.server = std::move(server)};
  if (!outcome) {
    answer.error = outcome.error().code();
    answer.message = std::string_view(outcome.error().message()).substr(0, kMaxProtocolMessage / 2);
  }
  return answer;
}

Result<> Answer::outcome() const {
  if (error) {
    return Failure(Error(*error, message));
  }
  return {};
}

Result<> send_introduction(Channel& channel, const Introduction& introduction) {
  return send_packed(channel, introduction);
}

Result<> send_call(Channel& channel, const Call& call) { return send_packed(channel, call); }

Result<> send_answer(Channel& channel, const Answer& answer) {
  return send_packed(channel, answer);
}

Result<Introduction> receive_introduction(Channel& channel, Timeout timeout) {
  auto introduction = TRY(receive_packed<Introduction>(channel, timeout, "partner"));
  introduction.tool = printable(introduction.tool);
  return introduction;
}

Result<Call> receive_call(Channel& channel, Timeout timeout) {
  auto call = TRY(receive_packed<Call>(channel, timeout, "leader"));
  if (call.order) {
    call.order->kind = printable(call.order->kind);
    call.order->test = printable(call.order->test);
  }
  return call;
}

Result<Answer> receive_answer(Channel& channel, Timeout timeout) {
  auto answer = TRY(receive_packed<Answer>(channel, timeout, "server"));
  answer.server.copy_method = printable(answer.server.copy_method);
  answer.message = printable(answer.message);
  return answer;
}

}  // namespace porpoise::bench
