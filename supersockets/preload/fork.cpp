#include "supersockets/preload/fork.hpp"

#include "supersockets/preload/all_sockets.hpp"
#include "supersockets/preload/mail.hpp"
#include "supersockets/preload/process.hpp"

namespace porpoise::sockets {
namespace {

// False for a fork from the handler of a fault inside a section, which finds locks held.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_prepared = false;

std::array<Lock*, 8> inner_locks() {
  return {&engagements->lock,      &broker->lock,     &bells->lock,     &stream_sockets->lock,
          &datagram_sockets->lock, &epoll_sets->lock, &PrivateFd::lock, &heap_lock};
}

void share_sockets() {
  std::size_t count = 0;
  for_each_socket([&](const Socket& socket) { count += socket.needs_share() ? 1U : 0U; });
  const auto block = count != 0 ? Share::make_block(count) : nullptr;
  Share::Word* word = block.get();
  for_each_socket([&](Socket& socket) {
    socket.prepare_fork(block && socket.needs_share() ? Share({block, word++}) : Share());
  });
}

void unlock_all() {
  std::ranges::for_each(inner_locks(), &Lock::unlock);
  epoll_sets->for_each([](EpollSet& set) { set.lock.unlock(); });
  for_each_socket([](Socket& socket) { socket.lock.unlock(); });
  births.unlock();
  mail_lock.unlock();
}

void end_section() {
  self.inside = false;
  std::atomic_signal_fence(std::memory_order_seq_cst);  // pairs with on_signal()
  if (self.postponed != 0) {
    deliver_postponed_signals();
  }
}

}  // namespace

void before_fork() {
  is_prepared = !self.inside;
  if (!is_prepared) {
    return;
  }
  self.inside = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);  // pairs with on_signal()
  // The child could not get a socket back from a parent that has not seen its broker die.
  collect_mail();
  mail_lock.lock();
  births.lock();
  for_each_socket([](Socket& socket) { socket.lock.lock(); });
  share_sockets();
  epoll_sets->for_each([](EpollSet& set) { set.lock.lock(); });
  std::ranges::for_each(inner_locks(), &Lock::lock);
}

void after_fork_in_parent() {
  if (is_prepared) {
    unlock_all();
    end_section();
  }
}

void after_fork_in_child() {
  if (!is_prepared) {
    return;
  }
  unlock_all();
  PrivateFd::close_all_in_child();
  broker->forget_in_child();
  engagements->forget_in_child();
  for_each_socket([](Socket& socket) { socket.forget_in_child(); });
  epoll_sets->for_each([](EpollSet& set) { set.forget_in_child(); });
  bells->forget_in_child();
  end_section();
}

}  // namespace porpoise::sockets
