// A test that plays the node manager, with bare ioctls on the driver's loopback link.
#pragma once

#include <fcntl.h>

#include "sisci/fabric/ntb/monitor.hpp"
#include "tests/rig/expect.hpp"
#include "tests/rig/files.hpp"
#include "tests/rig/pattern.hpp"
#include "tests/rig/syscall.hpp"

/// The system call returns -1 with this errno.
#define EXPECT_ERRNO(error, ...) EXPECT_EQ((__VA_ARGS__) == -1 ? errno : 0, error)

namespace porpoise::test {

inline constexpr std::size_t kPage = 4096;

template <class Argument>
int control(const os::Fd& fd, unsigned long request, Argument argument) {
  return ::ioctl(fd.get(), request, &argument);
}

inline os::Fd open_device() {
  return os::Fd(checked(::open("/dev/porpoise", O_RDWR | O_CLOEXEC), "open /dev/porpoise"));
}

inline os::Fd claim_device() {
  os::Fd device = open_device();
  checked(control(device, PORPOISE_CLAIM, porpoise_claim{PORPOISE_ABI_VERSION, 4}), "claim");
  return device;
}

inline porpoise_grant grant_of(const os::Fd& block, std::size_t offset, std::size_t size,
                               std::uint32_t access = PORPOISE_ACCESS_READ_WRITE) {
  return {.offset = offset, .size = size, .fd = block.get(), .access = access};
}

inline Result<os::Region> try_map(const os::Fd& fd, std::size_t size, std::size_t offset = 0,
                                  Access access = Access::read_write) {
  const auto memory = fabric::ntb::memory_of(os::share(os::Fd(::dup(fd.get()))), offset + size);
  return os::Region::map(memory, {.offset = offset, .size = size, .access = access});
}

inline porpoise_line_info info_of(const os::Fd& line) {
  porpoise_line_info info{};
  checked(::ioctl(line.get(), PORPOISE_GET_LINE, &info), "get a line");
  return info;
}

inline os::Fd view_of(const os::Fd& line) {
  return os::Fd(checked(::ioctl(line.get(), PORPOISE_OPEN_VIEW), "open a view"));
}

/// Every test ends with the pool and the count of connections as they were.
class Manager : public testing::Test {
 protected:
  struct Lines {
    os::Fd caller;
    os::Fd callee;
  };

  void TearDown() override {
    EXPECT_EQ(in_use(), 0U);
    EXPECT_EQ(read_file("/sys/class/misc/porpoise/connections"), "0\n");
  }

  [[nodiscard]] porpoise_pool_info pool() const {
    porpoise_pool_info info{};
    checked(::ioctl(device.get(), PORPOISE_GET_POOL, &info), "get the pool");
    return info;
  }

  [[nodiscard]] std::uint64_t in_use() const { return pool().used - mailboxes_; }

  [[nodiscard]] os::Fd allocate(std::size_t size, uid_t uid = 0) const {
    return os::Fd(
        checked(control(device, PORPOISE_ALLOCATE, porpoise_allocate{size, uid, 0}), "allocate"));
  }

  [[nodiscard]] int try_dial(const porpoise_grant& grant) const {
    return control(device, PORPOISE_DIAL, porpoise_dial{PORPOISE_LOOPBACK, 0, grant});
  }

  [[nodiscard]] int try_pick_up(std::uint64_t call) const {
    return control(device, PORPOISE_PICK_UP, porpoise_pick_up{PORPOISE_LOOPBACK, 0, call});
  }

  [[nodiscard]] Lines connect(const porpoise_grant& callees, const porpoise_grant& callers = {}) {
    Lines lines;
    lines.caller.reset(checked(try_dial(callers), "dial"));
    lines.callee.reset(checked(try_pick_up(info_of(lines.caller).call), "pick up"));
    checked(control(device, PORPOISE_ANSWER, porpoise_answer{lines.callee.get(), 0, callees}),
            "answer");
    checked(control(device, PORPOISE_COMPLETE, lines.caller.get()), "complete");
    return lines;
  }

  os::Fd device = claim_device();

 private:
  std::uint64_t mailboxes_ = pool().used;
};

}  // namespace porpoise::test
