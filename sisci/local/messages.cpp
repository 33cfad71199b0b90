#include "sisci/local/messages.hpp"

#include "sisci/local/codec.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/random.hpp"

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

std::string_view name(Kind kind) {
  switch (kind) {
    case Kind::segment:
      return "segment";
    case Kind::interrupt:
      return "interrupt";
    case Kind::data_interrupt:
      return "data interrupt";
    case Kind::port:
      return "port";
    case Kind::group:
      return "group";
    case Kind::channel_end:
      return "channel";
  }
  return "unknown kind";
}

std::string describe(Key key) {
  return key.kind == Kind::channel_end ? "the channel's other end"
                                       : fmt::format("{} {}", name(key.kind), key.id);
}

Result<> check_adapter(NodeId node, AdapterNo adapter, std::size_t count) {
  if (static_cast<std::size_t>(adapter) >= count) {
    return fail(Errc::no_such_adapter, "node {} has no adapter {}; it has {}, numbered from 0",
                number(node), number(adapter), count);
  }
  return {};
}

std::uint64_t new_name() { return os::random_number() | 1; }

Error no_direct_link(Far link, NodeId peer) {
  return {Errc::link_down,
          fmt::format("adapter {} of node {} has no direct link to node {}; choose another "
                      "adapter, or see the cabling with `porpoise topology`",
                      number(link.adapter), number(link.node), number(peer))};
}

Error link_disabled(Far link) {
  return {Errc::link_down,
          fmt::format("the link of node {0}, adapter {1}, is down; enable it with `porpoise link "
                      "up --node {0} --adapter {1}`",
                      number(link.node), number(link.adapter))};
}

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
