// The library's own `new` and `delete`, which no other code sees. It cannot use malloc: a signal
// handler may call close() while that is at work, and an allocator may call read() as it starts.
#include <sys/mman.h>

#include <array>
#include <bit>
#include <new>
#include <utility>

#include "supersockets/preload/lock.hpp"

namespace porpoise::sockets {

constinit Lock heap_lock;

}  // namespace porpoise::sockets

// The sanitizer's allocator checks more, and its programs are only tests.
#if !defined(__SANITIZE_ADDRESS__)

namespace porpoise::sockets {
namespace {

constexpr std::size_t kLargestBlock = std::size_t{128} << 10;
constexpr std::size_t kChunkBytes = std::size_t{1} << 20;

/// Lies just before what is handed out.
struct BlockHeader {
  std::byte* block;
  std::size_t size;
};

struct FreeBlock {
  FreeBlock* next;
};

constinit std::array<FreeBlock*, std::bit_width(kLargestBlock) + 1> free_blocks{};
constinit std::byte* chunk_next = nullptr;
constinit std::size_t chunk_left = 0;

std::byte* map_pages(std::size_t size) {
  void* pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages != MAP_FAILED ? static_cast<std::byte*>(pages) : nullptr;
}

/// `size` is a power of two.
std::byte* take_block(std::size_t size) {
  const std::lock_guard hold(heap_lock);
  if (FreeBlock*& first = free_blocks[std::bit_width(size)]; first != nullptr) {
    return reinterpret_cast<std::byte*>(std::exchange(first, first->next));
  }
  if (chunk_left < size) {
    chunk_next = map_pages(kChunkBytes);
    chunk_left = chunk_next != nullptr ? kChunkBytes : 0;
    if (chunk_next == nullptr) {
      return nullptr;
    }
  }
  chunk_left -= size;
  return std::exchange(chunk_next, chunk_next + size);
}

void* allocate(std::size_t wanted, std::size_t alignment) noexcept {
  const std::size_t size = std::bit_ceil(wanted + alignment);
  std::byte* const block = size <= kLargestBlock ? take_block(size) : map_pages(size);
  if (block == nullptr) {
    return nullptr;
  }
  std::byte* const start = block + alignment - reinterpret_cast<std::uintptr_t>(block) % alignment;
  new (start - sizeof(BlockHeader)) BlockHeader{block, size};
  return start;
}

void* allocate_or_throw(std::size_t wanted, std::size_t alignment) {
  void* const start = allocate(wanted, alignment);
  return start != nullptr ? start : throw std::bad_alloc();
}

void release(void* start) noexcept {
  if (start == nullptr) {
    return;
  }
  const BlockHeader header = static_cast<BlockHeader*>(start)[-1];
  if (header.size > kLargestBlock) {
    ::munmap(header.block, header.size);
    return;
  }
  const std::lock_guard hold(heap_lock);
  FreeBlock*& first = free_blocks[std::bit_width(header.size)];
  first = new (header.block) FreeBlock{first};
}

}  // namespace
}  // namespace porpoise::sockets

namespace heap = porpoise::sockets;

void* operator new(std::size_t size) {
  return heap::allocate_or_throw(size, sizeof(heap::BlockHeader));
}
void* operator new(std::size_t size, std::align_val_t alignment) {
  return heap::allocate_or_throw(size, static_cast<std::size_t>(alignment));
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return heap::allocate(size, sizeof(heap::BlockHeader));
}
void operator delete(void* start) noexcept { heap::release(start); }
void operator delete(void* start, std::size_t /*size*/) noexcept { heap::release(start); }
void operator delete(void* start, std::align_val_t /*alignment*/) noexcept { heap::release(start); }
void operator delete(void* start, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  heap::release(start);
}

#endif
