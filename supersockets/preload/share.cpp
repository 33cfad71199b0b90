#include "supersockets/preload/share.hpp"

#include <sys/mman.h>

namespace porpoise::sockets {

std::shared_ptr<Share::Word> Share::make_block(std::size_t count) {
  const std::size_t size = count * sizeof(Word);
  void* block = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) {
    return nullptr;
  }
  return {static_cast<Word*>(block), [size](Word* words) { ::munmap(words, size); }};
}

}  // namespace porpoise::sockets
