// The functions that copy on the calling thread.
#include "sisci/c/segment.hpp"
#include "sisci/c/sequence.hpp"
#include "sisci/copy/copier.hpp"

namespace porpoise::c {
namespace {

constexpr unsigned kCopyFlags = SCI_FLAG_BLOCK_READ | SCI_FLAG_ERROR_CHECK;

[[gnu::always_inline]] inline Result<Bytes> range_in(const Map& map, std::size_t offset,
                                                     std::size_t size, Access wanted) {
  const Bytes all = map.mapping.bytes();
  if (offset > all.size() || size > all.size() - offset) [[unlikely]] {
    TRY(check_range(offset, size, all.size(), "the map"));
  }
  if (wanted == Access::read_write && !map.writable) [[unlikely]] {
    return fail_fixed(Errc::permission_denied, "the map was made with SCI_FLAG_READONLY_MAP");
  }
  return all.subspan(offset, size);
}

/// `special` is the route for write-combined memory.
[[gnu::always_inline]] inline void copy_by(const Map& map, std::byte* to, const std::byte* from,
                                           std::size_t size, copier::Route special) {
  if (size <= copier::kLineBytes) {
    copier::copy_short(to, from, size);
  } else {
    copier::copy_long(to, from, size,
                      map.mapping.write_combined() ? special : copier::route_for(size));
  }
}

Result<> copy_checked(const Map& map, std::size_t offset, Bytes memory, bool reads) {
  const RemoteSegment& segment = map.connection->segment;
  const Result<> copied =
      reads ? segment.get(map.offset + offset, memory) : segment.put(map.offset + offset, memory);
  return copied ? copied : refuse(SCI_ERR_TRANSFER_FAILED, "{}", copied.error().message());
}

[[gnu::always_inline]] inline Result<> copy_in(const Map& map, std::size_t offset, Bytes memory,
                                               unsigned flags) {
  const bool reads = has(flags, SCI_FLAG_BLOCK_READ);
  const Bytes mapped =
      TRY(range_in(map, offset, memory.size(), reads ? Access::read : Access::read_write));
  if (!memory.empty()) {
    TRY(require_pointers(memory.data()));
  }
  if (has(flags, SCI_FLAG_ERROR_CHECK) && map.connection) {
    return copy_checked(map, offset, memory, reads);
  }
  if (reads) {
    copy_by(map, memory.data(), mapped.data(), memory.size(), copier::Route::from_uncached);
  } else {
    copy_by(map, mapped.data(), memory.data(), memory.size(), copier::Route::around_cache);
    map.mapping.flush();
  }
  return {};
}

bool may_write(const Map* map, std::size_t offset, std::size_t size) noexcept {
  return map != nullptr && map->writable && offset <= map->mapping.size() &&
         size <= map->mapping.size() - offset;
}

[[gnu::noinline]] void copy_any(sci_sequence_t sequence, void* memory, sci_map_t map, size_t offset,
                                size_t size, unsigned flags, sci_error_t* error) {
  Call(flags, kCopyFlags, error, "SCIMemCpy").run([&]() -> Result<> {
    // Programs that ask for no check pass sequences that they have never created.
    if (has(flags, SCI_FLAG_ERROR_CHECK) && sequence != nullptr) {
      TRY(with<MapSequence>(sequence, [](const MapSequence&) { return Result<>(); }));
    }
    return with<Map>(map, [&](const Map& mapped) {
      return copy_in(mapped, offset, {static_cast<std::byte*>(memory), size}, flags);
    });
  });
}

}  // namespace
}  // namespace porpoise::c

using namespace porpoise;
using namespace porpoise::c;

void SCIMemCpy(sci_sequence_t sequence, void* memory, sci_map_t map, size_t offset, size_t size,
               unsigned flags, sci_error_t* error) {
  // The common case makes no call but a last one, and so needs no stack frame.
  if (table::Claim* const claim = table::next_claim;
      flags == 0 && size <= copier::kLineBytes && memory != nullptr && table::is_free(claim)) {
    Pin<Map> pin(map, claim);
    if (may_write(pin.get(), offset, size)) [[likely]] {
      const Mapping& mapping = pin.get()->mapping;
      copier::copy_short(mapping.data() + offset, static_cast<std::byte*>(memory), size);
      mapping.flush();
      store_if_wanted(error, SCI_ERR_OK);
      return pin.let_go() ? void() : table::reclaim();
    }
    std::ignore = pin.let_go();
  }
  copy_any(sequence, memory, map, offset, size, flags, error);
}

void SCIMemCopy(void* memory, sci_map_t map, size_t offset, size_t size, unsigned flags,
                sci_error_t* error) {
  SCIMemCpy(nullptr, memory, map, offset, size, flags, error);
}

void SCIMemWrite(void* source, volatile void* target, size_t size, unsigned flags,
                 sci_error_t* error) {
  Call(flags, 0, error).run([&]() -> Result<> {
    void* const to = const_cast<void*>(target);
    if (size != 0) {
      TRY(require_pointers(source, to));
    }
    copy_bytes(to, source, size);
    if (has_write_combined_maps.load(std::memory_order_relaxed)) {
      flush();
    }
    std::atomic_thread_fence(std::memory_order_release);  // pairs with the reader's own acquire
    return {};
  });
}

void SCITransferBlock(sci_map_t source, size_t source_offset, sci_map_t target,
                      size_t target_offset, size_t size, unsigned flags, sci_error_t* error) {
  Call(flags, SCI_FLAG_ERROR_CHECK, error).run([&] {
    return with<Map>(source, [&](const Map& from) {
      return with<Map>(target, [&](const Map& to) -> Result<> {
        // The check goes to the remote side; of two such, to the target.
        if (from.connection && !to.connection) {
          const Bytes memory = TRY(range_in(to, target_offset, size, Access::read_write));
          return copy_in(from, source_offset, memory, flags | SCI_FLAG_BLOCK_READ);
        }
        const Bytes memory = TRY(range_in(from, source_offset, size, Access::read));
        return copy_in(to, target_offset, memory, flags);
      });
    });
  });
}
