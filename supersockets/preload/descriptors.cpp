#include "supersockets/preload/descriptors.hpp"

#include <fcntl.h>

#include "supersockets/preload/all_sockets.hpp"
#include "supersockets/preload/mail.hpp"
#include "supersockets/preload/process.hpp"

namespace porpoise::sockets {
namespace {

void remove_entry(int fd) {
  if (const SocketUse socket(fd); socket) {
    socket->remove_descriptor(fd);
  } else if (auto* set = table.find_and_lock<EpollSet>(fd)) {
    set->remove_descriptor(fd);
    set->lock.unlock();
  }
}

/// The kernel has just given out `fd`, so whatever we had there was closed behind our back.
void remove_stale_entry(int fd) {
  if (const SocketUse socket(fd); socket) {
    socket->note_lost_descriptor(fd);
  } else {
    remove_entry(fd);
  }
}

template <class T, class Open>
void add_entry(Pool<T>& pool, Open open) {
  const std::lock_guard hold(births);
  if (T* object = is_retired() ? nullptr : pool.take()) {
    const std::lock_guard hold_object(object->lock);
    open(*object);
  }
}

void add_socket(int fd, Birth birth) {
  const auto open = [fd](Socket& socket) { socket.open(fd); };
  birth == Birth::datagram_socket ? add_entry(datagram_sockets.value, open)
                                  : add_entry(stream_sockets.value, open);
  if (fd <= STDERR_FILENO) {
    pin_socket(fd, Reason::stdio);
  }
  if (birth == Birth::accepted_socket) {
    attend();
    if (const Use<StreamSocket> socket(fd); socket) {
      socket->note_connected(StreamSocket::Side::accepted);
    }
  }
}

void add_copy(int original, int fd) {
  if (fd <= STDERR_FILENO || fd >= Table::kSize || is_borrowed()) {
    pin_socket(original, fd <= STDERR_FILENO ? Reason::stdio : Reason::inherited);
  }
  if (fd >= Table::kSize || is_borrowed()) {
    expose_set(original);
    return;
  }
  remove_stale_entry(fd);
  if (const SocketUse socket(original); socket) {
    socket->add_descriptor(fd);
  } else if (auto* set = table.find_and_lock<EpollSet>(original)) {
    set->add_descriptor(fd);
    set->lock.unlock();
  }
}

}  // namespace

int track(int fd, Birth birth) {
  if (fd >= 0 && fd < Table::kSize && (!is_retired() || table.find(fd) != nullptr)) {
    in_section([&] {
      ensure_started();
      if (self.maybe_borrowed && is_borrowed()) {
        return;
      }
      remove_stale_entry(fd);
      if (birth == Birth::epoll_set) {
        add_entry(epoll_sets.value, [fd](EpollSet& set) { set.add_descriptor(fd); });
      } else {
        add_socket(fd, birth);
      }
    });
  }
  return fd;
}

int track_copy(int original, int fd) {
  if (fd >= 0 && (table.find(original) != nullptr || table.find(fd) != nullptr)) {
    in_section([&] { add_copy(original, fd); });
  }
  return fd;
}

bool forget(int fd) {
  if (self.inside || table.find(fd) == nullptr) {
    return true;
  }
  if (PrivateFd::is_private(fd)) {
    return false;
  }
  in_section([fd] {
    if (!is_borrowed()) {
      remove_entry(fd);
    }
  });
  return true;
}

bool relieve_shortage() {
  bool has_relieved = false;
  in_section([&] {
    has_relieved = PrivateFd::any_exists() && !is_borrowed();
    if (has_relieved) {
      const Vacancy vacancy(Reason::descriptors);
    }
  });
  return has_relieved;
}

int copy_onto(int original, int target, const std::function<int()>& copy) {
  if (self.inside || original == target ||
      (table.find(original) == nullptr && table.find(target) == nullptr)) {
    return copy();
  }
  if (PrivateFd::is_private(original) || ::fcntl(original, F_GETFD) < 0) {
    return static_cast<int>(to_libc(-EBADF));
  }
  // An open descriptor that we know nothing of may belong to a FILE.
  if (target <= STDERR_FILENO || (table.find(target) == nullptr && ::fcntl(target, F_GETFD) >= 0)) {
    keep_in_kernel(original, Reason::stdio);
  }
  if (forget(target)) {
    return track_copy(original, copy());
  }
  long result = 0;
  in_section([&] {
    const auto vacancy = is_borrowed() ? nullptr : std::make_unique<Vacancy>(Reason::descriptors);
    result = vacancy && PrivateFd::is_private(target) ? -EBUSY : from_libc(copy());
  });
  return track_copy(original, static_cast<int>(to_libc(result)));
}

int close_between(unsigned first, unsigned last,
                  const std::function<int(unsigned, unsigned)>& close_part) {
  const unsigned known = std::min(last, static_cast<unsigned>(std::max(table.end(), 1) - 1));
  for (unsigned fd = first; fd <= known; ++fd) {
    if (forget(static_cast<int>(fd))) {
      continue;
    }
    if (first != fd && close_part(first, fd - 1) != 0) {
      return -1;
    }
    first = fd + 1;
  }
  return first <= last ? close_part(first, last) : 0;
}

void keep_in_kernel(int fd, Reason reason) {
  if (const Socket* socket = table.find<Socket>(fd); socket != nullptr && !socket->is_plain()) {
    in_section([&] { pin_socket(fd, reason); });
  }
}

}  // namespace porpoise::sockets
