#include "sisci/segment/adopted_memory.hpp"

#include <pthread.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <mutex>
#include <set>
#include <sstream>
#include <vector>

#include "sisci/os/failure.hpp"

namespace porpoise::detail {
namespace {

/// A line of /proc/self/maps.
struct Area {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  std::string mode;
  ino_t inode = 0;
  std::string name;
};

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

/// The areas that hold `range`; none if it has a hole.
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

/// The kernel labels only the first thread's stack.
bool is_on_own_stack(Bytes range) {
  pthread_attr_t attributes;
  if (::pthread_getattr_np(::pthread_self(), &attributes) != 0) {
    return false;
  }
  void* stack = nullptr;
  std::size_t size = 0;
  ::pthread_attr_getstack(&attributes, &stack, &size);
  ::pthread_attr_destroy(&attributes);
  const bool first_thread = ::gettid() == ::getpid();
  return !first_thread && address_of(range.data()) < address_of(stack) + size &&
         address_of(stack) < address_of(range.data()) + range.size();
}

const char* objection_to(Bytes range) {
  if (range.empty() || address_of(range.data()) % os::page_size() != 0 ||
      range.size() % os::page_size() != 0) {
    return "it is not whole pages, so its neighbours would be exposed too";
  }
  const std::vector<Area> areas = areas_of(range);
  if (areas.empty()) {
    return "it is not all mapped";
  }
  for (const Area& area : areas) {
    if (area.name == "[stack]" || is_on_own_stack(range)) {
      return "it is on a stack";
    }
    if (area.mode.ends_with('s')) {
      return "it is a shared mapping, or attached already";
    }
    if (!area.mode.starts_with("rw")) {
      return "it is not writable";
    }
  }
  return nullptr;
}

struct Registry {
  std::mutex mutex;
  std::set<AdoptedMemory*> all;
};

Registry& registry() {
  // Never destroyed, since segments may outlive exit handlers.
  static auto* const kRegistry = new Registry;
  return *kRegistry;
}

}  // namespace

Result<> AdoptedMemory::check(Bytes range) {
  if (const char* objection = objection_to(range)) {
    return fail(Errc::invalid_argument,
                "cannot attach the {} bytes at {:#x}: {}; use whole {}-byte pages from "
                "aligned_alloc or a private mmap",
                range.size(), address_of(range.data()), objection, os::page_size());
  }
  return {};
}

Result<std::unique_ptr<AdoptedMemory>> AdoptedMemory::adopt(Bytes range, const os::Memory& memory,
                                                            os::Residency residency) {
  struct stat status {};
  if (::fstat(memory.fd->get(), &status) != 0) {
    return fail_errno(errno, "examine a segment's memory");
  }
  os::Region pages = TRY(os::Region::map(memory, {.size = range.size(), .residency = residency}));
  std::memcpy(pages.data(), range.data(), range.size());
  TRY(std::move(pages).move_over(range.data()));
  return std::make_unique<AdoptedMemory>(range, status.st_ino);
}

AdoptedMemory::AdoptedMemory(Bytes range, ino_t inode) : range_(range), inode_(inode) {
  static std::once_flag once;
  std::call_once(once, [] {
    ::pthread_atfork(
        prepare_fork, [] { finish_fork(false); }, [] { finish_fork(true); });
  });
  const std::lock_guard lock(registry().mutex);
  registry().all.insert(this);
}

AdoptedMemory::~AdoptedMemory() {
  const std::lock_guard lock(registry().mutex);
  registry().all.erase(this);
  if (auto copy = private_copy()) {
    std::ignore = std::move(*copy).move_over(range_.data());
  }
}

std::optional<os::Region> AdoptedMemory::private_copy() const {
  const std::vector<Area> areas = areas_of(range_);
  const auto is_ours = [&](const Area& area) {
    return area.inode == inode_ && area.mode.starts_with('r');
  };
  if (areas.empty() || !std::all_of(areas.begin(), areas.end(), is_ours)) {
    return std::nullopt;
  }
  auto copy = os::Region::anonymous(range_.size());
  if (!copy) {
    return std::nullopt;
  }
  std::memcpy(copy->data(), range_.data(), range_.size());
  return std::move(*copy);
}

void AdoptedMemory::prepare_fork() {
  registry().mutex.lock();
  // Now, not in the child, where the parent's later writes could get in.
  for (AdoptedMemory* each : registry().all) {
    each->childs_copy_ = each->private_copy();
  }
}

void AdoptedMemory::finish_fork(bool in_child) {
  for (AdoptedMemory* each : registry().all) {
    auto copy = std::exchange(each->childs_copy_, std::nullopt);
    if (in_child && copy) {
      std::ignore = std::move(*copy).move_over(each->range_.data());
    }
  }
  if (in_child) {
    registry().all.clear();
  }
  registry().mutex.unlock();
}

}  // namespace porpoise::detail
