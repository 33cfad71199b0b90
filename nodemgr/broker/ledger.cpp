#include "nodemgr/broker/ledger.hpp"

#include <fcntl.h>

#include "sisci/os/failure.hpp"

namespace porpoise::sockets {

Result<Ledger> Ledger::open(const std::filesystem::path& file) {
  constexpr std::uint64_t kVersion = 1;
  os::Fd fd(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  // Allocated, since a store to a hole on a full disk is a SIGBUS.
  if (const int error = fd ? ::posix_fallocate(fd.get(), 0, sizeof(Entries)) : errno) {
    return fail_errno(error, "open {}", file.native());
  }
  const os::Memory memory{.fd = os::share(std::move(fd)), .size = sizeof(Entries)};
  Ledger ledger(TRY(os::Region::map(memory, {.size = memory.size})));
  if (ledger->version > kVersion) {
    return fail(Errc::version_mismatch,
                "{} has version {}, and this release reads {}; remove it to start its counts anew",
                file.native(), ledger->version, kVersion);
  }
  ledger->version = kVersion;
  return ledger;
}

}  // namespace porpoise::sockets
