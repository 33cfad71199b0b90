/* NOLINTBEGIN(readability-identifier-naming) */
#define _XOPEN_SOURCE 700
#define _FILE_OFFSET_BITS 64
/* NOLINTEND(readability-identifier-naming) */

#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trouble.h"

#define TEMPORARY_SUFFIX ".part-XXXXXX"

static bool cannot(const char* verb, const char* path) {
  return complain("cannot %s %s: %s", verb, path, strerror(errno));
}

int input_open(const char* path) {
  const int input = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY);
  if (input < 0) {
    cannot("open", path);
  }
  return input;
}

bool input_read_some(int input, unsigned char* block, size_t capacity, size_t* filled,
                     bool* at_end) {
  struct pollfd readable = {.fd = input, .events = POLLIN};
  const int ready = poll(&readable, 1, GLANCE_MILLISECONDS);
  if (ready == 0) {
    return true;
  }
  const ssize_t count = ready < 0 ? -1 : read(input, block + *filled, capacity - *filled);
  if (count < 0) {
    return errno == EINTR || errno == EAGAIN || cannot("read", "the input");
  }
  *filled += (size_t)count;
  *at_end = count == 0;
  return true;
}

static mode_t mode_of_new_files(void) {
  const mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

/* Beside the final file, since a rename cannot cross file systems. */
static bool create_temporary(Output* output, mode_t mode) {
  const size_t size = strlen(output->path) + sizeof TEMPORARY_SUFFIX;
  char* path = malloc(size);
  if (path != NULL) {
    snprintf(path, size, "%s" TEMPORARY_SUFFIX, output->path);
    output->descriptor = mkstemp(path);
  }
  if (output->descriptor < 0) {
    cannot("create", output->path);
    free(path);
    return false;
  }
  output->temporary_path = path;
  fchmod(output->descriptor, mode); /* Some file systems have no modes. */
  return true;
}

bool output_open(Output* output, const char* path) {
  const bool standard = strcmp(path, "-") == 0;
  struct stat status;
  const bool exists = !standard && stat(path, &status) == 0;
  const bool replaces = exists && S_ISREG(status.st_mode);
  /* It is the file that gets replaced, not a symbolic link to it. */
  *output = (Output){.descriptor = -1, .path = replaces ? realpath(path, NULL) : strdup(path)};
  if (output->path == NULL) {
    return cannot("open", path);
  }
  if (replaces || (!exists && !standard)) {
    return create_temporary(output, replaces ? status.st_mode & 0777 : mode_of_new_files());
  }
  output->descriptor = standard ? dup(STDOUT_FILENO) : open(path, O_WRONLY);
  return output->descriptor >= 0 || cannot("open", path);
}

bool output_write(Output* output, const unsigned char* bytes, size_t size) {
  for (size_t written = 0; written < size;) {
    if (!may_go_on()) {
      return false;
    }
    const ssize_t count = write(output->descriptor, bytes + written, size - written);
    if (count >= 0) {
      written += (size_t)count;
    } else if (errno != EINTR) {
      return cannot("write", output->path);
    }
  }
  return true;
}

bool output_commit(Output* output) {
  if (output->temporary_path == NULL) {
    return true;
  }
  if (fsync(output->descriptor) != 0 || rename(output->temporary_path, output->path) != 0) {
    return cannot("store", output->path);
  }
  free(output->temporary_path);
  output->temporary_path = NULL;
  return true;
}

void output_close(Output* output) {
  if (output->descriptor >= 0) {
    close(output->descriptor);
  }
  if (output->temporary_path != NULL) {
    unlink(output->temporary_path);
  }
  free(output->temporary_path);
  free(output->path);
}
