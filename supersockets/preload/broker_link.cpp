#include "supersockets/preload/broker_link.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "supersockets/preload/settings.hpp"

namespace porpoise::sockets {

constinit Forever<BrokerLink> broker;

namespace {

constexpr std::chrono::milliseconds kRejoinPeriod{250};

os::Fd connect_to(std::string path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  os::Fd file;
  if (path.size() >= sizeof address.sun_path) {
    file.reset(::open(path.c_str(), O_PATH | O_CLOEXEC));
    path = file.proc_path();
  }
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  os::Fd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const bool connected =
      !path.empty() &&
      ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return connected ? std::move(socket) : os::Fd();
}

os::Fd create_mailbox() {
  os::Fd memory(::memfd_create("porpoise-mailbox", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const bool is_made = memory && ::fallocate(memory.get(), 0, 0, sizeof(Mailbox)) == 0 &&
                       ::fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK) == 0;
  return is_made ? std::move(memory) : os::Fd();
}

}  // namespace

void evict_for_borrower(const Message& request, int socket, Duration patience) {
  const os::Fd link = connect_to(settings().broker_path());
  const os::Fd mailbox = create_mailbox();
  if (send_mail(link.get(), {.kind = Message::Kind::hello}, std::array{mailbox.get()}) != 0 ||
      send_mail(link.get(), request, {&socket, 1}) != 0) {
    return;
  }
  Mail mail;
  for (int error = EAGAIN;
       error == EAGAIN || (error == 0 && mail.message.kind != Message::Kind::ended);) {
    pollfd answer{.fd = link.get(), .events = POLLIN, .revents = 0};
    std::span<char> no_text;
    const timespec limit = to_timespec(patience);
    if (::ppoll(&answer, 1, patience != kNoLimit ? &limit : nullptr, nullptr) == 0) {
      return;
    }
    error = receive_mail(link.get(), mail, no_text);
  }
}

bool BrokerLink::join() {
  const std::lock_guard hold(lock);
  if (!socket_ && Clock::now() >= next_try_ && !connect()) {
    socket_.reset();
    next_try_ = Clock::now() + kRejoinPeriod;
  }
  return static_cast<bool>(socket_);
}

bool BrokerLink::connect() {
  if (!socket_.copy_of(connect_to(settings().broker_path()).get())) {
    return false;
  }
  silent = false;
  const os::Fd mailbox = make_mailbox();
  const int fd = mailbox.get();
  const Message hello{.kind = Message::Kind::hello, .is_eager = settings().eager};
  return mailbox && send_mail(socket_.get(), hello, {&fd, 1}, settings().rules) == 0;
}

os::Fd BrokerLink::make_mailbox() {
  os::Fd memory = create_mailbox();
  if (!memory) {
    return {};
  }
  void* const former = mailbox_.load();
  void* const mapped = ::mmap(former, sizeof(Mailbox), PROT_READ,
                              MAP_SHARED | (former != nullptr ? MAP_FIXED : 0), memory.get(), 0);
  if (mapped == MAP_FAILED) {
    return {};
  }
  seen_ = 0;
  mailbox_ = static_cast<Mailbox*>(mapped);
  return memory;
}

void BrokerLink::leave() {
  const std::lock_guard hold(lock);
  if (socket_) {
    socket_.reset();
    seen_ = mailbox_.load()->sent.load();
    next_try_ = Clock::now() + kRejoinPeriod;
  }
}

bool BrokerLink::send(const Message& message, std::span<const int> fds, Duration patience) {
  const std::lock_guard hold(lock);
  int error = socket_ ? send_mail(socket_.get(), message, fds) : EPIPE;
  if (error == EAGAIN && !silent && patience > Duration::zero()) {
    pollfd room{.fd = socket_.get(), .events = POLLOUT, .revents = 0};
    const timespec limit = to_timespec(patience);
    ::ppoll(&room, 1, &limit, nullptr);
    error = send_mail(socket_.get(), message, fds);
    silent = error == EAGAIN;
  }
  return error == 0;
}

int BrokerLink::receive(Mail& mail) {
  const std::lock_guard hold(lock);
  if (!socket_) {
    return EAGAIN;
  }
  // Read first: the broker counts a message after sending it.
  const std::uint64_t sent = mailbox_.load()->sent.load();
  std::span<char> no_text;
  const int error = receive_mail(socket_.get(), mail, no_text);
  if (error == 0) {
    silent = false;
  } else {
    seen_ = sent;
  }
  return error;
}

void BrokerLink::forget_in_child() {
  if (Mailbox* mailbox = mailbox_.exchange(nullptr)) {
    ::munmap(mailbox, sizeof(Mailbox));
  }
  next_try_ = {};
}

}  // namespace porpoise::sockets
