#include "nodemgr/base/acceptor.hpp"

#include <cerrno>

#include "sisci/os/failure.hpp"
#include "sisci/os/unix_socket.hpp"

namespace porpoise::nodemgr {

Result<std::unique_ptr<Acceptor>> Acceptor::create(os::EventLoop& loop, os::Fd listener,
                                                   OnAccept on_accept) {
  auto self = std::make_unique<Acceptor>(loop, std::move(listener), std::move(on_accept));
  self->watch_ = TRY(loop.watch(self->listener_.get(), [raw = self.get()] { raw->accept_some(); }));
  return self;
}

void Acceptor::accept_waiting() {
  while (accept_one()) {
  }
}

// Many, so that a flood of connections does not keep the kernel's backlog full.
void Acceptor::accept_some() {
  constexpr int kPerTurn = 256;
  for (int count = 0; count < kPerTurn && accept_one(); ++count) {
  }
}

bool Acceptor::accept_one() {
  os::Fd socket = os::accept_socket(listener_.get());
  if (socket) {
    on_accept_(std::move(socket));
    return true;
  }
  if (errno != EAGAIN) {
    // Out of descriptors, the listener stays readable, and watching it would spin.
    watch_.want(false, false);
    pause_ = loop_.after(std::chrono::milliseconds(100), [this] { watch_.want(true, false); });
  }
  return false;
}

}  // namespace porpoise::nodemgr
