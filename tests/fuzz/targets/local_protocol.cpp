// The codec, on the local protocol and on the benchmark's messages.
#include "bench/protocol.hpp"
#include "sisci/local/codec.hpp"
#include "sisci/local/messages.hpp"
#include "tests/fuzz/target.hpp"

namespace porpoise::fuzz {
namespace {

template <class T>
void unpack_as(const os::Packet& packet) {
  const auto value = local::unpack<T>(packet);
  insist(!value || local::pack(*value).bytes == packet.bytes, "a structure has one encoding");
}

void decode_packet(Input input) {
  os::Packet packet;
  packet.fds.assign(input.take() % 4, os::share(os::Fd()));
  packet.bytes = input.rest();
  if (const local::Envelope envelope = local::decode(packet); envelope.message) {
    const os::Packet again = local::encode(envelope.id, *envelope.message);
    constexpr std::size_t kPastVersion = 6;  // A refusal may be of any version.
    insist(again.bytes.substr(kPastVersion) == packet.bytes.substr(kPastVersion) &&
               again.fds == packet.fds,
           "a message has one encoding");
  }
  unpack_as<bench::Call>(packet);
  unpack_as<bench::Answer>(packet);
  unpack_as<bench::Introduction>(packet);
}

template <std::size_t... Index>
Seeds blank_messages(std::index_sequence<Index...> /*unused*/) {
  return {'\0' + local::encode({}, local::Message(std::in_place_index<Index>)).bytes...};
}

Seeds packets() {
  return blank_messages(std::make_index_sequence<std::variant_size_v<local::Message>>());
}

}  // namespace

Target local_protocol() { return {"local_protocol", decode_packet, packets}; }

}  // namespace porpoise::fuzz
