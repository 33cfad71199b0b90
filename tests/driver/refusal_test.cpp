// Bad arguments, and users who ask for more than they were given.
#include <sys/mman.h>

#include <algorithm>
#include <random>

#include "tests/driver/manager.hpp"

namespace porpoise::test {
namespace {

using BadArguments = Manager;
using Strangers = Manager;

constexpr uid_t kNobody = 65534;

/// Runs `checks` in a child that has all of the test's descriptors, but no privilege.
void as_nobody(const std::function<void()>& checks) {
  const pid_t child = checked(::fork(), "fork");
  if (child == 0) {
    checked(::setresuid(kNobody, kNobody, kNobody), "setresuid");
    checks();
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  }
  EXPECT_EQ(wait_for_child(child), 0);
}

TEST_F(BadArguments, ToAClaim) {
  const os::Fd second = open_device();
  porpoise_claim future{PORPOISE_ABI_VERSION + 1, 4};
  EXPECT_ERRNO(EPROTO, ::ioctl(second.get(), PORPOISE_CLAIM, &future));
  EXPECT_EQ(future.version, PORPOISE_ABI_VERSION);
  EXPECT_ERRNO(EINVAL, control(second, PORPOISE_CLAIM, porpoise_claim{PORPOISE_ABI_VERSION, 0}));
  EXPECT_ERRNO(EBUSY, control(second, PORPOISE_CLAIM, porpoise_claim{PORPOISE_ABI_VERSION, 8}));
  EXPECT_ERRNO(EPERM, control(second, PORPOISE_ALLOCATE, porpoise_allocate{kPage, 0, 0}));
}

TEST_F(BadArguments, ToTheDevice) {
  EXPECT_ERRNO(ENOTTY, ::ioctl(device.get(), _IO(PORPOISE_IOC, 0xff)));
  EXPECT_ERRNO(ENOTTY, ::ioctl(device.get(), PORPOISE_REVOKE));
  EXPECT_ERRNO(EFAULT, ::ioctl(device.get(), PORPOISE_ALLOCATE, nullptr));
  EXPECT_ERRNO(EFAULT, ::ioctl(device.get(), PORPOISE_GET_POOL, nullptr));
  EXPECT_ERRNO(EINVAL, control(device, PORPOISE_ALLOCATE, porpoise_allocate{0, 0, 0}));
  EXPECT_ERRNO(EINVAL, control(device, PORPOISE_ALLOCATE, porpoise_allocate{1, 0, 1}));
  EXPECT_ERRNO(ENOSPC, control(device, PORPOISE_ALLOCATE, porpoise_allocate{UINT64_MAX, 0, 0}));
  EXPECT_ERRNO(ENOSPC, control(device, PORPOISE_ALLOCATE, porpoise_allocate{pool().size, 0, 0}));
  EXPECT_ERRNO(ENODEV, control(device, PORPOISE_SET_LINK, porpoise_set_link{7, 1}));
  EXPECT_ERRNO(ENODEV, control(device, PORPOISE_SET_LINK, porpoise_set_link{UINT32_MAX, 1}));
  EXPECT_ERRNO(EINVAL, control(device, PORPOISE_SET_LINK, porpoise_set_link{0, 2}));
  EXPECT_ERRNO(EINVAL, control(device, PORPOISE_DIAL, porpoise_dial{PORPOISE_LINKS, 0, {}}));
  EXPECT_ERRNO(ENOLINK, control(device, PORPOISE_DIAL, porpoise_dial{63, 0, {}}));
  EXPECT_ERRNO(EINVAL, try_pick_up(UINT64_MAX));
  EXPECT_ERRNO(EBADF, control(device, PORPOISE_COMPLETE, device.get()));
  EXPECT_ERRNO(EBADF, control(device, PORPOISE_TAKE_SHOWN, -1));
  EXPECT_FALSE(try_map(device, kPage));
}

TEST_F(BadArguments, InAGrant) {
  const os::Fd block = allocate(2 * kPage);
  EXPECT_ERRNO(EBADF, try_dial(grant_of(device, 0, kPage)));
  EXPECT_ERRNO(EBADF, try_dial(grant_of(os::Fd(), 0, kPage)));
  EXPECT_ERRNO(EINVAL, try_dial(grant_of(block, 0, 0)));
  EXPECT_ERRNO(EINVAL, try_dial(grant_of(block, 1, kPage)));
  EXPECT_ERRNO(EINVAL, try_dial(grant_of(block, kPage, kPage + 1)));
  EXPECT_ERRNO(EINVAL, try_dial(grant_of(block, SIZE_MAX - kPage + 1, kPage)));
  EXPECT_ERRNO(EINVAL, try_dial(grant_of(block, kPage, SIZE_MAX)));
  EXPECT_ERRNO(EINVAL, try_dial(grant_of(block, 0, kPage, 3)));
  const Lines lines = connect({});
  EXPECT_ERRNO(EINVAL, control(device, PORPOISE_ANSWER,
                               porpoise_answer{lines.callee.get(), 0, grant_of(block, 0, kPage)}));
  EXPECT_ERRNO(ENOENT, try_pick_up(info_of(lines.caller).call));
}

TEST_F(BadArguments, ToALineOrAView) {
  const Lines lines = connect(grant_of(allocate(kPage), 0, kPage));
  const int line = lines.caller.get();
  Buffer bytes(2 * kPage);
  EXPECT_ERRNO(EMSGSIZE, ::write(line, bytes.data(), PORPOISE_MAX_NOTICE + 1));
  EXPECT_ERRNO(EINVAL, ::read(line, bytes.data(), 1));
  EXPECT_ERRNO(EAGAIN, ::read(line, bytes.data(), bytes.size()));
  EXPECT_ERRNO(EINVAL, control(lines.caller, PORPOISE_ATTACH, porpoise_bells{{line, -1}}));
  EXPECT_ERRNO(EBADF, control(lines.caller, PORPOISE_ATTACH, porpoise_bells{{-1, -2}}));
  EXPECT_ERRNO(ENOTCONN, ::ioctl(os::Fd(try_dial({})).get(), PORPOISE_OPEN_VIEW));

  const os::Fd view = view_of(lines.caller);
  EXPECT_ERRNO(EBUSY, ::ioctl(line, PORPOISE_OPEN_VIEW));
  EXPECT_ERRNO(EINVAL, ::ioctl(view.get(), PORPOISE_RING, 2UL));
  EXPECT_ERRNO(EINVAL, control(view, PORPOISE_COPY, porpoise_copy{0, 1, kPage, 0}));
  EXPECT_ERRNO(EINVAL, control(view, PORPOISE_COPY, porpoise_copy{0, UINT64_MAX, 2, 0}));
  EXPECT_ERRNO(EINVAL, control(view, PORPOISE_COPY, porpoise_copy{0, 0, 1, 2}));
  EXPECT_EQ(::mmap(nullptr, kPage, PROT_READ, MAP_PRIVATE, view.get(), 0), MAP_FAILED);
}

// The fixture's end, and the check of the kernel's log, show that nothing was harmed.
TEST_F(BadArguments, AtRandom) {
  constexpr unsigned kSeed = 1997;
  constexpr std::array<unsigned long, 13> kRequests{
      PORPOISE_ALLOCATE,    PORPOISE_DIAL,       PORPOISE_PICK_UP,
      PORPOISE_TAKE_SHOWN,  PORPOISE_OPEN_VIEW,  PORPOISE_ANSWER,
      PORPOISE_ATTACH,      PORPOISE_COPY,       PORPOISE_DESCRIBE_BLOCK,
      PORPOISE_GET_ADAPTER, PORPOISE_NEXT_BLOCK, PORPOISE_REVOKE,
      PORPOISE_RING};
  std::mt19937_64 random(kSeed);
  const os::Fd block = allocate(4 * kPage);
  const Lines lines = connect(grant_of(block, 0, kPage));
  const os::Fd view = view_of(lines.caller);
  const std::array fds{device.get(), device.get(), block.get(), lines.callee.get(), view.get()};
  const auto any_word = [&]() -> std::uint32_t {
    const std::array<std::uint64_t, 10> words{
        0,
        0,
        0,
        1,
        2,
        kPage,
        PORPOISE_LOOPBACK,
        UINT32_MAX,
        random(),
        static_cast<std::uint64_t>(fds.at(random() % fds.size()))};
    return static_cast<std::uint32_t>(words.at(random() % words.size()));
  };
  // Or each pick-up there would wait for its call.
  checked(control(device, PORPOISE_SET_LINK, porpoise_set_link{0, 0}), "disable the link");
  int accepted = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::array<std::uint32_t, sizeof(porpoise_adapter_info) / 4> argument{};
    std::generate_n(argument.begin(), sizeof(porpoise_dial) / 4, any_word);
    const int result = ::ioctl(fds.at(random() % fds.size()),
                               kRequests.at(random() % kRequests.size()), argument.data());
    const os::Fd made(result > 0 ? result : -1);
    accepted += result >= 0 ? 1 : 0;
  }
  checked(control(device, PORPOISE_SET_LINK, porpoise_set_link{0, 1}), "enable the link");
  EXPECT_GT(accepted, 500) << "the calls were too wrong to test anything";
}

TEST_F(Strangers, CannotBecomeTheManager) {
  const os::Fd second = open_device();
  device.reset();
  as_nobody([&] {
    EXPECT_ERRNO(EACCES, ::open("/dev/porpoise", O_RDONLY));
    EXPECT_ERRNO(EPERM, control(second, PORPOISE_CLAIM, porpoise_claim{PORPOISE_ABI_VERSION, 4}));
    EXPECT_ERRNO(EPERM, control(second, PORPOISE_DIAL, porpoise_dial{PORPOISE_LOOPBACK, 0, {}}));
  });
  device = claim_device();
}

TEST_F(Strangers, CannotMapOrWriteWhatTheyWereNotGranted) {
  const Lines lines = connect(grant_of(allocate(3 * kPage), kPage, kPage, PORPOISE_ACCESS_READ));
  const os::Fd monitor(::ioctl(device.get(), PORPOISE_OPEN_MONITOR));
  as_nobody([&] {
    const os::Fd view = view_of(lines.caller);
    EXPECT_FAILS(try_map(view, kPage), Errc::permission_denied);
    EXPECT_FALSE(try_map(view, kPage, kPage, Access::read));
    EXPECT_FALSE(try_map(view_of(lines.callee), kPage, 0, Access::read));
    EXPECT_FALSE(try_map(lines.caller, kPage, 0, Access::read));
    EXPECT_FAILS(try_map(monitor, kPage), Errc::permission_denied);
    const os::Region granted = ok(try_map(view, kPage, 0, Access::read));
    EXPECT_ERRNO(EACCES, ::mprotect(granted.data(), kPage, PROT_READ | PROT_WRITE));
    EXPECT_EQ(::mremap(granted.data(), kPage, 2 * kPage, MREMAP_MAYMOVE), MAP_FAILED);
    EXPECT_EQ(::open(view.proc_path().c_str(), O_RDWR), -1);
    EXPECT_ERRNO(EACCES, control(view, PORPOISE_COPY, porpoise_copy{0, 0, 1, PORPOISE_COPY_PUSH}));
  });
}

}  // namespace
}  // namespace porpoise::test
