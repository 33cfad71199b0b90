// Peers: other processes that run a test's functions, one step at a time.
//
//   Remote<Session> far = cluster.start(NodeId{8});
//   Remote<LocalSegment> segment = far.make([](Session& session, std::size_t size) {
//     return ok(LocalSegment::create(session, kAnyId, size));
//   }, size);
//   SegmentId id = segment.call([](LocalSegment& own) { return own.id(); });
//
// A peer shares no memory with the test, so its functions capture nothing; values travel as
// arguments and results. An EXPECT that fails in a peer, an exception and a crash all fail the
// test.
#pragma once

#include <bit>
#include <memory>
#include <type_traits>
#include <utility>

#include "tests/rig/peer_link.hpp"

namespace porpoise::test {

template <class T>
class Remote;

/// What a peer's function receives for an argument of type T.
template <class T>
using Passed = decltype(std::declval<Wire&>().take<T>());

/// A function that runs in a peer while the test goes on.
template <class R>
class [[nodiscard]] Pending {
 public:
  explicit Pending(std::shared_ptr<PeerLink> link) : link_(std::move(link)) {}

  /// Waits for the result. The peer takes no other call before this one.
  R get() const { return link_->finish().take<R>(); }

 private:
  std::shared_ptr<PeerLink> link_;
};

/// A handle on a process, which ends with its last handle and Remote.
class Peer {
 public:
  explicit Peer(const PeerOptions& options = {});

  /// Returns once the peer has begun to run `function(arguments...)`.
  template <class F, class... A>
  auto start(F /*function*/, const A&... arguments) const {
    static_assert(std::is_empty_v<F>, "a peer's function can capture nothing");
    link_->start(request<F>(arguments...));
    return Pending<std::invoke_result_t<F, Passed<A>...>>(link_);
  }

  /// Runs `function(arguments...)` in the peer, and returns its result.
  template <class F, class... A>
  auto call(F function, const A&... arguments) const {
    return start(function, arguments...).get();
  }

  /// As call(), but the result stays in the peer.
  template <class F, class... A>
  [[nodiscard]] auto make(F /*function*/, const A&... arguments) const {
    static_assert(std::is_empty_v<F>, "a peer's function can capture nothing");
    using T = std::invoke_result_t<F, Passed<A>...>;
    const auto keep = [](Passed<A>... passed) {
      return std::bit_cast<std::uintptr_t>(new T(F{}(std::forward<Passed<A>>(passed)...)));
    };
    return Remote<T>(*this, call(keep, arguments...));
  }

  /// Sends SIGKILL, and returns once the peer is dead.
  void kill() const { link_->kill(); }
  [[nodiscard]] pid_t pid() const { return link_->pid(); }
  [[nodiscard]] const std::string& host() const { return link_->host(); }

 private:
  template <class T>
  friend class Remote;

  // A constructor, because only braces take the arguments from the wire in order.
  template <class F, class... A>
  struct Invocation {
    explicit Invocation(Wire& reply, Passed<A>... passed) {
      if constexpr (std::is_void_v<std::invoke_result_t<F, Passed<A>...>>) {
        F{}(std::forward<Passed<A>>(passed)...);
      } else {
        reply.put(F{}(std::forward<Passed<A>>(passed)...));
      }
    }
  };

  template <class F, class... A>
  static Wire request(const A&... arguments) {
    Wire wire = request_for([]([[maybe_unused]] Wire& from, Wire& reply) {
      const Invocation<F, A...> invocation{reply, from.take<A>()...};
    });
    (wire.put(arguments), ...);
    return wire;
  }

  std::shared_ptr<PeerLink> link_;
};

/// An object that lives in a peer. Functions that are given it as an argument receive a T&.
template <class T>
class Remote {
 public:
  Remote(Peer peer, std::uintptr_t address) : peer_(std::move(peer)), address_(address) {}
  Remote(Remote&& other) noexcept
      : peer_(std::move(other.peer_)), address_(std::exchange(other.address_, 0)) {}
  Remote& operator=(Remote&&) = delete;
  ~Remote() { reset(); }

  /// As for Peer, with the object as the first argument.
  template <class F, class... A>
  auto start(F function, const A&... arguments) const {
    return peer_.start(function, *this, arguments...);
  }
  template <class F, class... A>
  auto call(F function, const A&... arguments) const {
    return peer_.call(function, *this, arguments...);
  }
  template <class F, class... A>
  [[nodiscard]] auto make(F function, const A&... arguments) const {
    return peer_.make(function, *this, arguments...);
  }

  /// Destroys the object now.
  void reset() noexcept {
    if (address_ != 0) {
      const auto destroy = [](T& object) { delete &object; };
      peer_.link_->clean_up(Peer::request<decltype(destroy)>(*this));
      address_ = 0;
    }
  }

  [[nodiscard]] const Peer& peer() const { return peer_; }

 private:
  friend Codec<Remote>;

  Peer peer_;
  std::uintptr_t address_;
};

template <class T>
struct Codec<Remote<T>> {
  static void put(Wire& wire, const Remote<T>& remote) { wire.put(remote.address_); }
  static T& take(Wire& wire) { return *std::bit_cast<T*>(wire.take<std::uintptr_t>()); }
};

}  // namespace porpoise::test
