#include "nodemgr/broker/exchange.hpp"

namespace porpoise::sockets {
namespace {

template <std::size_t kIndex = 0>
std::optional<Question> read_question(std::uint8_t kind, local::Decoder& decoder) {
  if constexpr (kIndex == std::variant_size_v<Question>) {
    return std::nullopt;
  } else {
    if (kind != kIndex) {
      return read_question<kIndex + 1>(kind, decoder);
    }
    std::variant_alternative_t<kIndex, Question> question;
    return decoder.get(question) && decoder.at_end() ? std::optional<Question>(std::move(question))
                                                     : std::nullopt;
  }
}

}  // namespace

void Exchange::send(NodeId to, Question question,
                    std::function<void(Result<std::string>)> on_reply) const {
  if (to == node_.settings.node) {
    node_.loop.post([this, to, question = std::move(question), on_reply = std::move(on_reply)] {
      on_reply(answerer_(to, question));
    });
    return;
  }
  local::Encoder encoder;
  encoder.put(kWireVersion);
  encoder.put(static_cast<std::uint8_t>(question.index()));
  std::visit([&](auto& asked) { encoder.put(asked); }, question);
  node_.peers->ask_broker(to, std::move(encoder).take().bytes,
                          [counted = unanswered_, on_reply = std::move(on_reply)](
                              Result<std::string> reply) { on_reply(std::move(reply)); });
}

Result<std::string> Exchange::answer(NodeId from, const std::string& bytes) const {
  const os::Packet packet{bytes};
  local::Decoder decoder(packet);
  std::uint16_t version = 0;
  std::uint8_t kind = 0;
  if (decoder.get(version) && version != kWireVersion) {
    return fail(Errc::version_mismatch,
                "socket protocol version {} met version {}; run node managers of the same release",
                version, kWireVersion);
  }
  const auto question = decoder.get(kind) ? read_question(kind, decoder) : std::nullopt;
  if (!question) {
    return fail(Errc::protocol_error, "the broker of node {} sent a malformed question",
                number(from));
  }
  return answerer_(from, *question);
}

}  // namespace porpoise::sockets
