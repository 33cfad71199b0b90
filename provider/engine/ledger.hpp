// An endpoint's outstanding operations, and where their outcomes go.
#pragma once

#include <bit>

#include "provider/engine/address_table.hpp"
#include "provider/engine/alarm.hpp"
#include "provider/engine/completions.hpp"
#include "provider/engine/fifo.hpp"
#include "provider/engine/operation.hpp"

namespace porpoise::provider {

/// Each operation has exactly one of these flags. They are neighbours.
constexpr std::uint64_t kDirections =
    FI_READ | FI_WRITE | FI_RECV | FI_SEND | FI_REMOTE_READ | FI_REMOTE_WRITE;
static_assert(kDirections == 0x3f << 8);

/// What an endpoint is bound to. Any may be null.
struct Bindings {
  Completions* transmit = nullptr;
  Completions* receive = nullptr;
  std::array<Tally*, 6> tallies{};
  const AddressTable* sources = nullptr;  ///< Set if completions are to name their source.

  static constexpr std::size_t slot_of(std::uint64_t flags) noexcept {
    return static_cast<std::size_t>(std::countr_zero(flags & kDirections)) - 8;
  }
};

class Ledger {
 public:
  Ledger(const Bindings& bindings, Alarm& alarm) noexcept : bindings_(bindings), alarm_(alarm) {}

  /// Null if the queue is full.
  Operation* open(const Order& order, Buffers buffers);
  void withdraw(Operation& operation) noexcept { pool_of(operation.order).give_back(operation); }

  /// For a send, write or read.
  void report_success(const Order& order);
  void report_failure(const Order& order, Fault fault);
  /// For a peek.
  void report_found(const Order& order, const Envelope& envelope, const Address& source);
  /// For a peer's read or write. `fields` make a completion if they have data.
  void report_access(const fi_cq_tagged_entry& fields, const Address& source);

  // ---- These report and withdraw.

  void succeed(Operation& operation);
  void fail(Operation& operation, Fault fault);
  /// The receive holds as much of the message as fits.
  void deliver(Operation& receive, const Envelope& envelope, const Address& source);

 private:
  Pool<Operation>& pool_of(const Order& order) noexcept {
    return (order.flags & FI_RECV) != 0 ? receives_ : transmits_;
  }
  [[nodiscard]] fi_addr_t index_of(const Address& source) const noexcept;
  void count(std::uint64_t flags, std::uint64_t Tally::*field) noexcept;
  void report_truncation(const Order& order, fi_cq_tagged_entry fields);

  const Bindings bindings_;
  Alarm& alarm_;
  Pool<Operation> transmits_;
  Pool<Operation> receives_;
};

}  // namespace porpoise::provider
