#include "provider/engine/link.hpp"

namespace porpoise::provider {
namespace {

// A channel carries this much in the cache line that announces it.
constexpr std::size_t kShortRecord = 48;

// The receiver copies one piece out while the sender copies the next in.
constexpr std::size_t kPiece = std::size_t{32} << 10;

// From this size on, a payload starts a cache line.
constexpr std::size_t kAlignedPayload = 512;
constexpr std::uint16_t kPaddedHeader = 64;

constexpr int kRoundsPerFlush = 16;

constexpr std::uint64_t kConfirmed = FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE;
constexpr std::uint64_t kAnswered = FI_READ | FI_WRITE | kConfirmed;

Header header_for(Kind kind, const Order& order) noexcept {
  const bool has_data = (order.flags & FI_REMOTE_CQ_DATA) != 0;
  const std::uint64_t data = has_data ? order.data : 0;
  return {.kind = kind,
          .flags = static_cast<std::uint8_t>(((order.flags & FI_TAGGED) != 0 ? kTagged : 0) |
                                             (has_data ? kHasData : 0) |
                                             ((order.flags & kConfirmed) != 0 ? kConfirm : 0)),
          .data_low = static_cast<std::uint32_t>(data),
          .name = order.name,
          .data_high = data >> 32};
}

Header sized_header_for(Kind kind, const Order& order) noexcept {
  Header header = header_for(kind, order);
  header.size = order.size;
  header.place = order.place;
  return header;
}

}  // namespace

[[gnu::always_inline]] inline bool Link::put(Header header, Buffers from, std::size_t offset,
                                             std::size_t size) {
  const bool is_short = (header.size | header.place | header.data_high) == 0;
  header.length = is_short ? kShortHeader : sizeof(Header);
  if (header.length + size > kShortRecord) {
    return put_long(header, from, offset, size);
  }
  std::array<std::byte, sizeof(Header) + copier::kLineBytes> record;
  encode(header, record.data());
  gather({record.data() + header.length, size}, from, offset);
  const Result<Push> pushed = channel_->try_send({record.data(), header.length + size});
  if (!pushed) [[unlikely]] {
    note_refusal(pushed.error());
    return false;
  }
  waits_for_room_ = waits_for_room_ || *pushed == Push::full;
  return *pushed == Push::done;
}

[[gnu::noinline]] bool Link::put_long(Header header, Buffers from, std::size_t offset,
                                      std::size_t size) {
  if (size >= kAlignedPayload) {
    header.length = kPaddedHeader;
  }
  const Result<Bytes> room = channel_->reserve(header.length + size, kNoWait);
  if (!room) {
    note_refusal(room.error());
    return false;
  }
  encode(header, room->data());
  const auto fill = [&](copier::Route route) {
    gather(room->subspan(header.length), from, offset, route);
  };
  size < copier::StoreChoice::kSmallest ? fill(copier::Route::cached)
                                        : store_choice_.store(size, fill);
  const Result<> committed = channel_->commit(room->size());
  if (!committed) {
    note_refusal(committed.error());
  }
  return committed.has_value();
}

[[gnu::noinline]] void Link::note_refusal(const Error& error) {
  waits_for_room_ = true;
  if (error.code() != Errc::timed_out) {
    send_failure_ = error;
  }
}

[[gnu::always_inline]] inline bool Link::put_message(const Order& order, Buffers buffers) {
  const std::size_t cost = kEnvelopeCost + order.size;
  if (cost > credit_ || !put(header_for(Kind::message, order), buffers, 0, order.size)) {
    return false;
  }
  credit_ -= cost;
  return true;
}

bool Link::try_send(const Order& order, Buffers buffers) {
  return (order.flags & (FI_SEND | kConfirmed)) == FI_SEND && order.size <= eager_size_ &&
         requests_.empty() && put_message(order, buffers);
}

bool Link::try_start(Operation& operation) {
  operation.start_stage(operation.order.size);
  if (!channel_ || !requests_.empty() || advance(operation) == Sent::nothing) {
    return false;
  }
  after_sending(operation);
  flush();
  return true;
}

void Link::enqueue(Operation& operation) {
  operation.start_stage(operation.order.size);
  requests_.push(operation);
  flush();
}

bool Link::flush() {
  if (!channel_) [[unlikely]] {
    return false;
  }
  waits_for_room_ = false;
  const bool credited = window_.is_credit_due() && send_credit();
  const bool idle = errands_.empty() && requests_.empty() && debts_.empty();
  return (!idle && flush_queues()) || credited;
}

[[gnu::noinline]] bool Link::flush_queues() {
  int rounds = 0;
  for (; rounds < kRoundsPerFlush; ++rounds) {
    const bool errand = send_errand();
    const bool request = send_request();
    if (!send_answer() && !errand && !request) {
      break;
    }
  }
  return rounds != 0;
}

[[gnu::noinline]] bool Link::send_credit() {
  const Window::Credit credit = window_.credit();
  const std::uint8_t flags = credit.crowded ? kCrowded : 0;
  if (!put({.kind = Kind::credit, .flags = flags, .name = credit.bytes})) {
    return false;
  }
  window_.told(credit);
  return true;
}

bool Link::send_errand() {
  if (errands_.empty()) {
    return false;
  }
  const Operation& receive = errands_.front();
  if (receive.has_crossed) {
    // Only then is the program told, since it may make no call afterwards.
    if (!put({.kind = Kind::receipt, .place = receive.order.place})) {
      return false;
    }
    commons_.ledger.deliver(errands_.pop(), receive.envelope, source_.address);
    return true;
  }
  const std::size_t bytes = std::min(receive.order.size, receive.envelope.size);
  if (awaited_.size() == kMostAwaited ||
      !put({.kind = Kind::pull, .size = bytes, .place = receive.order.place})) {
    return false;
  }
  await(errands_.pop(), bytes);
  return true;
}

bool Link::send_request() {
  const Sent sent = requests_.empty() ? Sent::nothing : advance(requests_.front());
  if (sent == Sent::all) {
    after_sending(requests_.pop());
  }
  return sent != Sent::nothing;
}

Link::Sent Link::advance(Operation& request) {
  if (request.is(FI_SEND) && request.order.size > eager_size_) {
    return send_offer(request);
  }
  if (request.is(kAnswered) && awaited_.size() == kMostAwaited) {
    return Sent::nothing;
  }
  if (request.is(FI_SEND)) {
    return put_message(request.order, request.buffers()) ? Sent::all : Sent::nothing;
  }
  if (request.is(FI_WRITE)) {
    return send_write(request);
  }
  return put(sized_header_for(Kind::read, request.order)) ? Sent::all : Sent::nothing;
}

Link::Sent Link::send_offer(Operation& send) {
  if (free_offers_.empty()) {
    offers_.push_back(nullptr);
    free_offers_.push_back(offers_.size() - 1);
  }
  send.order.place = free_offers_.back();
  if (credit_ < kEnvelopeCost || !put(sized_header_for(Kind::offer, send.order))) {
    return Sent::nothing;
  }
  credit_ -= kEnvelopeCost;
  free_offers_.pop_back();
  return Sent::all;
}

Link::Sent Link::send_write(Operation& write) {
  const std::size_t size = std::min(write.wanted - write.moved, kPiece);
  const Header header =
      write.moved == 0 ? sized_header_for(Kind::write, write.order) : Header{.kind = Kind::more};
  if (!put(header, write.buffers(), write.moved, size)) {
    return Sent::nothing;
  }
  write.moved += size;
  return write.moved == write.wanted ? Sent::all : Sent::part;
}

void Link::after_sending(Operation& request) {
  if (request.is(FI_SEND) && request.order.size > eager_size_) {
    offers_[request.order.place] = &request;
  } else if (request.is(kAnswered)) {
    await(request, request.is(FI_READ) ? request.order.size : 0);
  } else {
    commons_.ledger.succeed(request);
  }
}

void Link::finish_offer(Operation& send) {
  const bool awaits_receipt = send.is(kConfirmed) && !std::exchange(send.has_crossed, true);
  offers_[send.order.place] = awaits_receipt ? &send : nullptr;
  if (!awaits_receipt) {
    free_offers_.push_back(send.order.place);
    commons_.ledger.succeed(send);
  }
}

void Link::await(Operation& operation, std::size_t bytes) {
  operation.start_stage(bytes);
  awaited_.push(operation);
}

bool Link::send_answer() {
  const Sent sent = debts_.empty() ? Sent::nothing : pay(debts_.front());
  if (sent == Sent::all) {
    Debt& debt = debts_.pop();
    if (debt.send != nullptr) {
      finish_offer(*debt.send);
    } else if (debt.read && debt.refusal == Refusal::none) {
      fi_cq_tagged_entry fields{};
      fields.flags = FI_RMA | FI_REMOTE_READ;
      commons_.ledger.report_access(fields, source_.address);
    }
    commons_.debts.give_back(debt);
  }
  return sent != Sent::nothing;
}

Link::Sent Link::pay(Debt& debt) {
  if (debt.send != nullptr) {
    return put_answer(debt, debt.send->buffers(), debt.send->wanted);
  }
  if (debt.read && debt.refusal == Refusal::none) {
    // For each piece, since the region may be closed in between.
    const auto grant = commons_.regions.check(*debt.read, commons_.remote_access & FI_REMOTE_READ);
    debt.refusal = grant.refusal;
    if (grant.refusal == Refusal::none) {
      const iovec from{grant.start, debt.read->size};
      return put_answer(debt, {&from, 1}, from.iov_len);
    }
  }
  return put_answer(debt, {}, debt.moved);
}

Link::Sent Link::put_answer(Debt& debt, Buffers from, std::size_t size) {
  const std::size_t piece = std::min(size - debt.moved, kPiece);
  const bool last = debt.moved + piece == size;
  const Header header{.kind = Kind::answer,
                      .flags = last ? kLast : std::uint8_t{0},
                      .name = static_cast<std::uint64_t>(debt.refusal)};
  if (!put(header, from, debt.moved, piece)) {
    return Sent::nothing;
  }
  debt.moved += piece;
  return last ? Sent::all : Sent::part;
}

}  // namespace porpoise::provider
