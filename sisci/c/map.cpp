// The functions that map and unmap.
#include "sisci/c/segment.hpp"

namespace porpoise::c {

std::atomic<bool> has_write_combined_maps = false;

void Map::close() {
  if (connection) {
    --connection->maps;
  }
}

namespace {

constexpr unsigned kMapFlags = SCI_FLAG_FIXED_MAP_ADDR | SCI_FLAG_READONLY_MAP |
                               SCI_FLAG_BROADCAST | SCI_FLAG_IO_MAP_IOSPACE | SCI_FLAG_SHARED_MAP |
                               SCI_FLAG_WRITE_BACK_CACHE_MAP | SCI_FLAG_LOCK_OPERATION;

Result<MapOptions> map_options(std::size_t offset, std::size_t size, void* address,
                               unsigned flags) {
  const bool fixed = has(flags, SCI_FLAG_FIXED_MAP_ADDR);
  if (has(flags, SCI_FLAG_LOCK_OPERATION)) {
    return refuse(SCI_ERR_FLAG_NOT_IMPLEMENTED, "atomic operations do not cross an NTB");
  }
  if (size == 0) {
    return refuse(SCI_ERR_SIZE_ALIGNMENT, "a map needs at least one byte");
  }
  if (fixed && address == nullptr) {
    return refuse(SCI_ERR_ILLEGAL_ADDRESS, "SCI_FLAG_FIXED_MAP_ADDR needs an address");
  }
  // Prefaulted, as SISCI's maps are: programs time their first access.
  return MapOptions{.offset = offset,
                    .size = size,
                    .access = has(flags, SCI_FLAG_READONLY_MAP) ? Access::read : Access::read_write,
                    .prefault = true,
                    .address = address,
                    .replace = fixed};
}

template <class Segment>
Result<std::shared_ptr<Map>> map_of(const Segment& segment, MapOptions options) {
  Result<Mapping> mapping = segment.map(options);
  if (!mapping && options.address != nullptr && !options.replace) {
    options.address = nullptr;  // It was only a wish.
    mapping = segment.map(options);
  }
  auto map = std::make_shared<Map>(
      TRY(recoded(std::move(mapping), {{Errc::invalid_argument, SCI_ERR_OFFSET_ALIGNMENT},
                                       {Errc::closed, SCI_ERR_SEGMENT_NOT_CONNECTED},
                                       {Errc::peer_lost, SCI_ERR_SEGMENT_NOT_CONNECTED}})));
  map->writable = options.access == Access::read_write;
  map->offset = options.offset;
  return map;
}

Result<std::shared_ptr<Map>> map_through(const std::shared_ptr<Connection>& connection,
                                         const Node& node, const MapOptions& options) {
  auto map = TRY(map_of(connection->segment, options));
  map->connection = connection;
  map->on_this_node = connection->segment.node() == node.session.node();
  if (map->mapping.write_combined()) {
    has_write_combined_maps = true;
  }
  return map;
}

Result<void*> publish_map(const std::shared_ptr<Map>& map, const Object& segment,
                          sci_map_t* handle) {
  map->descriptor = segment.owner;
  *handle = TRY(add(map, Token::none));
  if (map->connection) {
    ++map->connection->maps;
  }
  return map->mapping.data();
}

}  // namespace
}  // namespace porpoise::c

using namespace porpoise;
using namespace porpoise::c;

void* SCIMapLocalSegment(sci_local_segment_t segment, sci_map_t* map, size_t offset, size_t size,
                         void* address, unsigned flags, sci_error_t* error) {
  void* pointer = nullptr;
  Call(flags, kMapFlags, error).run_whole([&]() -> Result<> {
    const auto own = TRY(find<OwnSegment>(segment));
    TRY(require_pointers(map));
    const MapOptions options = TRY(map_options(offset, size, address, flags));
    const auto made = TRY(own->plain ? map_of(*own->plain, options)
                                     : map_through(own->group, *own->node, options));
    pointer = TRY(publish_map(made, *own, map));
    return {};
  });
  return pointer;
}

volatile void* SCIMapRemoteSegment(sci_remote_segment_t segment, sci_map_t* map, size_t offset,
                                   size_t size, void* address, unsigned flags, sci_error_t* error) {
  void* pointer = nullptr;
  Call(flags, kMapFlags, error).run_whole([&]() -> Result<> {
    const auto far = TRY(find<FarSegment>(segment));
    TRY(require_pointers(map));
    const MapOptions options = TRY(map_options(offset, size, address, flags));
    pointer = TRY(publish_map(TRY(map_through(far->connection, *far->node, options)), *far, map));
    return {};
  });
  return pointer;
}

void SCIUnmapSegment(sci_map_t map, unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run_whole([&] { return release<Map>(map); });
}

volatile void* SCIGetMapPointer(sci_map_t map) {
  return read_or<Map>(map, static_cast<std::byte*>(nullptr),
                      [](const Map& own) { return own.mapping.data(); });
}
