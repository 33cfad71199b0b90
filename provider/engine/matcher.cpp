#include "provider/engine/matcher.hpp"

namespace porpoise::provider {
namespace {

bool fits(const Order& order, const Envelope& envelope) noexcept {
  return ((order.name ^ envelope.tag) & ~order.ignore) == 0;
}

Arrival* first_arrival(Source& source, const Order& order) noexcept {
  const auto found = source.arrived[(order.flags & FI_TAGGED) != 0].find(
      [&](const Arrival& arrival) { return fits(order, arrival.envelope); });
  return found ? &*found : nullptr;
}

}  // namespace

Operation* Matcher::take_receive(Source& source, const Envelope& envelope) noexcept {
  const auto fitting = [&](const Operation& receive) { return fits(receive.order, envelope); };
  Fifo<Operation>& directed = source.posted[envelope.tagged];
  Fifo<Operation>& undirected = undirected_[envelope.tagged];
  const auto own = directed.find(fitting);
  const auto open = undirected.find([&](const Operation& receive) {
    return (own && receive.sequence > own->sequence) || fitting(receive);
  });
  if (open && (!own || open->sequence < own->sequence)) {
    return &undirected.take(open);
  }
  return own ? &directed.take(own) : nullptr;
}

void Matcher::post(Operation& receive, Source* from) noexcept {
  receive.sequence = ++sequence_;
  (from != nullptr ? from->posted : undirected_)[receive.is(FI_TAGGED)].push(receive);
}

Operation* Matcher::cancel(const void* context, Source* from) noexcept {
  for (Fifo<Operation>& queue : (from != nullptr ? from->posted : undirected_).both) {
    if (const auto found =
            queue.find([&](const Operation& each) { return each.order.context == context; })) {
      return &queue.take(found);
    }
  }
  return nullptr;
}

void Matcher::keep(Arrival& arrival) {
  Source& source = *arrival.source;
  const bool tagged = arrival.envelope.tagged;
  if (!source.listed[tagged]) {
    with_arrivals_[tagged].push_back(&source);
    source.listed[tagged] = true;
  }
  arrival.sequence = ++sequence_;
  source.arrived[tagged].push(arrival);
}

Arrival* Matcher::find_arrival(const Order& order, Source* from) noexcept {
  if (from != nullptr) {
    return first_arrival(*from, order);
  }
  const bool tagged = (order.flags & FI_TAGGED) != 0;
  std::vector<Source*>& sources = with_arrivals_[tagged];
  Arrival* oldest = nullptr;
  for (std::size_t at = sources.size(); at-- != 0;) {
    Source& source = *sources[at];
    if (source.arrived[tagged].empty()) {
      source.listed[tagged] = false;
      sources[at] = sources.back();
      sources.pop_back();
    } else if (Arrival* const found = first_arrival(source, order);
               found != nullptr && (oldest == nullptr || found->sequence < oldest->sequence)) {
      oldest = found;
    }
  }
  return oldest;
}

void Matcher::take(const Arrival& arrival) noexcept {
  Fifo<Arrival>& queue = arrival.source->arrived[arrival.envelope.tagged];
  if (const auto place = queue.find([&](const Arrival& each) { return &each == &arrival; })) {
    queue.take(place);
  }
}

}  // namespace porpoise::provider
