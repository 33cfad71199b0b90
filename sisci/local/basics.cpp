#include "sisci/local/basics.hpp"

#include "sisci/os/failure.hpp"

namespace porpoise::local {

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

}  // namespace porpoise::local
