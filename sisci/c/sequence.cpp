// The functions on sequences, and the fences.
#include "sisci/c/sequence.hpp"

#include "sisci/c/segment.hpp"

namespace porpoise::c {
namespace {

SequenceStatus start_sequence(MapSequence& sequence) {
  return sequence.remote ? sequence.remote->start() : SequenceStatus::ok;
}

SequenceStatus check_sequence(MapSequence& sequence) {
  flush();  // For the program's own streaming stores.
  return sequence.remote ? sequence.remote->check() : SequenceStatus::ok;
}

/// What `judge` says, and NOT_RETRIABLE if it cannot be asked.
sci_sequence_status_t status_of(const Call& call, sci_sequence_t handle,
                                SequenceStatus (*judge)(MapSequence&),
                                sci_sequence_status_t while_link_is_down) {
  SequenceStatus status = SequenceStatus::disconnected;
  call.run([&] {
    return with<MapSequence>(handle, [&](MapSequence& sequence) {
      return sequence.turns.take(kForever, [&](const Timeout&) -> Result<> {
        status = judge(sequence);
        return {};
      });
    });
  });
  switch (status) {
    case SequenceStatus::ok:
      return SCI_SEQ_OK;
    case SequenceStatus::retry:
      return SCI_SEQ_RETRIABLE;
    case SequenceStatus::link_down:
      return while_link_is_down;
    default:
      return SCI_SEQ_NOT_RETRIABLE;
  }
}

}  // namespace
}  // namespace porpoise::c

using namespace porpoise;
using namespace porpoise::c;

void SCICreateMapSequence(sci_map_t map, sci_sequence_t* sequence, unsigned flags,
                          sci_error_t* error) {
  Call(flags, SCI_FLAG_FAST_BARRIER, error).run_whole([&]() -> Result<> {
    const auto mapped = TRY(find<Map>(map));
    TRY(require_pointers(sequence));
    const auto made = std::make_shared<MapSequence>();
    if (mapped->connection) {
      made->remote = TRY(Sequence::create(mapped->connection->segment));
    }
    *sequence = TRY(add(made, mapped->descriptor));
    return {};
  });
}

void SCIRemoveSequence(sci_sequence_t sequence, unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run_whole([&] { return release<MapSequence>(sequence); });
}

sci_sequence_status_t SCIStartSequence(sci_sequence_t sequence, unsigned flags,
                                       sci_error_t* error) {
  return status_of(Call(flags, 0, error), sequence, start_sequence, SCI_SEQ_PENDING);
}

sci_sequence_status_t SCICheckSequence(sci_sequence_t sequence, unsigned flags,
                                       sci_error_t* error) {
  return status_of(Call(flags, SCI_FLAG_NO_FLUSH | SCI_FLAG_NO_STORE_BARRIER, error), sequence,
                   check_sequence, SCI_SEQ_NOT_RETRIABLE);
}

// On coherent fabrics too, since programs use streaming stores of their own.
void SCIFlush(sci_sequence_t /*sequence*/, unsigned /*flags*/) { flush(); }

void SCIStoreBarrier(sci_sequence_t sequence, unsigned /*flags*/) {
  if (sequence == nullptr ||
      status_of(Call(0, 0, nullptr), sequence, check_sequence, SCI_SEQ_PENDING) != SCI_SEQ_OK) {
    os::device_fence();
  }
}

void SCIFlushReadBuffers(sci_sequence_t /*sequence*/) { os::device_fence(); }

void SCICacheSync(sci_map_t map, void* /*address*/, size_t /*length*/, unsigned flags,
                  sci_error_t* error) {
  Call(flags, SCI_FLAG_CACHE_FLUSH | SCI_FLAG_CACHE_INVALIDATE, error).run([&] {
    os::device_fence();
    return map != nullptr ? with<Map>(map, [](const Map&) { return Result<>(); }) : Result<>();
  });
}
