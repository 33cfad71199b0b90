// Preloaded, it plants the fault that CHAOS_PLANT names, to show that the chaos run would see it.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <porpoise/channel.hpp>

namespace {

/// Whether this is the one call in `period` that goes wrong.
bool strikes(std::string_view fault, unsigned period) {
  static std::atomic<unsigned> calls;
  static const char* const kPlanted = std::getenv("CHAOS_PLANT");
  return kPlanted != nullptr && fault == kPlanted && ++calls % period == 0;
}

template <class Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

porpoise::Result<> porpoise::Channel::send(ConstBytes message, Timeout timeout) {
  if (message.size() > 1000 && strikes("channel-byte", 200)) {
    message = message.subspan(1);
  }
  if (strikes("hang", 2000)) {
    ::pause();
  }
  return reserve(message.size(), timeout).and_then([&](Bytes room) {
    std::copy(message.begin(), message.end(), room.begin());
    return commit(message.size());
  });
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved.
extern "C" PORPOISE_API ssize_t send(int socket, const void* bytes, size_t size, int flags) {
  static auto* const kReal = original<decltype(send)>("send");
  return size > 1000 && strikes("socket-byte", 200) ? 1 : kReal(socket, bytes, size, flags);
}

extern "C" PORPOISE_API ssize_t sendto(int socket, const void* bytes, size_t size, int flags,
                                       const sockaddr* to, socklen_t to_size) {
  static auto* const kReal = original<decltype(sendto)>("sendto");
  if (to != nullptr && to->sa_family == AF_INET && strikes("datagram", 200)) {
    kReal(socket, bytes, size, flags, to, to_size);
  }
  return kReal(socket, bytes, size, flags, to, to_size);
}

extern "C" PORPOISE_API int memfd_create(const char* name, unsigned flags) noexcept {
  static auto* const kReal = original<decltype(memfd_create)>("memfd_create");
  if (strikes("descriptor", 50)) {
    ::open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
  if (constexpr std::size_t kSize = 256 << 10; strikes("memory", 10)) {
    ::explicit_bzero(std::malloc(kSize), kSize);  // NOLINT(*-no-malloc): this is the leak.
  }
  return kReal(name, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
