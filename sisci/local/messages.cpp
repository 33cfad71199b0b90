#include "sisci/local/messages.hpp"

#include "sisci/local/codec.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::local {
namespace {

constexpr std::uint32_t kMagic = 0x50524f50;  // "PORP"
constexpr std::uint16_t kRefusalType = 0;

/// The same in every version.
struct Header {
  std::uint32_t magic = kMagic;
  std::uint16_t version = kVersion;
  std::uint16_t type = 0;
  RequestId id{};
  auto fields() { return std::tie(magic, version, type, id); }
};

Result<Message> decode_body(const Header& header, Decoder& decoder) {
  constexpr std::size_t kTypes = std::variant_size_v<Message>;
  if (header.version != kVersion && header.type != kRefusalType) {
    return fail(Errc::version_mismatch,
                "local protocol version {} met version {}; use a library and a node manager of the "
                "same release",
                header.version, kVersion);
  }
  if (header.type >= kTypes) {
    return fail(Errc::protocol_error, "malformed message: there is no type {}; use libsisci",
                header.type);
  }
  std::optional<Message> message = decoder.last_alternative<Message>(header.type);
  if (!message) {
    return fail(Errc::protocol_error,
                "malformed message: its bytes or descriptors do not fit type {}; use libsisci",
                header.type);
  }
  return std::move(*message);
}

}  // namespace

os::Packet encode(RequestId id, Message message) {
  Encoder encoder;
  Header header{.type = static_cast<std::uint16_t>(message.index()), .id = id};
  encoder.put(header);
  std::visit([&](auto& body) { encoder.put(body); }, message);
  return std::move(encoder).take();
}

Envelope decode(const os::Packet& packet) {
  Decoder decoder(packet);
  Header header;
  if (!decoder.get(header) || header.magic != kMagic) {
    return {{},
            fail(Errc::protocol_error,
                 "malformed message: it does not start as the local protocol does; use libsisci")};
  }
  return {header.id, decode_body(header, decoder)};
}

}  // namespace porpoise::local
