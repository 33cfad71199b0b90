#include "control/notify.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdlib>
#include <string_view>

#include "sisci/os/fd.hpp"

namespace porpoise::control {

void notify_ready() {
  constexpr std::string_view kReady = "READY=1";
  const char* const value = ::secure_getenv(kNotifyVariable);
  const std::string_view name = value != nullptr ? value : "";
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (name.empty() || name.size() > sizeof address.sun_path) {
    return;
  }
  name.copy(address.sun_path, name.size());
  if (name.starts_with('@')) {
    address.sun_path[0] = 0;
  }
  const os::Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ::sendto(socket.get(), kReady.data(), kReady.size(), MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&address),
           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size()));
}

}  // namespace porpoise::control
