#include "provider/engine/link.hpp"

namespace porpoise::provider {
namespace {

constexpr int kQuickRecords = 16;
constexpr int kThoroughRecords = 1024;

Extent extent_of(const Header& header) noexcept { return {header.name, header.place, header.size}; }

}  // namespace

bool Link::drain(Depth depth) {
  const int most = depth == Depth::quick ? kQuickRecords : kThoroughRecords;
  for (int count = 0; count < most; ++count) {
    const Result<std::optional<ConstBytes>> bytes = channel_->try_peek();
    if (!bytes) [[unlikely]] {
      breakage_ = bytes.error();
      return true;
    }
    if (!*bytes) {
      if (send_failure_) [[unlikely]] {
        breakage_ = send_failure_;
      }
      return count != 0;
    }
    Record record;
    const Taken taken = decode(**bytes, record) ? take(record) : Taken::nonsense;
    if (taken == Taken::nonsense) [[unlikely]] {
      breakage_ = Error::fixed(Errc::protocol_error, "it sent a record that makes no sense");
      return true;
    }
    std::ignore = channel_->consume();  // It fails only for want of a peek.
    if (taken == Taken::ahead_of_program && depth == Depth::quick) {
      break;
    }
  }
  return true;
}

Link::Taken Link::take(const Record& record) {
  if (record.header.kind == Kind::message || record.header.kind == Kind::offer) [[likely]] {
    return take_message(record);
  }
  return take_rare(record) ? Taken::well : Taken::nonsense;
}

Link::Taken Link::take_message(const Record& record) {
  const Header& header = record.header;
  const bool offered = header.kind == Kind::offer;
  const std::size_t cost = kEnvelopeCost + record.payload.size();
  const bool confirms = (header.flags & kConfirm) != 0;
  if (!window_.admits(cost) || (offered ? !record.payload.empty() : confirms && !owe({})))
      [[unlikely]] {
    return Taken::nonsense;
  }
  const bool tagged = (header.flags & kTagged) != 0;
  const Envelope envelope{.tag = tagged ? header.name : 0,
                          .data = header.data(),
                          .size = offered ? header.size : record.payload.size(),
                          .tagged = tagged,
                          .has_data = (header.flags & kHasData) != 0,
                          .wants_confirmation = confirms};
  Operation* const receive = commons_.matcher.take_receive(source_, envelope);
  if (receive == nullptr) {
    keep(record, envelope);
    window_.hold(cost);
    return Taken::ahead_of_program;
  }
  offered ? pull(*receive, envelope, header.place) : fill(*receive, envelope, record.payload);
  window_.pass(cost);
  return commons_.matcher.expects_any(source_, tagged) ? Taken::well : Taken::ahead_of_program;
}

[[gnu::noinline]] void Link::keep(const Record& record, const Envelope& envelope) {
  std::unique_ptr<std::byte[]> bytes;
  if (!record.payload.empty()) {
    bytes = std::make_unique_for_overwrite<std::byte[]>(record.payload.size());
    std::memcpy(bytes.get(), record.payload.data(), record.payload.size());
  }
  const bool offered = record.header.kind == Kind::offer;
  Arrival& arrival = commons_.arrivals.take();
  arrival = {.envelope = envelope,
             .link = this,
             .source = &source_,
             .offer = offered ? std::optional(record.header.place) : std::nullopt,
             .bytes = std::move(bytes)};
  commons_.matcher.keep(arrival);
}

void Link::redeem(Arrival& arrival, Operation& receive) {
  const std::size_t held = arrival.offer ? 0 : arrival.envelope.size;
  if (!arrival.offer) {
    fill(receive, arrival.envelope, {arrival.bytes.get(), held});
  } else if (fault_) {
    commons_.ledger.fail(receive, *fault_);
  } else {
    pull(receive, arrival.envelope, *arrival.offer);
  }
  arrival.bytes.reset();
  commons_.arrivals.give_back(arrival);
  window_.release(kEnvelopeCost + held);
  flush();
}

void Link::fill(Operation& receive, const Envelope& envelope, ConstBytes bytes) {
  scatter(receive.buffers(), 0, bytes.first(std::min(bytes.size(), receive.order.size)));
  commons_.ledger.deliver(receive, envelope, source_.address);
}

void Link::pull(Operation& receive, const Envelope& envelope, std::uint64_t offer) {
  receive.envelope = envelope;
  receive.order.place = offer;
  receive.has_crossed = false;
  errands_.push(receive);
}

[[gnu::noinline]] bool Link::take_rare(const Record& record) {
  const Header& header = record.header;
  switch (header.kind) {
    case Kind::pull:
      return take_pull(header);
    case Kind::read:
      return owe({.read = extent_of(header)});
    case Kind::write:
      return !std::exchange(inflow_, Inflow{header}) && take_write(record.payload);
    case Kind::more:
      return inflow_ && take_write(record.payload);
    case Kind::receipt:
      return take_receipt(header);
    case Kind::answer:
      return take_answer(record);
    case Kind::credit:
      return take_credit(header);
    default:
      return false;
  }
}

Operation* Link::offer_at(std::uint64_t number) const noexcept {
  return number < offers_.size() ? offers_[number] : nullptr;
}

bool Link::take_pull(const Header& header) {
  Operation* const send = offer_at(header.place);
  if (send == nullptr || send->has_crossed || header.size > send->order.size ||
      !owe({.send = send})) {
    return false;
  }
  offers_[header.place] = nullptr;
  send->start_stage(header.size);
  return true;
}

bool Link::take_receipt(const Header& header) {
  Operation* const send = offer_at(header.place);
  if (send == nullptr || !send->has_crossed) {
    return false;
  }
  finish_offer(*send);
  return true;
}

bool Link::take_write(ConstBytes bytes) {
  Inflow& inflow = *inflow_;
  const Header header = inflow.header;
  if (bytes.size() > header.size - inflow.moved) {
    return false;
  }
  // For each piece, since the region may be closed in between.
  const auto grant =
      commons_.regions.check(extent_of(header), commons_.remote_access & FI_REMOTE_WRITE);
  const Refusal refusal = inflow.refusal == Refusal::none ? grant.refusal : inflow.refusal;
  if (refusal == Refusal::none) {
    copier::copy(grant.start + inflow.moved, bytes.data(), bytes.size(),
                 copier::route_for(header.size));
  }
  inflow.refusal = refusal;
  inflow.moved += bytes.size();
  if (inflow.moved != header.size) {
    return true;
  }
  inflow_.reset();
  if (refusal == Refusal::none) {
    if (grant.writes != nullptr) {
      ++grant.writes->done;
    }
    const std::uint64_t data_flag = (header.flags & kHasData) != 0 ? FI_REMOTE_CQ_DATA : 0;
    commons_.ledger.report_access(
        {nullptr, FI_RMA | FI_REMOTE_WRITE | data_flag, header.size, grant.start, header.data(), 0},
        source_.address);
  }
  return owe({.refusal = refusal});
}

bool Link::take_answer(const Record& record) {
  if (awaited_.empty()) {
    return false;
  }
  Operation& operation = awaited_.front();
  if (record.payload.size() > operation.wanted - operation.moved) {
    return false;
  }
  scatter(operation.buffers(), operation.moved, record.payload,
          copier::route_for(operation.wanted));
  operation.moved += record.payload.size();
  if ((record.header.flags & kLast) == 0) {
    return true;
  }
  const auto refusal = static_cast<Refusal>(record.header.name);
  if (refusal != Refusal::none) {
    commons_.ledger.fail(awaited_.pop(), fault_of(refusal));
  } else if (operation.moved != operation.wanted) {
    return false;
  } else if (operation.is(FI_RECV) && operation.envelope.wants_confirmation) {
    operation.has_crossed = true;
    errands_.push(awaited_.pop());
  } else if (operation.is(FI_RECV)) {
    commons_.ledger.deliver(awaited_.pop(), operation.envelope, source_.address);
  } else {
    commons_.ledger.succeed(awaited_.pop());
  }
  return true;
}

bool Link::take_credit(const Header& header) {
  if (header.name > kWindow - credit_) {
    return false;
  }
  credit_ += header.name;
  eager_size_ = (header.flags & kCrowded) != 0 ? kInjectSize : kEagerSize;
  return true;
}

bool Link::owe(const Debt& debt) {
  if (debts_.size() == kMostAwaited) {
    return false;
  }
  debts_.push(commons_.debts.take() = debt);
  return true;
}

}  // namespace porpoise::provider
