// Interrupts: wake a program on another node, with or without a short message.
#pragma once

#include <functional>
#include <porpoise/session.hpp>

namespace porpoise {

namespace detail {
class InterruptCore;
class Duplex;
}  // namespace detail

/// Takes triggers from any number of senders, and forgets none. One thread may wait at a time;
/// remove() may come from any. Destroying the handle removes it.
class PORPOISE_API Interrupt {
 public:
  [[nodiscard]] static Result<Interrupt> create(const Session& session,
                                                std::optional<InterruptId> id,
                                                const Permissions& permissions = {});

  /// Returns how many triggers have come since the last call: at least one.
  [[nodiscard]] Result<std::uint64_t> wait(Timeout timeout = kForever);

  /// Hands those counts to `callback` on the session's callback thread, in place of wait().
  /// An empty function ends that.
  [[nodiscard]] Result<> on_trigger(std::function<void(std::uint64_t count)> callback);

  /// Call before each poll of descriptor(). False means do not sleep: a trigger is here already.
  [[nodiscard]] bool arm();
  [[nodiscard]] int descriptor() const;

  /// Frees the id and disconnects the senders. Waits fail with `cancelled`.
  void remove();

  [[nodiscard]] InterruptId id() const;

 private:
  friend detail::Handles;
  explicit Interrupt(detail::Handle<detail::InterruptCore> core) : core_(std::move(core)) {}
  detail::Handle<detail::InterruptCore> core_;
};

/// The sending end of an Interrupt, for one thread at a time.
class PORPOISE_API RemoteInterrupt {
 public:
  [[nodiscard]] static Result<RemoteInterrupt> connect(const Session& session, NodeId node,
                                                       InterruptId id,
                                                       const ConnectOptions& options = {});

  /// Never blocks. Arrives behind this thread's earlier stores on the same adapter.
  [[nodiscard]] Result<> trigger();

 private:
  friend detail::Handles;
  explicit RemoteInterrupt(detail::Handle<detail::Duplex> core) : core_(std::move(core)) {}
  detail::Handle<detail::Duplex> core_;
};

/// An interrupt that carries a message. Each sender's messages arrive whole and in order.
/// Its ids are apart from those of Interrupt; its rules for threads are the same.
class PORPOISE_API DataInterrupt {
 public:
  static constexpr std::size_t kMaxSize = 1024;

  struct Received {
    std::size_t size = 0;
    NodeId from{};
  };

  [[nodiscard]] static Result<DataInterrupt> create(const Session& session,
                                                    std::optional<InterruptId> id,
                                                    const Permissions& permissions = {});

  /// Takes the next message. One that does not fit stays queued, with `message_too_large`.
  [[nodiscard]] Result<Received> wait(Bytes buffer, Timeout timeout = kForever);

  /// Hands each message to `callback` on the session's callback thread, in place of wait().
  /// An empty function ends that.
  [[nodiscard]] Result<> on_trigger(std::function<void(ConstBytes data, NodeId from)> callback);

  /// As for Interrupt.
  [[nodiscard]] bool arm();
  [[nodiscard]] int descriptor() const;
  void remove();
  [[nodiscard]] InterruptId id() const;

 private:
  friend detail::Handles;
  explicit DataInterrupt(detail::Handle<detail::InterruptCore> core) : core_(std::move(core)) {}
  detail::Handle<detail::InterruptCore> core_;
};

/// The sending end of a DataInterrupt, for one thread at a time.
class PORPOISE_API RemoteDataInterrupt {
 public:
  [[nodiscard]] static Result<RemoteDataInterrupt> connect(const Session& session, NodeId node,
                                                           InterruptId id,
                                                           const ConnectOptions& options = {});

  /// Never blocks: `full` means that the receiver is behind, and nothing was sent.
  [[nodiscard]] Result<Push> trigger(ConstBytes data);

 private:
  friend detail::Handles;
  explicit RemoteDataInterrupt(detail::Handle<detail::Duplex> core) : core_(std::move(core)) {}
  detail::Handle<detail::Duplex> core_;
};

}  // namespace porpoise
