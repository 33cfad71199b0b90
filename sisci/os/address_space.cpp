#include "sisci/os/address_space.hpp"

#include <pthread.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

namespace porpoise::os {

std::vector<Area> areas_of(Bytes range) {
  std::vector<Area> areas;
  std::uintptr_t next = address_of(range.data());
  const std::uintptr_t end = next + range.size();
  std::ifstream maps("/proc/self/maps");
  for (std::string line; next < end && std::getline(maps, line);) {
    Area area;
    char dash = 0;
    std::string skipped;
    std::istringstream(line) >> std::hex >> area.start >> dash >> area.end >> area.mode >>
        skipped >> skipped >> std::dec >> area.inode >> area.name;
    if (area.start <= next && next < area.end) {
      next = area.end;
      areas.push_back(std::move(area));
    }
  }
  return next >= end ? areas : std::vector<Area>{};
}

bool is_on_own_stack(Bytes range) {
  pthread_attr_t attributes;
  if (::pthread_getattr_np(::pthread_self(), &attributes) != 0) {
    return false;
  }
  void* stack = nullptr;
  std::size_t size = 0;
  ::pthread_attr_getstack(&attributes, &stack, &size);
  ::pthread_attr_destroy(&attributes);
  const std::uintptr_t bottom = address_of(static_cast<std::byte*>(stack));
  const bool first_thread = ::gettid() == ::getpid();
  return !first_thread && address_of(range.data()) < bottom + size &&
         bottom < address_of(range.data()) + range.size();
}

}  // namespace porpoise::os
