// A library that uses sockets before and after main(), and whose allocator reads a file, as
// jemalloc does when it starts. It is preloaded behind ours, so its constructor runs first.
#include <dlfcn.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

void* __libc_malloc(size_t size);  // NOLINT(readability-identifier-naming): libc's.

static int ends[2];
static _Thread_local int depth __attribute__((tls_model("initial-exec")));

void* malloc(size_t size) {
  char byte = 0;
  if (++depth > 1) {
    _exit(90);
  }
  const int file = open("/dev/zero", O_RDONLY);
  if (read(file, &byte, 1) != 1 || close(file) != 0) {
    _exit(91);
  }
  --depth;
  return __libc_malloc(size);
}

static void exchange(void) {
  for (int count = 0; count < 300; ++count) {
    char byte = (char)count;
    if (write(ends[0], &byte, 1) != 1 || read(ends[1], &byte, 1) != 1 || byte != (char)count) {
      _exit(92);
    }
  }
}

__attribute__((constructor)) static void before_main(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  ends[0] = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, (struct sockaddr*)&address, size) != 0 || listen(listener, 1) != 0 ||
      getsockname(listener, (struct sockaddr*)&address, &size) != 0 ||
      connect(ends[0], (struct sockaddr*)&address, size) != 0) {
    _exit(93);
  }
  ends[1] = accept(listener, NULL, NULL);
  exchange();
}

__attribute__((destructor)) static void after_main(void) { exchange(); }
