#include "sisci/ring/path.hpp"

#include "sisci/os/failure.hpp"

namespace porpoise::ring {

Result<std::shared_ptr<Path>> Path::open(std::shared_ptr<fabric::Connection> connection,
                                         const os::Memory& inbox, const Shape& shape,
                                         os::Residency residency) {
  if (!inbox || inbox.size != shape.incoming.inbox_bytes() ||
      connection->far_size() != shape.outgoing.inbox_bytes() ||
      connection->far_access() != Access::read_write) {
    return fail(Errc::protocol_error, "the connection's memory does not fit its rings");
  }
  residency = std::max(residency, os::Residency::prefaulted);
  TRY(os::reserve(inbox));
  os::Region near = TRY(os::Region::map(inbox, {.size = inbox.size, .residency = residency}));
  fabric::Window window = TRY(fabric::Window::open(*connection, residency));
  connection->drop_far_memory();
  std::shared_ptr<os::Region> staging;
  if (!window.coherent()) {
    staging = std::make_shared<os::Region>(
        TRY(os::Region::anonymous(shape.outgoing.inbox_bytes(), residency)));
    connection->keep_alive(staging);
  }
  return std::make_shared<Path>(
      Path{std::move(connection), std::move(window), std::move(near), std::move(staging)});
}

}  // namespace porpoise::ring
