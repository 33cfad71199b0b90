#include "accel/client/memory.hpp"

#include "sisci/os/failure.hpp"

namespace porpoise::accel::detail {

Result<std::shared_ptr<Memory>> Memory::create(const Session& session, std::size_t size,
                                               std::uint64_t owner) {
  LocalSegment segment = TRY(LocalSegment::create(session, kAnyId, std::max<std::size_t>(size, 1)));
  Mapping mapping = TRY(segment.map({.prefault = true}));
  return std::make_shared<Memory>(std::move(segment), std::move(mapping), size, owner);
}

}  // namespace porpoise::accel::detail
