#include "supersockets/preload/process.hpp"

#include <fcntl.h>
#include <pthread.h>

#include "supersockets/preload/all_sockets.hpp"
#include "supersockets/preload/fork.hpp"
#include "supersockets/preload/mail.hpp"
#include "supersockets/preload/settings.hpp"

namespace porpoise::sockets {

constinit Lock births;

namespace {

constinit std::atomic<pid_t> own_pid = 0;
constinit std::atomic<bool> retired = false;
constinit std::atomic<unsigned> vacancies = 0;

template <class Act>
void for_each_open_socket(Act act) {
  for_each_socket([&](Socket& each) {
    if (const SocketUse socket(each); socket) {
      act(*socket);
    }
  });
}

void adopt_child() {
  own_pid = ::getpid();
  after_fork_in_child();
}

[[gnu::constructor]] void on_load() { in_section(ensure_started); }
[[gnu::destructor]] void on_exit() { in_section(prepare_exit); }

}  // namespace

void ensure_started() {
  if (own_pid.load(std::memory_order_acquire) != 0) [[likely]] {
    return;
  }
  const std::lock_guard hold(births);
  if (own_pid == 0) {
    load_settings();
    ::pthread_atfork(before_fork, after_fork_in_parent, adopt_child);
    own_pid = ::getpid();
  }
}

bool is_retired() noexcept { return retired.load(std::memory_order_relaxed); }

bool is_borrowed() noexcept {
  return self.maybe_borrowed = !is_retired() && own_pid != 0 && ::getpid() != own_pid;
}

void pin_socket(int fd, Reason reason) {
  if (const SocketUse socket(fd); socket && !socket->is_plain()) {
    is_borrowed() ? socket->pin_for_borrower(reason, fd) : socket->pin(reason);
  }
}

void expose_set(int fd) {
  const SetRef set = SetRef::of(fd);
  if (!set.is_open() || set.is_exposed() || is_borrowed()) {
    return;
  }
  const std::vector<Socket*> members = set.expose();
  adopt_if_inherited(set);
  for (Socket* member : members) {
    if (const SocketUse socket(*member); socket && socket->registrations().any_is_in(set)) {
      socket->demote(Reason::epoll);
    }
  }
}

void adopt_if_inherited(const SetRef& set) {
  if (set.is_newly_inherited()) [[unlikely]] {
    for_each_open_socket([&](Socket& socket) { socket.adopt_registrations_in(set); });
  }
}

void pin_inheritable_sockets() {
  for (int fd = 0; fd < table.end(); ++fd) {
    if (const Socket* socket = table.find<Socket>(fd);
        socket != nullptr && !socket->is_plain() && ::fcntl(fd, F_GETFD) == 0) {
      pin_socket(fd, Reason::inherited);
    }
  }
}

void pin_all_sockets(Reason reason) {
  for (int fd = 0; fd < table.end(); ++fd) {
    pin_socket(fd, reason);
  }
}

void prepare_exit() {
  if (table.end() == 0 || is_retired() || is_borrowed()) {
    return;
  }
  collect_mail();
  if (has_orphans()) {
    for_each_open_socket([](Socket& socket) { socket.release(Reason::program_ended); });
  }
  for (const Time deadline = Clock::now() + kDeadLinkPatience;
       has_orphans() && Clock::now() < deadline;) {
    await_mail(std::chrono::milliseconds(1));
  }
  for_each_open_socket([](Socket& socket) { socket.note_exit(); });
}

Vacancy::Vacancy(Reason reason) {
  ++vacancies;
  for_each_open_socket([&](Socket& socket) { socket.release(reason); });
  for_each_open_socket([&](Socket& socket) {
    if (socket.is_engaged()) {
      socket.demote(reason);
    }
  });
  leave_broker();
  bells->close();
}

Vacancy::~Vacancy() {
  bells->reopen();
  --vacancies;
}

bool is_vacated() noexcept { return vacancies != 0 || is_retired(); }

void retire(Reason reason) {
  if (is_retired() || is_borrowed()) {
    return;
  }
  const Vacancy vacancy(reason);
  // An inherited socket may be leased to the parent.
  pin_all_sockets(reason);
  leave_broker();
  const std::lock_guard hold(births);
  retired = true;
  // Descriptors stay known only for their one-shot registrations that the kernel does not have.
  for_each_open_socket([](Socket& socket) { socket.make_plain(); });
}

}  // namespace porpoise::sockets
