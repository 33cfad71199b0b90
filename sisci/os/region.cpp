#include "sisci/os/region.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "sisci/os/failure.hpp"
#include "sisci/os/host_memory.hpp"

namespace porpoise::os {
namespace {

constexpr std::uint64_t kReserveStep = std::uint64_t{64} << 20;
constexpr std::uint64_t kWorthChecking = std::uint64_t{4} << 20;

int populate_flag(Residency residency) {
  return residency == Residency::on_demand ? 0 : MAP_POPULATE;
}

Result<> lock_if_asked(Bytes pages, Residency residency) {
  if (residency != Residency::locked || ::mlock(pages.data(), pages.size()) == 0) {
    return {};
  }
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  return fail(Errc::out_of_memory,
              "cannot lock {} more in memory for real-time use: the locked-memory limit is {}; "
              "raise it with `ulimit -l`, or use smaller segments and channels",
              size_text(pages.size()),
              limit.rlim_cur == RLIM_INFINITY ? "unlimited" : size_text(limit.rlim_cur));
}

void fault_in(Bytes pages, std::size_t span) {
  const auto start = reinterpret_cast<std::uintptr_t>(pages.data());
  for (std::size_t at = 0; at < pages.size(); at += span - (start + at) % span) {
    [[maybe_unused]] const std::byte touched = *static_cast<volatile std::byte*>(&pages[at]);
  }
}

}  // namespace

std::size_t page_size() noexcept {
  static const auto kSize = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  return kSize;
}

std::size_t round_up_to_pages(std::size_t bytes) noexcept {
  return (bytes + page_size() - 1) & ~(page_size() - 1);
}

Result<> reserve(const Memory& memory) {
  if (memory.fault_span != 0) {
    return {};
  }
  // In steps: a signal undoes a whole fallocate, and others allocate while we do.
  for (std::uint64_t done = 0; done < memory.size;) {
    const std::uint64_t left = memory.size - done;
    // When memory runs out the kernel kills instead of failing, so ask first.
    if (const auto available = left < kWorthChecking ? left : available_memory();
        left > available) {
      return fail(Errc::out_of_memory,
                  "cannot reserve {}: only {} of memory is available; free some or ask for less",
                  size_text(memory.size), size_text(available + done));
    }
    const std::uint64_t step = std::min(left, kReserveStep);
    if (::fallocate(memory.fd->get(), 0, static_cast<off_t>(memory.offset + done),
                    static_cast<off_t>(step)) == 0) {
      done += step;
    } else if (const int error = errno; error != EINTR) {
      return fail_errno(error, "reserve {} of memory", size_text(memory.size));
    }
  }
  return {};
}

Region::~Region() {
  if (!pages_.empty()) {
    ::munmap(pages_.data(), pages_.size());
  }
}

Result<Region> Region::map(const Memory& memory, const MapRequest& request) {
  const std::size_t lead = request.offset % page_size();
  const std::size_t length = round_up_to_pages(lead + request.size);
  const auto wanted = reinterpret_cast<std::uintptr_t>(request.address);
  if (wanted != 0 && wanted % page_size() != lead) {
    return fail(Errc::invalid_argument,
                "cannot map offset {} at address {:#x}: they must be equally far into a page",
                request.offset, wanted);
  }
  const int protection = PROT_READ | (request.access == Access::read_write ? PROT_WRITE : 0);
  const int placement = request.replace ? MAP_FIXED : MAP_FIXED_NOREPLACE;
  const int flags = MAP_SHARED | (wanted != 0 ? placement : 0) | populate_flag(request.residency);
  void* const place = wanted != 0 ? static_cast<std::byte*>(request.address) - lead : nullptr;
  void* const start = ::mmap(place, length, protection, flags, memory.fd->get(),
                             static_cast<off_t>(memory.offset + request.offset - lead));
  if (start == MAP_FAILED) {
    const int error = errno;
    if (error == EEXIST) {
      return fail(Errc::invalid_argument,
                  "cannot map at address {:#x}: it is in use; choose a free one, or none", wanted);
    }
    return fail_errno(error, "map {}", size_text(length));
  }
  const Bytes pages(static_cast<std::byte*>(start), length);
  Region region(pages, pages.subspan(lead, request.size));
  if (memory.fault_span == 0) {
    TRY(lock_if_asked(pages, request.residency));
  } else if (request.residency != Residency::on_demand) {
    fault_in(pages, memory.fault_span);
  }
  return region;
}

Result<Region> Region::anonymous(std::size_t size, Residency residency) {
  void* const start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | populate_flag(residency), -1, 0);
  if (start == MAP_FAILED) {
    return fail_errno(errno, "map {} bytes of private memory", size);
  }
  const Bytes pages(static_cast<std::byte*>(start), size);
  Region region(pages, pages);
  TRY(lock_if_asked(pages, residency));
  return region;
}

void Region::blank() const noexcept {
  if (pages_.empty()) {
    return;
  }
  // Unlike a fixed mmap, this leaves the old pages in place if it fails.
  if (auto scratch = anonymous(pages_.size())) {
    scratch->move_over(pages_.data());
  }
}

bool Region::move_over(void* address) noexcept {
  if (::mremap(pages_.data(), pages_.size(), pages_.size(), MREMAP_MAYMOVE | MREMAP_FIXED,
               address) == MAP_FAILED) {
    return false;
  }
  pages_ = {};
  bytes_ = {};
  return true;
}

}  // namespace porpoise::os
