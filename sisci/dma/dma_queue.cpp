#include "sisci/dma/dma_queue_core.hpp"
#include "sisci/segment/local_segment_core.hpp"
#include "sisci/segment/remote_segment_core.hpp"
#include "sisci/session/handles.hpp"

namespace porpoise {
namespace {

using detail::DmaQueueCore;
using detail::Handles;
using Direction = DmaQueueCore::Direction;

Result<> submit(const DmaQueue& queue, DmaQueueCore::Transfer transfer, const RemoteSegment& remote,
                DmaQueue::Ranges ranges, DmaCallback callback) {
  transfer.remote = TRY(Handles::require(remote))->memory();
  return TRY(Handles::require(queue))->submit(transfer, ranges, std::move(callback));
}

Result<DmaQueueCore::Transfer> with_segment(Direction direction, const LocalSegment& segment) {
  auto whole = TRY(TRY(Handles::require(segment))->whole());
  const Bytes bytes = whole->bytes();
  return DmaQueueCore::Transfer{direction, bytes, std::move(whole)};
}

}  // namespace

Result<DmaQueue> DmaQueue::create(const Session& session, const DmaOptions& options) {
  return Handles::own<DmaQueue>(
      TRY(DmaQueueCore::create(*TRY(Handles::require(session)), options)));
}

Result<> DmaQueue::push(const LocalSegment& from, const RemoteSegment& to, Ranges ranges,
                        DmaCallback callback) {
  auto transfer = TRY(with_segment(Direction::push, from));
  return submit(*this, std::move(transfer), to, ranges, std::move(callback));
}

Result<> DmaQueue::push(ConstBytes from, const RemoteSegment& to, Ranges ranges,
                        DmaCallback callback) {
  // A push only reads it.
  const Bytes source(const_cast<std::byte*>(from.data()), from.size());
  return submit(*this, {Direction::push, source}, to, ranges, std::move(callback));
}

Result<> DmaQueue::pull(const LocalSegment& to, const RemoteSegment& from, Ranges ranges,
                        DmaCallback callback) {
  auto transfer = TRY(with_segment(Direction::pull, to));
  return submit(*this, std::move(transfer), from, ranges, std::move(callback));
}

Result<> DmaQueue::pull(Bytes to, const RemoteSegment& from, Ranges ranges, DmaCallback callback) {
  return submit(*this, {Direction::pull, to}, from, ranges, std::move(callback));
}

DmaState DmaQueue::state() const {
  const DmaQueueCore* queue = Handles::get(*this);
  return queue != nullptr ? queue->state() : DmaState::failed;
}

Result<> DmaQueue::wait(Timeout timeout) {
  return Handles::with(*this, [&](auto& queue) { return queue.wait(timeout); });
}

void DmaQueue::abort() {
  Handles::with(*this, [](auto& queue) { queue.abort(); });
}

void DmaQueue::reset() {
  Handles::with(*this, [](auto& queue) { queue.reset(); });
}

Result<int> DmaQueue::descriptor() const {
  return Handles::with(*this, [](auto& queue) { return queue.descriptor(); });
}

}  // namespace porpoise
