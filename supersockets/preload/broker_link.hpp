// The process's connection to its broker. It is made when first needed, and never waited for.
#pragma once

#include "supersockets/preload/private_fd.hpp"
#include "supersockets/wire.hpp"

namespace porpoise::sockets {

class BrokerLink {
 public:
  /// Whether there is a connection now. After a failure it does not try again at once.
  bool join();
  void leave();

  /// Waits at most `patience` for room.
  bool send(const Message& message, std::span<const int> fds = {}, Duration patience = {});

  /// As receive_mail(). For the holder of the mail's lock.
  int receive(Mail& mail);

  [[nodiscard]] bool has_mail() const noexcept {
    const Mailbox* mailbox = mailbox_.load(std::memory_order_acquire);
    return mailbox != nullptr &&
           mailbox->sent.load(std::memory_order_relaxed) != seen_.load(std::memory_order_relaxed);
  }

  /// Readable with mail, and once the broker is dead. Negative if there is no connection.
  [[nodiscard]] int descriptor() const noexcept { return socket_.get(); }

  /// Set when the broker has let a deadline pass, and cleared by its next mail.
  std::atomic<bool> silent = false;

  void forget_in_child();

  Lock lock;

 private:
  bool connect();
  os::Fd make_mailbox();

  PrivateFd socket_;
  std::atomic<Mailbox*> mailbox_ = nullptr;  // Stays mapped, since any thread may be reading it.
  std::atomic<std::uint64_t> seen_ = 0;
  Time next_try_{};
};

extern constinit Forever<BrokerLink> broker;

/// Has the broker end another process's lease, over a connection that leaves no trace in memory.
void evict_for_borrower(const Message& request, int socket, Duration patience);

}  // namespace porpoise::sockets
