// A ring in each direction, and what has become of the path, the link and the peer.
#pragma once

#include <porpoise/channel.hpp>

#include "sisci/channel/handshake.hpp"
#include "sisci/os/biased_lock.hpp"
#include "sisci/ring/receiver.hpp"
#include "sisci/ring/sender.hpp"
#include "sisci/session/tether.hpp"

namespace porpoise::detail {

/// How a step on a ring went. Those after link_down are final.
enum class Step : std::uint8_t {
  done,
  wait,
  too_large,
  displaced,
  link_down,
  ended,  ///< The peer has shut its direction down, and all of it has been read.
  peer_closed,
  peer_lost,
  nonsense,
  shut_down,
  closed,
};

/// The error for any step but `done`; `wait` is a timeout. Allocates nothing.
[[gnu::cold]] Failure failure_for(Step step) noexcept;
[[gnu::cold]] Failure too_large_to_receive(std::size_t size, std::size_t room);

inline Result<Push> push_for(Step step) noexcept {
  if (step != Step::done && step != Step::wait) [[unlikely]] {
    return failure_for(step);
  }
  return step == Step::done ? Push::done : Push::full;
}

/// No step blocks. Each direction is used by one thread at a time, which holds its BiasedLock as
/// the resident. The control plane visits both, holding the session's lock.
class Duplex {
 public:
  /// Calls ride out a link failure for `outage_limit`. Call start() next.
  Duplex(std::shared_ptr<SessionCore> session, const OpenPath& open,
         os::Clock::duration outage_limit);
  Duplex(const Duplex&) = delete;
  Duplex& operator=(const Duplex&) = delete;
  ~Duplex();

  /// They run under the session's lock.
  struct Handlers {
    std::function<void()> on_peer_gone{};  ///< May destroy this object.
    std::function<void()> on_link_news{};  ///< This link or another may have changed.
  };

  Result<> start(Handlers handlers);

  /// Runs `use` on the sender if it may send. `use` returns false if there is no room.
  template <class Use>
  [[gnu::always_inline]] Step sending(Use use) noexcept {
    const os::BiasedLock::Resident resident(out_.lock);
    if (out_.condition != Step::done) [[unlikely]] {
      return out_.condition;
    }
    if (use(out_.ring)) [[likely]] {
      return Step::done;
    }
    return out_.ring.met_nonsense() ? Step::nonsense : Step::wait;
  }

  Step try_send(ConstBytes message) noexcept {
    return sending([&](ring::Sender& ring) { return ring.try_send(message); });
  }

  /// The common case of try_send(), in as few instructions as may be. False means only: use that.
  [[gnu::always_inline]] bool try_send_short(ConstBytes message) noexcept {
    return out_.lock.try_as_resident(
        [&] { return out_.condition == Step::done && out_.ring.try_send_short(message); });
  }

  /// Runs `use` on the receiver if it holds a record, and returns the Step that `use` does.
  template <class Use>
  Step receiving(Use use) noexcept {
    const os::BiasedLock::Resident resident(in_.lock);
    const Step step = poll();
    return step == Step::done ? use(in_.ring) : step;
  }

  /// Sets `size` to the message's size, also when it is too large for `buffer`.
  Step try_receive(Bytes buffer, std::size_t& size) noexcept;

  /// The same for a caller that will wait. `copied` starts at zero, and grows as `buffer` gets the
  /// first bytes of a message that is still being sent.
  Step try_receive(Bytes buffer, std::size_t& size, std::size_t& copied) noexcept;

  /// The same for try_receive(). It spins for at most `spins` pauses, which visitors must wait out.
  [[gnu::always_inline]] bool try_receive_short(Bytes buffer, std::size_t& size,
                                                int spins) noexcept {
    // An awaited message is often answered at once. Fetching the answer's cache line meanwhile
    // hides the way back through the caller.
    const auto expect_answer = [this] { out_.ring.prepare_to_send(); };
    return in_.lock.try_as_resident([&] {
      return in_.condition == Step::wait &&
             in_.ring.try_take_short(buffer, size, spins, expect_answer);
    });
  }

  /// For a caller that polls. False means only: use try_peek().
  [[gnu::always_inline]] bool is_silent() noexcept {
    return in_.lock.try_as_resident([&] {
      const bool silent = in_.condition == Step::wait && in_.ring.is_silent();
      awaits_record_ |= silent;
      return silent;
    });
  }

  /// It too expects an answer to a record that was awaited.
  [[gnu::always_inline]] Step try_peek(ConstBytes& record) noexcept {
    const os::BiasedLock::Resident resident(in_.lock);
    if (std::exchange(awaits_record_, false)) {
      out_.ring.prepare_to_send();
      in_.ring.prepare_for_next();
    }
    const Step step = poll();
    record = in_.ring.record();
    return step;
  }

  /// The common case of consume(). False means only: use that.
  [[gnu::always_inline]] bool try_consume_all() noexcept {
    return in_.lock.try_as_resident([&] {
      const bool may = in_.condition != Step::closed && in_.ring.holds_record();
      if (may) {
        in_.ring.consume(in_.ring.record().size());
      }
      return may;
    });
  }

  std::uint64_t take_signals() noexcept {
    const os::BiasedLock::Resident resident(in_.lock);
    return in_.ring.take_signals();
  }

  Result<> commit(std::size_t size);
  Result<> consume(std::optional<std::size_t> size);
  Result<> shutdown();

  /// Whether a step in that direction would do anything but wait.
  bool is_ready(fabric::Bell direction) noexcept;
  bool has_signals() noexcept;
  /// Whether the peer has gone for good, whatever it left to be read.
  [[nodiscard]] bool peer_is_gone() const noexcept { return peer_gone_; }

  void arm(fabric::Bell direction) noexcept;
  bool shares_core(fabric::Bell direction) noexcept;
  [[nodiscard]] const fabric::Doorbells& bells() const noexcept { return bells_; }

  // ---- The control plane. These take the session's lock.

  /// Fails if the peer has gone for good.
  [[nodiscard]] Result<> check_peer() const;

  /// Continues on `open` if its epoch is the highest yet, and otherwise gives it up.
  Result<> move_to(OpenPath open);

  /// Ends both directions. It may wait out an outage, so the caller must not hold the lock.
  Result<> close();

  ChannelPosition position();
  Result<std::size_t> recall(std::uint64_t offset, Bytes buffer);

  // ---- Under the session's lock.

  [[nodiscard]] AdapterNo adapter() const noexcept { return adapter_; }
  [[nodiscard]] bool link_is_up() const noexcept { return path_->connection->link().up; }
  /// No handler runs afterwards.
  void let_go();

  // ---- At any time.

  [[nodiscard]] NodeId peer() const noexcept { return peer_; }
  [[nodiscard]] SessionCore& session() const noexcept { return *session_; }

 private:
  template <class Ring>
  struct alignas(64) Direction {
    Step condition;  // Sending: `done` while it may. Receiving: what an empty ring means.
    Ring ring;
    os::BiasedLock lock{};
  };

  /// Kept until the peer says that it has left it too, having sent everything again. If the peer
  /// ends before that, what had arrived here is still delivered.
  struct FormerPath {
    std::shared_ptr<ring::Path> path;
    std::unique_ptr<Tether> tether;
  };

  struct Visit;

  Step poll() noexcept;
  Step take_record(Bytes buffer, std::size_t& size, std::size_t copied) noexcept;
  void report_from(Tether& tether);
  void on_notice(const fabric::Notice& notice);
  void lose_peer(Step how);
  void on_link(bool up);
  void enter(Step condition);
  void ring_own(fabric::Bell bell) const noexcept;
  void leave_path();
  /// Where the far end has to take part, it waits without the lock.
  bool has_landed(os::EventLoop::Lock& lock);

  std::shared_ptr<SessionCore> session_;
  Direction<ring::Sender> out_;
  Direction<ring::Receiver> in_;
  bool awaits_record_ = false;
  std::vector<std::shared_ptr<ring::Path>> leftovers_;  // Former paths of a peer that is gone.
  const fabric::Doorbells bells_;
  const os::Clock::duration outage_limit_;
  const NodeId peer_;
  std::atomic<bool> peer_gone_ = false;

  // Under the session's lock.
  std::shared_ptr<ring::Path> path_;
  AdapterNo adapter_;
  std::uint64_t epoch_;
  Step condition_ = Step::done;
  std::uint64_t link_changes_at_resend_;
  bool superseded_ = false;  // The peer has left this path for one that has not reached us yet.
  Handlers handlers_;
  std::unique_ptr<Tether> tether_;
  std::list<FormerPath> former_paths_;
  os::EventLoop::Watch outage_timer_;
};

}  // namespace porpoise::detail
