#include "nodemgr/broker/held_socket.hpp"

#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <fstream>
#include <thread>

#include "sisci/os/unix_socket.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

const std::string& boot_id() {
  static const std::string kId = [] {
    std::string id;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
    return id;
  }();
  return kId;
}

std::optional<std::uint64_t> network_of(int socket) {
  return tcp::option<std::uint64_t>(socket, SOL_SOCKET, SO_NETNS_COOKIE);
}

/// Only who has power over a namespace may ask.
std::optional<uid_t> owner_of_namespace(int socket) {
  const os::Fd network(::ioctl(socket, SIOCGSKNS));
  const os::Fd users(::ioctl(network.get(), NS_GET_USERNS));
  uid_t owner = 0;
  return ::ioctl(users.get(), NS_GET_OWNER_UID, &owner) == 0 ? std::optional(owner) : std::nullopt;
}

}  // namespace

void HeldSocket::drop() {
  const auto lingering = tcp::option<linger>(get(), SOL_SOCKET, SO_LINGER).value_or(linger{});
  if (lingering.l_onoff != 0 && lingering.l_linger != 0) {
    try {
      std::thread([last = std::move(fd_)] {}).detach();
    } catch (const std::system_error&) {
      return;  // It was closed here after all.
    }
  }
  fd_.reset();
}

bool HeldSocket::is_established() const { return tcp::phase(get()) == tcp::Phase::established; }

std::uint64_t HeldSocket::inode() const {
  struct stat status {};
  return ::fstat(get(), &status) == 0 ? status.st_ino : 0;
}

std::optional<Place> HeldSocket::place() const {
  const auto network = network_of(get());
  const bool is_on_any_device = tcp::option<int>(get(), SOL_SOCKET, SO_BINDTOIFINDEX) == 0;
  return network && is_on_any_device && !boot_id().empty()
             ? std::optional(Place{boot_id(), *network})
             : std::nullopt;
}

bool HeldSocket::is_in_our_namespace() const {
  static const auto kOurs =
      network_of(os::Fd(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get());
  return kOurs && network_of(get()) == kOurs;
}

bool HeldSocket::is_vouched_for(uid_t user) const {
  if (os::is_admin(user) || is_in_our_namespace()) {
    return true;
  }
  const auto owner = owner_of_namespace(get());
  return owner && os::is_admin(*owner);
}

}  // namespace porpoise::sockets
