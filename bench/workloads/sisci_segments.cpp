#include "bench/workloads/sisci_segments.hpp"

namespace porpoise::bench::sci {
namespace {

std::byte* memory_of(const Map& map) {
  return static_cast<std::byte*>(const_cast<void*>(SCIGetMapPointer(map.get())));
}

}  // namespace

Result<Descriptor> open_descriptor() {
  sci_desc_t descriptor = nullptr;
  TRY(SCI_CALL(SCIOpen, &descriptor, kNoFlags));
  return Descriptor(descriptor);
}

Result<Segments> Segments::open(Side& side) {
  const std::size_t size = side.parameters().size;
  const unsigned adapter = number(side.parameters().adapter);
  Segments segments;
  segments.descriptor = TRY(open_descriptor());
  TRY(SCI_CALL(SCICreateSegment, segments.descriptor.get(), &segments.local, 0, size, nullptr,
               nullptr, SCI_FLAG_AUTO_ID));
  sci_map_t map = nullptr;
  TRY(SCI_CALL(SCIMapLocalSegment, segments.local, &map, 0, size, nullptr, kNoFlags));
  segments.local_map.reset(map);
  segments.local_memory = {memory_of(segments.local_map), size};
  TRY(SCI_CALL(SCIPrepareSegment, segments.local, adapter, kNoFlags));
  TRY(SCI_CALL(SCISetSegmentAvailable, segments.local, adapter, kNoFlags));

  const unsigned peer = number(side.peer());
  const unsigned peer_id = TRY(side.trade(SCIGetLocalSegmentId(segments.local)));
  TRY(SCI_CALL(SCIConnectSegment, segments.descriptor.get(), &segments.remote, peer, peer_id,
               adapter, nullptr, nullptr, SCI_INFINITE_TIMEOUT, kNoFlags));
  return segments;
}

Result<RemoteMemory> RemoteMemory::map(const Segments& segments) {
  sci_map_t map = nullptr;
  TRY(SCI_CALL(SCIMapRemoteSegment, segments.remote, &map, 0, segments.local_memory.size(), nullptr,
               kNoFlags));
  RemoteMemory memory{.handle = Map(map)};
  memory.data = memory_of(memory.handle);
  TRY(SCI_CALL(SCICreateMapSequence, map, &memory.sequence, kNoFlags));
  return memory;
}

}  // namespace porpoise::bench::sci
