// Pairing receives with messages, in the order of posting and of sending.
#pragma once

#include <memory>
#include <vector>

#include "provider/engine/fifo.hpp"
#include "provider/engine/operation.hpp"
#include "provider/engine/wire.hpp"

namespace porpoise::provider {

class Link;
struct Source;

/// A message that came before its receive.
struct Arrival {
  Arrival* next = nullptr;
  Envelope envelope;
  std::uint64_t sequence = 0;
  Link* link = nullptr;
  Source* source = nullptr;
  std::optional<std::uint64_t> offer;  ///< Its number, if the bytes are still at the sender.
  std::unique_ptr<std::byte[]> bytes;
};

/// Plain and tagged messages never meet, so there are two of each queue.
template <class T>
struct ByKind {
  std::array<T, 2> both;
  T& operator[](bool tagged) noexcept { return both[tagged ? 1 : 0]; }
};

/// The queues of one peer. A directed receive looks at no others.
struct Source {
  Address address;
  ByKind<Fifo<Operation>> posted{};
  ByKind<Fifo<Arrival>> arrived{};
  ByKind<bool> listed{};
};

/// Wherever a Source* is taken, null stands for any.
class Matcher {
 public:
  /// Takes the first posted receive that fits, or returns null.
  Operation* take_receive(Source& source, const Envelope& envelope) noexcept;
  bool expects_any(Source& source, bool tagged) noexcept {
    return !source.posted[tagged].empty() || !undirected_[tagged].empty();
  }
  void post(Operation& receive, Source* from) noexcept;
  /// Takes a receive that was posted for exactly `from`.
  Operation* cancel(const void* context, Source* from) noexcept;

  /// The caller has filled in all but its sequence.
  void keep(Arrival& arrival);
  /// The first kept message that fits, or null.
  Arrival* find_arrival(const Order& order, Source* from) noexcept;
  /// Takes what find_arrival() has found.
  static void take(const Arrival& arrival) noexcept;

 private:
  std::uint64_t sequence_ = 0;
  ByKind<Fifo<Operation>> undirected_;
  ByKind<std::vector<Source*>> with_arrivals_;  // And some that no longer have any.
};

}  // namespace porpoise::provider
