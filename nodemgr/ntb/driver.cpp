#include "nodemgr/ntb/driver.hpp"

#include <fcntl.h>

#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr::ntb {
namespace {

constexpr const char* kDevice = "/dev/porpoise";

Failure claim_failure(int error, std::uint32_t driver_version) {
  switch (error) {
    case ENOENT:
    case ENODEV:
    case ENXIO:
      return fail(Errc::not_found, "there is no {}; load the driver with `modprobe porpoise_ntb`",
                  kDevice);
    case EACCES:
    case EPERM:
      return fail(Errc::permission_denied, "only root can manage {}; run dis_nodemgr as root",
                  kDevice);
    case EBUSY:
      return fail(Errc::id_in_use, "another node manager holds {}; a host is one node on ntb",
                  kDevice);
    case EPROTO:
      return fail(Errc::version_mismatch,
                  "driver interface version {} met version {}; use a node manager and a driver of "
                  "the same release",
                  driver_version, PORPOISE_ABI_VERSION);
    default:
      return fail_errno(error, "use {}", kDevice);
  }
}

}  // namespace

Result<std::unique_ptr<Driver>> Driver::claim(os::EventLoop& loop, NodeId node) {
  porpoise_claim claim{.version = PORPOISE_ABI_VERSION, .node = static_cast<std::uint32_t>(node)};
  os::Fd device(::open(kDevice, O_RDWR | O_CLOEXEC));
  if (!device || ::ioctl(device.get(), PORPOISE_CLAIM, &claim) != 0) {
    return claim_failure(errno, claim.version);
  }
  auto driver = std::make_unique<Driver>(std::move(device));
  driver->watch_ =
      TRY(loop.watch(driver->device_.get(), [raw = driver.get()] { raw->take_events(); }));
  return driver;
}

Result<porpoise_pool_info> Driver::pool() const {
  porpoise_pool_info info{};
  if (call(PORPOISE_GET_POOL, &info) != 0) {
    return fail_errno(errno, "ask the driver about its pool");
  }
  return info;
}

std::optional<porpoise_adapter_info> Driver::adapter(Slot slot) const {
  porpoise_adapter_info info{};
  info.adapter = number(slot);
  return call(PORPOISE_GET_ADAPTER, &info) == 0 ? std::optional(info) : std::nullopt;
}

os::SharedFd Driver::monitor() {
  if (os::Fd opened(monitor_ ? -1 : call<void>(PORPOISE_OPEN_MONITOR, nullptr)); opened) {
    monitor_ = os::share(std::move(opened));
  }
  return monitor_;
}

void Driver::take_events() {
  for (porpoise_event event{}; call(PORPOISE_NEXT_EVENT, &event) == 0;) {
    if (event.kind == PORPOISE_EVENT_FREED && on_freed_) {
      on_freed_(event.block);
    } else if (event.kind == PORPOISE_EVENT_LINKS) {
      for (const auto& handler : on_links_) {
        handler();
      }
    }
  }
}

}  // namespace porpoise::nodemgr::ntb
