// Takes what the broker says to the sockets that it is about. The library has no thread, so
// whichever call comes next does that, before it locks anything.
#pragma once

#include "supersockets/preload/broker_link.hpp"

namespace porpoise::sockets {

class Socket;

/// The sockets that await an `ended`, or that must end their lease alone.
class Engagements {
 public:
  void add(SocketId id, Socket& socket);
  void remove(SocketId id);
  [[nodiscard]] Socket* find(SocketId id);
  [[nodiscard]] std::vector<std::pair<SocketId, Socket*>> all();
  void forget_in_child();

  Lock lock;
  std::atomic<int> orphans = 0;
  std::atomic<std::uint32_t> rules_epoch = 1;  ///< Changes when a refusal may no longer stand.

 private:
  std::vector<std::pair<SocketId, Socket*>> sockets_;
};

extern constinit Forever<Engagements> engagements;
extern constinit Lock mail_lock;

inline bool has_orphans() noexcept {
  return engagements->orphans.load(std::memory_order_relaxed) != 0;
}

/// Also learns whether the broker has died. Does nothing while another thread is at it.
void collect_mail();

/// The same, if there is known to be something to do.
inline void attend() {
  if (broker->has_mail() || has_orphans()) [[unlikely]] {
    collect_mail();
  }
}

/// For calls that do not sleep in the library, and so would not see the broker die.
void check_on_broker_now_and_then();

/// Sleeps until there is mail, but at most for `limit`, and collects it.
void await_mail(Duration limit);

/// Hangs up on the broker.
void leave_broker();

}  // namespace porpoise::sockets
