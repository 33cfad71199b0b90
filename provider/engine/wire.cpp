#include "provider/engine/wire.hpp"

#include "sisci/os/failure.hpp"

namespace porpoise::provider {

std::string to_text(const Address& address) {
  return fmt::format("porpoise://{}:{}/{:016x}", number(address.node), number(address.port),
                     address.token);
}

}  // namespace porpoise::provider
