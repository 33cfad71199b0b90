#include "supersockets/preload/flows.hpp"

#include <cstring>

#include "supersockets/preload/settings.hpp"

namespace porpoise::sockets {

std::shared_ptr<Inlet> Inlet::map(const Mail& mail, const Route& route, int family) {
  const std::size_t size = flow::Shape::of(mail.message.window).inbox_bytes();
  LentMemory near(mail.fds[0].get(), size, LentMemory::OnFork::inherited);
  LentMemory far(mail.fds[1].get(), flow::kPageBytes, LentMemory::OnFork::inherited);
  if (near.data() == nullptr || far.data() == nullptr) {
    return nullptr;
  }
  return std::make_shared<Inlet>(mail.message, std::move(near), std::move(far), route, family);
}

Inlet::Inlet(const Message& terms, LentMemory near, LentMemory far, const Route& route, int family)
    : id(terms.id),
      ring(flow::Ring::over(near.data(), far.data(), flow::Shape::of(terms.window),
                            terms.coherent != 0, true)),
      spin(settings().spin.value_or(std::chrono::nanoseconds(terms.spin_nanoseconds))),
      source(udp::SourceName::of(route.remote, family)),
      reader(ring),
      memory_{std::move(near), std::move(far)},
      route_(route),
      kernel_turns_(terms.window / 256) {}

void Inlet::open() {
  is_open_ = true;
  ring.writer->open.store(1, std::memory_order_release);
  ring.fence();  // Sends it off; pairs with the acquire in Outlet::start.
}

void Inlet::seal(Reason reason) {
  if (!std::exchange(is_sealed_, true)) {
    ring.stop(reason);
    ring.seal();
  }
}

void Inlet::give_back() {
  if (ring.reader->writer_is_gone == 0) {
    ring.give_back();
  } else if (!ring.cursor().is_spent()) {
    stand_in_for_writer();  // If that fails, this process at least can still read them.
  }
}

bool Inlet::is_given_back() {
  return !ring.cursor().is_returned() || ring.reader->resent != 0 ||
         (ring.reader->writer_is_gone != 0 && stand_in_for_writer());
}

/// It works if the writer's address is one of ours, and its port is free again.
bool Inlet::stand_in_for_writer() {
  const auto [name, size] = route_.remote.name();
  const os::Fd socket(::socket(name.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&name), size) != 0) {
    return false;
  }
  // Holding the port keeps out any other process that would do the same.
  if (const flow::Cursor returned = ring.give_back(); ring.reader->resent == 0) {
    ring.resend(returned, socket.get(), route_.local);
  }
  return true;
}

std::shared_ptr<Outlet> Outlet::map(const Mail& mail, const Endpoint& to) {
  const Message& terms = mail.message;
  LentMemory near(mail.fds[0].get(), flow::kPageBytes);
  LentMemory far(mail.fds[1].get(), flow::Shape::of(terms.far_window).inbox_bytes());
  auto pull = mail.fds[2] ? bells->pull_for(terms, mail.fds[2].get()) : nullptr;
  if (!pull || near.data() == nullptr || far.data() == nullptr) {
    return nullptr;
  }
  return std::make_shared<Outlet>(terms, std::move(near), std::move(far), std::move(pull), to);
}

Outlet::Outlet(const Message& terms, LentMemory near, LentMemory far, std::shared_ptr<Pull> pull,
               const Endpoint& to)
    : ring(flow::Ring::over(near.data(), far.data(), flow::Shape::of(terms.far_window),
                            terms.coherent != 0, false)),
      largest(to.is_ipv4() ? flow::kLargestOnIpv4 : flow::kLargestOnIpv6),
      writer(ring),
      memory_{std::move(near), std::move(far)},
      pull_(std::move(pull)),
      to_(to) {}

bool Outlet::start(int socket, bool follows_kernel) {
  // An error that an earlier datagram has caused is for the kernel to report.
  pollfd error{.fd = socket, .events = 0, .revents = 0};
  if (!is_started_ && ring.writer->open.load(std::memory_order_acquire) != 0 &&
      ::poll(&error, 1, 0) == 0) {
    is_started_ = true;
    ring.reader->follows_kernel.store(follows_kernel ? 1 : 0, std::memory_order_relaxed);
    ring.fence();  // Ahead of the first tag; pairs with the acquire in Ring::find.
  }
  return is_flowing();
}

bool Outlet::settle(int socket) {
  if (is_started_ && ring.writer->resender == flow::Resender::nobody_yet &&
      ring.claim_resending()) {
    ring.finish_resending(socket, to_);
    ring.writer->resender = flow::Resender::too_late;
  }
  return ring.writer->resender != flow::Resender::at_work;
}

bool Outlet::settle_for_good(int socket) {
  settle(socket);
  flow::Resender found = flow::Resender::nobody_yet;
  ring.writer->resender.compare_exchange_strong(found, flow::Resender::too_late);
  if (found == flow::Resender::at_work) {
    return false;
  }
  ring.reader->writer_is_gone = 1;
  ring.fence();  // Only sends it off.
  return true;
}

bool Flows::tally(Role role, const Endpoint& peer) noexcept {
  std::uint64_t low = 0;
  std::memcpy(&low, &peer.address.bytes[sizeof low], sizeof low);
  const std::uint64_t key = low ^ peer.port ^ static_cast<std::uint64_t>(role) << 16;
  constexpr std::uint64_t kGoldenRatio = 0x9E37'79B9'7F4A'7C15;
  std::uint8_t& count = tallies_[(key ^ key >> 32) * kGoldenRatio >> (65 - std::bit_width(kMost))];
  // Back to one of two values, so that peers which take turns at one count are all sighted.
  if (++count < kPerSighting) {
    return false;
  }
  count = static_cast<std::uint8_t>(Clock::now().time_since_epoch().count() >> 10 & 1);
  return true;
}

std::shared_ptr<Flow> Flows::find(SocketId id) const noexcept {
  const auto found = std::ranges::find(all_, id, &Flow::id);
  return found != all_.end() ? *found : nullptr;
}

std::shared_ptr<Flow> Flows::find_or_add(Role role, const Endpoint& peer) {
  const auto known = std::ranges::find_if(
      all_, [&](auto& each) { return each->role == role && each->peer == peer; });
  if (known != all_.end()) {
    std::rotate(known, known + 1, all_.end());
    return all_.back();
  }
  if (static_cast<std::size_t>(std::ranges::count(all_, role, &Flow::role)) >= kMost) {
    const auto quiet = std::ranges::find_if(
        all_, [&](auto& each) { return each->role == role && each->stage == Stage::quiet; });
    if (quiet == all_.end()) {
      return nullptr;
    }
    unlist(**quiet);
    all_.erase(quiet);
  }
  return all_.emplace_back(std::make_shared<Flow>(Flow{new_socket_id(), role, peer}));
}

void unlist(Flow& flow) {
  if (std::exchange(flow.is_listed, false)) {
    broker->send({.kind = Message::Kind::release, .reason = Reason::closed, .id = flow.id}, {},
                 kPatience);
  }
}

}  // namespace porpoise::sockets
