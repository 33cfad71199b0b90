#include "supersockets/preload/mail.hpp"

#include "supersockets/preload/datagram_socket.hpp"
#include "supersockets/preload/process.hpp"

namespace porpoise::sockets {

constinit Forever<Engagements> engagements;
constinit Lock mail_lock;

namespace {

using Engagement = std::pair<SocketId, Socket*>;

constinit Time orphans_tended{};  // Under mail_lock.

template <class Act>
void with_socket(Engagement engagement, Act act) {
  if (Socket* socket = engagement.second) {
    const std::lock_guard hold(socket->lock);
    if (socket->answers_to(engagement.first)) {
      act(*socket);
    }
  }
}

void deliver(const Mail& mail) {
  const Message& message = mail.message;
  if (message.kind == Message::Kind::reconsider) {
    ++engagements->rules_epoch;
  } else if (message.kind == Message::Kind::knock) {
    datagram_sockets->for_each([&](DatagramSocket& socket) {
      const std::lock_guard hold(socket.lock);
      socket.is_open() ? socket.on_knock(message.route) : void();
    });
  } else {
    with_socket({message.id, engagements->find(message.id)},
                [&](Socket& socket) { socket.on_mail(mail); });
  }
}

void orphan_all() {
  broker->leave();
  ++engagements->rules_epoch;
  for (const Engagement& engagement : engagements->all()) {
    with_socket(engagement, [](Socket& socket) { socket.on_broker_lost(); });
  }
}

void tend_orphans() {
  if (const Time now = Clock::now(); now - orphans_tended >= std::chrono::milliseconds(1)) {
    orphans_tended = now;
    for (const Engagement& engagement : engagements->all()) {
      with_socket(engagement, [](Socket& socket) { socket.tend_lease(); });
    }
  }
}

}  // namespace

void Engagements::add(SocketId id, Socket& socket) {
  const std::lock_guard hold(lock);
  sockets_.emplace_back(id, &socket);
}

void Engagements::remove(SocketId id) {
  const std::lock_guard hold(lock);
  std::erase_if(sockets_, [id](const Engagement& each) { return each.first == id; });
}

Socket* Engagements::find(SocketId id) {
  const std::lock_guard hold(lock);
  const auto found = std::ranges::find(sockets_, id, &Engagement::first);
  return found != sockets_.end() ? found->second : nullptr;
}

std::vector<Engagement> Engagements::all() {
  const std::lock_guard hold(lock);
  return sockets_;
}

void Engagements::forget_in_child() {
  sockets_.clear();
  orphans = 0;
}

void collect_mail() {
  const std::unique_lock hold(mail_lock, std::try_to_lock);
  if (!hold || is_borrowed()) {
    return;
  }
  int error = 0;
  bool had_any = false;
  for (Mail mail; (error = broker->receive(mail)) == 0; had_any = true) {
    deliver(mail);
    mail = {};
  }
  if (error != EAGAIN) {
    orphan_all();
  }
  if (had_any || error != EAGAIN) {
    bells->ring();
  }
  if (has_orphans()) {
    tend_orphans();
  }
}

void check_on_broker_now_and_then() {
  constexpr int kTenthOfSecond = 100'000'000;
  static constinit std::atomic<long> checked = 0;
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  const long tenths = now.tv_sec * 10 + now.tv_nsec / kTenthOfSecond;
  if (checked.load(std::memory_order_relaxed) != tenths) {
    checked.store(tenths, std::memory_order_relaxed);
    collect_mail();
  }
}

void await_mail(Duration limit) {
  pollfd mail{.fd = broker->descriptor(), .events = POLLIN, .revents = 0};
  const timespec span = to_timespec(limit);
  ::ppoll(&mail, 1, &span, nullptr);
  collect_mail();
}

void leave_broker() {
  const std::lock_guard hold(mail_lock);
  orphan_all();
}

}  // namespace porpoise::sockets
