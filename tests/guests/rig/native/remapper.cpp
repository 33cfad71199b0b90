// Preloaded into each QEMU. A thread maps the files that the rig sends over parts of QEMU's memory,
// which is how a window comes to lead to another guest's RAM. The emulated CPU needs no notice.
// It also ends QEMU when the rig is gone. The other end is remapper.py.

#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

struct Request {
  std::uint64_t address;
  std::uint64_t size;
  std::uint64_t file_offset;
  std::uint64_t tile_size;  // If not 0: repeat this much of the file, and keep writes private.
};

int rig_socket = -1;

// Returns the file that came with the request, or -1 if the rig is gone.
int receive(Request& request) {
  iovec data{&request, sizeof request};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  int file = -1;
  if (recvmsg(rig_socket, &message, MSG_CMSG_CLOEXEC) == sizeof request &&
      message.msg_controllen != 0) {
    std::memcpy(&file, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof file);
  }
  return file;
}

// Returns 0 or an errno value.
std::int32_t map(const Request& request, int file) {
  const bool tiled = request.tile_size != 0;
  const std::uint64_t step = tiled ? request.tile_size : request.size;
  const int flags = MAP_FIXED | (tiled ? MAP_PRIVATE | MAP_NORESERVE : MAP_SHARED);
  for (std::uint64_t done = 0; done < request.size; done += step) {
    if (mmap(reinterpret_cast<void*>(request.address + done), std::min(step, request.size - done),
             PROT_READ | PROT_WRITE, flags, file,
             static_cast<off_t>(request.file_offset)) == MAP_FAILED) {
      return errno;
    }
  }
  return 0;
}

void* serve(void* /*unused*/) {
  Request request{};
  for (int file = receive(request); file >= 0; file = receive(request)) {
    const std::int32_t error = map(request, file);
    close(file);
    send(rig_socket, &error, sizeof error, MSG_NOSIGNAL);
  }
  _exit(EXIT_FAILURE);
}

[[gnu::constructor]] void start() {
  const char* descriptor = std::getenv("PORPOISE_REMAPPER_FD");
  if (descriptor == nullptr) {
    return;
  }
  rig_socket = static_cast<int>(std::strtol(descriptor, nullptr, 10));

  // QEMU expects its signals on its own threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  if (const int error = pthread_create(&thread, nullptr, serve, nullptr)) {
    std::fprintf(stderr, "remapper: cannot start a thread: %s\n", std::strerror(error));
    _exit(EXIT_FAILURE);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace
