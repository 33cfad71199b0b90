// Copies standard input to standard output, where no preload can reach it.
#include <unistd.h>

int main(void) {
  char bytes[4096];
  for (ssize_t size = 0; (size = read(0, bytes, sizeof bytes)) != 0;) {
    if (size < 0 || write(1, bytes, (size_t)size) != size) {
      return 1;
    }
  }
  return 0;
}
