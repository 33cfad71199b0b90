// libc's functions that reach a socket without calling ours. Each keeps it on TCP.
#include <aio.h>

#include <cstdarg>
#include <cstdio>
#include <span>

#include "supersockets/preload/descriptors.hpp"
#include "supersockets/preload/interpose.hpp"

namespace porpoise::sockets {

STAND_IN(FILE*, fdopen, (int fd, const char* mode)) {
  keep_in_kernel(fd, Reason::stdio);
  return next_fdopen(fd, mode);
}

STAND_IN(int, fclose, (FILE * stream)) {
  if (stream != nullptr && table.end() != 0) {
    const int error = errno;
    const int fd = ::fileno(stream);
    errno = error;
    forget(fd);
  }
  return next_fclose(stream);
}

STAND_IN(int, vdprintf, (int fd, const char* format, va_list values)) {
  keep_in_kernel(fd, Reason::stdio);
  return next_vdprintf(fd, format, values);
}

STAND_IN(int, __vdprintf_chk, (int fd, int level, const char* format, va_list values)) {
  keep_in_kernel(fd, Reason::stdio);
  return next___vdprintf_chk(fd, level, format, values);
}

NEW_ENTRY(int, dprintf, (int fd, const char* format, ...)) {
  va_list values;
  va_start(values, format);
  const int result = our_vdprintf(fd, format, values);
  va_end(values);
  return result;
}

NEW_ENTRY(int, __dprintf_chk, (int fd, int level, const char* format, ...)) {
  va_list values;
  va_start(values, format);
  const int result = our___vdprintf_chk(fd, level, format, values);
  va_end(values);
  return result;
}

STAND_IN(ssize_t, splice,
         (int from, off_t* from_offset, int to, off_t* to_offset, size_t size, unsigned flags)) {
  keep_in_kernel(from, Reason::spliced);
  keep_in_kernel(to, Reason::spliced);
  return next_splice(from, from_offset, to, to_offset, size, flags);
}

STAND_IN(int, aio_read, (aiocb * request)) {
  keep_in_kernel(request->aio_fildes, Reason::spliced);
  return next_aio_read(request);
}
SAME_AS(aio_read, aio_read64);

STAND_IN(int, aio_write, (aiocb * request)) {
  keep_in_kernel(request->aio_fildes, Reason::spliced);
  return next_aio_write(request);
}
SAME_AS(aio_write, aio_write64);

STAND_IN(int, lio_listio, (int mode, aiocb* const* requests, int count, sigevent* event)) {
  for (const aiocb* request : std::span(requests, static_cast<std::size_t>(std::max(count, 0)))) {
    keep_in_kernel(request != nullptr ? request->aio_fildes : -1, Reason::spliced);
  }
  return next_lio_listio(mode, requests, count, event);
}
SAME_AS(lio_listio, lio_listio64);

}  // namespace porpoise::sockets
