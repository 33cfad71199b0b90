// What reading and writing share: how far a call has got, and how it waits for more.
#pragma once

#include "supersockets/preload/signals.hpp"
#include "supersockets/preload/transfer.hpp"

namespace porpoise::sockets {

enum class Step : std::uint8_t { moved, blocked, finished };

class Progress {
 public:
  Progress(StreamSocket& its_socket, const Request& its_request, std::size_t its_size) noexcept
      : socket(its_socket), request(its_request), size(its_size), buffers(its_request.pieces) {}

  [[nodiscard]] std::size_t left() const noexcept { return size - done; }
  [[nodiscard]] bool has(int flag) const noexcept { return (request.flags & flag) != 0; }
  [[nodiscard]] bool may_block() const noexcept {
    return !has(MSG_DONTWAIT) && !socket.blocking().nonblocking;
  }

  void advance(std::size_t moved) noexcept {
    done += moved;
    buffers.advance(moved);
  }

  Step fail(long error) noexcept {
    error_ = error;
    return Step::finished;
  }

  /// Bytes come first. The kernel keeps an error for the next call, so we must not fetch it.
  [[nodiscard]] bool must_leave_error_for_later() const {
    pollfd entry{.fd = socket.descriptor(), .events = 0, .revents = 0};
    return done != 0 && ::poll(&entry, 1, 0) > 0 && (entry.revents & POLLERR) != 0;
  }

  [[nodiscard]] long result() const noexcept {
    return done != 0 ? static_cast<long>(done) : error_;
  }

  /// Waits until `step` is no longer blocked, and returns what it then did. `events` would end
  /// that, and `stirred` says whether the lease may have changed.
  template <class TakeStep, class Stirred>
  Step wait(TakeStep step, std::uint32_t events, Time deadline, Stirred stirred) {
    // Keeps the rings mapped while we watch them without the lock.
    const std::shared_ptr<Lease> lease = socket.lease();
    const bool is_steady = lease && lease->is_steady() && socket.incoming() == Way::ring;
    Step outcome = Step::blocked;
    const auto look = [&](Vigil& vigil) {
      socket.tend();
      if (vigil.arming && socket.readiness(events, vigil, false).events != 0) {
        vigil.nap_at_most(std::chrono::microseconds(100));
      }
      outcome = step();
      return outcome != Step::blocked;
    };
    const WaitTerms terms{
        .deadline = deadline, .spin = lease ? lease->spin : Duration(), .held = &socket.lock};
    const Waited waited = await(
        terms, look, [&] { return !is_steady || stirred(*lease) || lease->end.is_leaving(); });
    if (waited == Waited::interrupted) {
      const bool restarts = deadline == Time::max() && postponed_signals_restart();
      return fail(restarts ? kStartAgain : -EINTR);
    }
    return outcome;
  }

  StreamSocket& socket;
  const Request& request;
  std::size_t size;
  std::size_t done = 0;
  Buffers buffers;

 private:
  long error_ = 0;
};

}  // namespace porpoise::sockets
