#include "nodemgr/eth/resolver.hpp"

#include <netdb.h>

#include "sisci/os/thread.hpp"

namespace porpoise::nodemgr::eth {
namespace {

constexpr std::chrono::seconds kLookAgainAfter{2};

/// IPv4 if it has such an address, and loopback only if it has no other.
std::optional<IpAddress> look_up(const std::string& host, int flags) {
  addrinfo hints{};
  hints.ai_flags = flags;
  hints.ai_socktype = SOCK_DGRAM;
  addrinfo* first = nullptr;
  if (::getaddrinfo(host.c_str(), nullptr, &hints, &first) != 0) {
    return std::nullopt;
  }
  const auto rank = [](const IpAddress& ip) {
    return !fabric::eth::is_ipv4(ip) ? 1 : ip[12] == IN_LOOPBACKNET ? 2 : 0;
  };
  std::optional<IpAddress> best;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    const std::optional<IpAddress> ip = fabric::eth::ip_address_of(*each->ai_addr);
    if (ip && (!best || rank(*ip) < rank(*best))) {
      best = ip;
    }
  }
  ::freeaddrinfo(first);
  return best;
}

}  // namespace

Resolver::Resolver(os::Doorbell on_news) : state_(std::make_shared<State>(std::move(on_news))) {}

Resolver::~Resolver() {
  const std::lock_guard lock(state_->mutex);
  state_->wanted.clear();
}

std::optional<IpAddress> Resolver::find(const std::string& host, bool is_suspect) {
  const std::lock_guard lock(state_->mutex);
  const auto [entry, is_new] = state_->known.try_emplace(host);
  Known& known = entry->second;
  if (is_new && (known.address = look_up(host, AI_NUMERICHOST))) {
    known.next_look = os::Deadline::max();
  }
  if ((known.address && !is_suspect) || os::Clock::now() < known.next_look) {
    return known.address;
  }
  known.next_look = os::Clock::now() + kLookAgainAfter;
  state_->wanted.insert(host);
  if (!state_->is_working) {
    auto thread = os::cpu_set_of({}).and_then([&](const cpu_set_t& cpus) {
      return os::Thread::start("resolver", cpus, [state = state_] { work(state); });
    });
    if (thread) {
      thread->detach();
      state_->is_working = true;
    }
  }
  return known.address;
}

void Resolver::work(const std::shared_ptr<State>& state) {
  std::unique_lock lock(state->mutex);
  while (!state->wanted.empty()) {
    const std::string host = state->wanted.extract(state->wanted.begin()).value();
    lock.unlock();
    const std::optional<IpAddress> found = look_up(host, 0);
    lock.lock();
    if (found && std::exchange(state->known[host].address, found) != found) {
      state->on_news.ring();
    }
  }
  state->is_working = false;
}

}  // namespace porpoise::nodemgr::eth
