#include "provider/engine/ledger.hpp"

#include <fmt/core.h>

namespace porpoise::provider {
namespace {

fi_cq_tagged_entry fields_of(const Order& order) noexcept {
  return {.op_context = order.context,
          .flags = order.flags & (FI_MSG | FI_TAGGED | FI_RMA | kDirections),
          .len = 0,
          .buf = nullptr,
          .data = 0,
          .tag = 0};
}

fi_cq_tagged_entry fields_of(const Order& order, const Envelope& envelope) noexcept {
  fi_cq_tagged_entry fields = fields_of(order);
  fields.flags |= envelope.has_data ? FI_REMOTE_CQ_DATA : 0;
  fields.len = envelope.size;
  fields.data = envelope.data;
  fields.tag = envelope.tag;
  return fields;
}

bool wants_entry(const Order& order) noexcept { return (order.flags & FI_COMPLETION) != 0; }

}  // namespace

Operation* Ledger::open(const Order& order, Buffers buffers) {
  Pool<Operation>& pool = pool_of(order);
  if (pool.in_use() == kQueueSize) [[unlikely]] {
    return nullptr;
  }
  Operation& operation = pool.take();
  operation.order = order;
  operation.buffer_count = buffers.size();
  if (buffers.size() == 1) [[likely]] {
    operation.buffer_list[0] = buffers[0];
  } else {
    std::copy(buffers.begin(), buffers.end(), operation.buffer_list.begin());
  }
  return &operation;
}

fi_addr_t Ledger::index_of(const Address& source) const noexcept {
  return bindings_.sources != nullptr ? bindings_.sources->find(source) : FI_ADDR_NOTAVAIL;
}

void Ledger::count(std::uint64_t flags, std::uint64_t Tally::*field) noexcept {
  if (Tally* const tally = bindings_.tallies[Bindings::slot_of(flags)]) {
    ++(tally->*field);
  }
  alarm_.raise();
}

void Ledger::report_success(const Order& order) {
  if (wants_entry(order) && bindings_.transmit != nullptr) {
    bindings_.transmit->push(fields_of(order), FI_ADDR_NOTAVAIL);
  }
  count(order.flags, &Tally::done);
}

[[gnu::noinline]] void Ledger::report_failure(const Order& order, Fault fault) {
  // Nobody waits for such a send, and Open MPI would follow the null context of its entry.
  const bool is_anonymous = (order.flags & (FI_SEND | FI_COMPLETION)) == FI_SEND && !order.context;
  Completions* const queue = (order.flags & FI_RECV) != 0 ? bindings_.receive : bindings_.transmit;
  if (queue != nullptr && !is_anonymous) {
    fi_cq_tagged_entry fields = fields_of(order);
    fields.tag = (order.flags & FI_TAGGED) != 0 ? order.name : 0;
    queue->push(fields, {std::move(fault)});
  }
  (order.flags & FI_PEEK) != 0 ? alarm_.raise() : count(order.flags, &Tally::failed);
}

[[gnu::noinline]] void Ledger::report_found(const Order& order, const Envelope& envelope,
                                            const Address& source) {
  if (bindings_.receive != nullptr) {
    bindings_.receive->push(fields_of(order, envelope), index_of(source));
  }
  alarm_.raise();
}

void Ledger::report_access(const fi_cq_tagged_entry& fields, const Address& source) {
  if ((fields.flags & FI_REMOTE_CQ_DATA) != 0 && bindings_.receive != nullptr) {
    bindings_.receive->push(fields, index_of(source));
  }
  count(fields.flags, &Tally::done);
}

[[gnu::noinline]] void Ledger::report_truncation(const Order& order, fi_cq_tagged_entry fields) {
  const std::size_t size = std::exchange(fields.len, order.size);
  if (bindings_.receive != nullptr) {
    Fault fault{FI_ETRUNC,
                fmt::format("the message has {} bytes, but the buffer only {}", size, order.size)};
    bindings_.receive->push(fields, {std::move(fault), size - order.size});
  }
  count(FI_RECV, &Tally::failed);
}

void Ledger::succeed(Operation& operation) {
  report_success(operation.order);
  withdraw(operation);
}

[[gnu::noinline]] void Ledger::fail(Operation& operation, Fault fault) {
  report_failure(operation.order, std::move(fault));
  withdraw(operation);
}

void Ledger::deliver(Operation& receive, const Envelope& envelope, const Address& source) {
  const Order& order = receive.order;
  if (receive.is(FI_DISCARD)) [[unlikely]] {
    report_found(order, envelope, source);
  } else if (envelope.size > order.size) [[unlikely]] {
    report_truncation(order, fields_of(order, envelope));
  } else {
    if (wants_entry(order) && bindings_.receive != nullptr) {
      bindings_.receive->push(fields_of(order, envelope), index_of(source));
    }
    count(FI_RECV, &Tally::done);
  }
  receives_.give_back(receive);
}

}  // namespace porpoise::provider
