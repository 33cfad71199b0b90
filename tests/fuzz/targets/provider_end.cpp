#include "tests/fuzz/targets/provider_end.hpp"

#include <rdma/fi_errno.h>

#include <random>

#include "tests/fuzz/target.hpp"

namespace porpoise::fuzz {
namespace {

constexpr std::size_t kRegionSize = std::size_t{64} << 10;

/// Regions, and what is written to them, hold this from their place on; messages from their size.
std::string_view pattern(std::size_t start, std::size_t size) {
  static const std::string kBytes = [] {
    std::string bytes(2 * kRegionSize, '\0');
    // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): a finding must repeat.
    std::generate(bytes.begin(), bytes.end(), std::mt19937());
    return bytes;
  }();
  return std::string_view(kBytes).substr(start, size);
}

std::string contents_for(const provider::Order& order) {
  if ((order.flags & (FI_SEND | FI_WRITE)) == 0) {
    return std::string(order.size, '\0');  // NOLINT(modernize-return-braced-init-list): a count.
  }
  return std::string(pattern((order.flags & FI_SEND) != 0 ? order.size : order.place, order.size));
}

}  // namespace

std::string ProviderEnd::Transfer::joined() const {
  std::string bytes;
  for (const std::vector<char>& buffer : buffers) {
    bytes.append(buffer.data(), buffer.size());
  }
  return bytes;
}

ProviderEnd::ProviderEnd(std::optional<Channel>& channel, std::size_t budget)
    : lent_channel_(channel),
      budget_(budget),
      commons_{provider::Ledger({&completions_, &completions_}, alarm_), provider::Budget(budget),
               regions_, FI_REMOTE_READ | FI_REMOTE_WRITE} {
  memory_[kReadableKey] = pattern(0, kRegionSize);
  memory_[kWritableKey].resize(kRegionSize);
  for (auto& [key, memory] : memory_) {
    regions_.insert(key, {.memory = std::as_writable_bytes(std::span(memory)),
                          .access = key == kReadableKey ? FI_REMOTE_READ : FI_REMOTE_WRITE});
  }
  link_.open(*std::exchange(channel, std::nullopt));
}

void ProviderEnd::post(const Call& call) {
  const provider::Order order{.flags = call.flags | FI_COMPLETION,
                              .context = reinterpret_cast<void*>(++last_context_),
                              .size = call.size,
                              .name = (call.flags & FI_MSG) != 0 ? 0U : call.name,
                              .ignore = call.ignore,
                              .place = call.place};
  Transfer& transfer = outstanding_[order.context] = {order};
  const std::string bytes = contents_for(order);
  std::vector<iovec> buffers;
  for (std::size_t part = 0; part < call.buffer_count; ++part) {
    std::vector<char>& buffer =
        transfer.buffers.emplace_back(bytes.data() + part * bytes.size() / call.buffer_count,
                                      bytes.data() + (part + 1) * bytes.size() / call.buffer_count);
    buffers.push_back({buffer.data(), buffer.size()});
  }
  (call.flags & FI_RECV) != 0 ? receive(order, buffers) : transmit(order, buffers);
}

void ProviderEnd::receive(const provider::Order& order, provider::Buffers buffers) {
  provider::Operation& operation = *commons_.ledger.open(order, buffers);
  if (provider::Arrival* const arrival = commons_.matcher.find_arrival(order, &source_)) {
    provider::Matcher::take(*arrival);
    link_.redeem(*arrival, operation);
  } else if (link_.fault()) {
    commons_.ledger.fail(operation, *link_.fault());
  } else {
    commons_.matcher.post(operation, &source_);
  }
}

void ProviderEnd::transmit(const provider::Order& order, provider::Buffers buffers) {
  if (link_.try_send(order, buffers)) {
    commons_.ledger.report_success(order);
  } else if (link_.fault()) {
    commons_.ledger.report_failure(order, *link_.fault());
  } else {
    link_.enqueue(*commons_.ledger.open(order, buffers));
  }
}

bool ProviderEnd::pump(provider::Depth depth) {
  const bool worked = !link_.fault() && link_.pump(depth);
  if (link_.breakage()) {
    give_up();
  }
  return worked;
}

void ProviderEnd::give_up() {
  if (!link_.fault()) {
    lent_channel_ = link_.give_up({FI_EIO});
  }
}

void ProviderEnd::close_region(std::uint8_t key) {
  insist(!memory_.contains(kReadableKey) || memory_[kReadableKey] == pattern(0, kRegionSize),
         "a region that may only be read stays as it is");
  regions_.erase(key);
  memory_.erase(key);
}

bool ProviderEnd::receive_the_unexpected() {
  const std::uintptr_t before = last_context_;
  for (const bool tagged : {false, true}) {
    while (!source_.arrived[tagged].empty()) {
      post({.flags = FI_RECV | (tagged ? FI_TAGGED : FI_MSG), .size = 1000, .ignore = ~0ULL});
    }
  }
  return last_context_ != before;
}

void ProviderEnd::collect(const ProviderEnd* honest_peer) {
  while (!completions_.empty()) {
    const provider::Completions::Entry entry = completions_.front();
    const auto mishap = entry.failed ? completions_.pop_mishap()
                                     : (completions_.pop(), provider::Completions::Mishap{});
    if ((entry.fields.flags & FI_REMOTE_WRITE) != 0) {
      insist(entry.fields.len <= kRegionSize, "a peer's write fits its region");
      continue;
    }
    const auto transfer = outstanding_.extract(entry.fields.op_context);
    insist(!transfer.empty(), "an operation completes only once");
    insist(entry.fields.len <= transfer.mapped().order.size, "what was received fits its buffer");
    if (honest_peer != nullptr && (!entry.failed || mishap.fault.number == FI_ETRUNC)) {
      honest_peer->check_bytes(transfer.mapped(), entry.fields.len + mishap.overflow);
    }
  }
}

void ProviderEnd::check_bytes(const Transfer& transfer, std::size_t message_size) const {
  const provider::Order& order = transfer.order;
  if ((order.flags & FI_RECV) != 0) {
    insist(transfer.joined().starts_with(pattern(message_size, std::min(message_size, order.size))),
           "a receive holds what was sent");
  } else if ((order.flags & FI_READ) != 0) {
    insist(order.name == kReadableKey && transfer.joined() == pattern(order.place, order.size),
           "a read is allowed, and holds what the region does");
  } else if ((order.flags & FI_WRITE) != 0 && memory_.contains(kWritableKey)) {
    insist(order.name == kWritableKey &&
               memory_.at(kWritableKey).compare(order.place, order.size, transfer.joined()) == 0,
           "a write is allowed, and has landed when it completes");
  }
}

bool ProviderEnd::has_sent_everything() const {
  return !link_.fault() && std::all_of(outstanding_.begin(), outstanding_.end(), [](auto& each) {
    return (each.second.order.flags & FI_RECV) != 0;
  });
}

void ProviderEnd::finish() {
  give_up();
  receive_the_unexpected();
  collect(nullptr);
  close_region(kReadableKey);
  insist(outstanding_.empty(), "every operation completes");
  insist(commons_.arrivals.in_use() == 0 && commons_.debts.in_use() == 0 &&
             commons_.budget.lend(budget_) == budget_,
         "a link gives back all that it took");
}

}  // namespace porpoise::fuzz
