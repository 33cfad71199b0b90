#include "sisci/ring/sender.hpp"

#include "sisci/ring/checksum.hpp"

namespace porpoise::ring {
namespace {

// One cell is kept for the end mark.
constexpr std::size_t kSpareCells = 1;
constexpr std::size_t kPiece = std::size_t{16} << 10;
// Copying this much takes long enough for a sleeping receiver to wake up meanwhile.
constexpr std::size_t kWorthEarlyWake = std::size_t{256} << 10;
// Beyond this, the CPU's own prefetcher does as well.
constexpr std::size_t kMostPrepared = 2048;

}  // namespace

Sender::Sender(std::shared_ptr<Path> path, Geometry geometry, bool joined_host_barrier)
    : geometry_(geometry),
      ends_(geometry.cells()),
      waker_(fabric::Bell::data, joined_host_barrier),
      store_choice_(geometry.data_bytes()),
      path_(std::move(path)) {
  bind();
}

void Sender::bind() noexcept {
  workspace_ = path_->workspace();
  next_cell_.store(cell_of(sent_.records), std::memory_order_relaxed);
  waker_.bind(*path_);
  sleeper_.bind(*path_);
  refresh();
}

void Sender::refresh() noexcept {
  // pairs with the store in Receiver::return_credit
  const std::uint64_t consumed = fabric::word_at(path_->inbox.data() + offsetof(Header, consumed))
                                     .load(std::memory_order_acquire);
  if (consumed > sent_.records) {
    nonsense_ = true;
  } else if (consumed > acknowledged_.records) {
    const End& end = ends_[geometry_.cell_index(consumed - 1)];
    acknowledged_ = {consumed, end.bytes, end.data};
  }
  direct_limit_ =
      path_->window.coherent() ? acknowledged_.records + geometry_.cells() - kSpareCells : 0;
}

std::optional<Sender::Record> Sender::find_room(std::size_t size) noexcept {
  Record record{.sequence = sent_.records, .form = Form::in_cell, .size = size};
  std::uint64_t data_end = sent_.data;
  if (size > kInlineBytes) {
    record.form = Form::in_data;
    record.position = geometry_.is_contiguous(sent_.data, size)
                          ? sent_.data
                          : (sent_.data | (geometry_.data_bytes() - 1)) + 1;
    data_end = record.position + Geometry::padded(size);
  }
  const auto fits = [&] {
    return sent_.records - acknowledged_.records < geometry_.cells() - kSpareCells &&
           data_end - acknowledged_.data <= geometry_.data_bytes();
  };
  if (!fits()) {
    if (path_->window.ordered()) {
      path_->connection->drive();
    }
    refresh();
  }
  return fits() ? std::optional(record) : std::nullopt;
}

std::size_t Sender::payload_offset(const Record& record) const noexcept {
  return record.form == Form::in_data
             ? geometry_.data_offset(record.position)
             : geometry_.cell_offset(record.sequence) + offsetof(Cell, payload);
}

bool Sender::try_send(ConstBytes payload) noexcept {
  const std::optional<Record> record = find_room(payload.size());
  if (!record) {
    return false;
  }
  const copier::Route route = copier::route_for(payload.size());
  if (payload.size() < copier::StoreChoice::kSmallest || !path_->window.coherent()) {
    copier::copy(workspace_ + payload_offset(*record), payload.data(), payload.size(), route);
  } else if (route == copier::Route::cached) {
    store_choice_.store(payload.size(),
                        [&](copier::Route chosen) { fill_in_pieces(*record, payload, chosen); });
  } else {
    fill_in_pieces(*record, payload, route);
  }
  append(*record);
  return true;
}

// A receiver that waits copies each piece out while we copy the next in.
void Sender::fill_in_pieces(const Record& record, ConstBytes payload,
                            copier::Route route) noexcept {
  std::byte* const cell = cell_of(record.sequence);
  std::byte* const to = workspace_ + payload_offset(record);
  std::size_t done = 0;
  for (; payload.size() - done >= kPiece + kPiece / 2; done += kPiece) {
    copier::copy_long(to + done, payload.data() + done, kPiece, route);
    fabric::word_at(cell + offsetof(Cell, place.position))
        .store(record.position, std::memory_order_relaxed);
    fabric::word_at(cell + offsetof(Cell, place.size))
        .store(record.size, std::memory_order_relaxed);
    // pairs with the acquire in Receiver::copy_ahead
    fabric::word_at(cell + offsetof(Cell, filled))
        .store(record.position + done + kPiece, std::memory_order_release);
    if (done == 0 && payload.size() >= kWorthEarlyWake) {
      waker_.notify();
    }
  }
  copier::copy_long(to + done, payload.data() + done, payload.size() - done, route);
}

// The next record is likely as long as the last. Its lines are still in the receiver's cache, and
// taking them back would be most of its time.
void Sender::prepare_data(std::size_t size) const noexcept {
  const std::uint64_t end =
      std::min(sent_.data + size, acknowledged_.data + geometry_.data_bytes());
  for (std::uint64_t at = sent_.data; at < end; at += sizeof(Cell)) {
    prefetch_for_write(workspace_ + geometry_.data_offset(at));
  }
}

std::byte* Sender::try_reserve(std::size_t size) noexcept {
  const std::optional<Record> record = find_room(size);
  reserved_on_.reset();
  reserved_at_ = record ? workspace_ + payload_offset(*record) : nullptr;
  reservation_ = record.value_or(Record{});
  return reserved_at_;
}

std::optional<std::size_t> Sender::reserved() const noexcept {
  const bool open = reserved_at_ != nullptr && reservation_.sequence == sent_.records;
  return open ? std::optional(reservation_.size) : std::nullopt;
}

void Sender::commit(std::size_t size) noexcept {
  Record record = reservation_;
  record.size = size;
  if (size == 0) {
    record = {.sequence = record.sequence, .form = Form::in_cell};
  }
  if (reserved_on_) {
    std::memcpy(workspace_ + payload_offset(record), reserved_at_, size);
    reserved_on_.reset();
  }
  append(record);
}

void Sender::finish() noexcept {
  finished_ = true;
  append({.sequence = sent_.records, .form = Form::end});
}

void Sender::append(const Record& record) noexcept {
  publish(record);
  advance(record.size, record.form == Form::in_data
                           ? record.position + Geometry::padded(record.size)
                           : sent_.data);
  waker_.notify();
  if (record.form == Form::in_data && record.size <= kMostPrepared && path_->window.coherent()) {
    prepare_data(record.size);
  }
}

void Sender::publish(const Record& record) noexcept {
  const fabric::Window& window = path_->window;
  const Tag tag = Tag::of(record.sequence, record.form, record.size);
  std::byte* const cell = cell_of(record.sequence);
  if (record.form == Form::in_data) {
    fabric::word_at(cell + offsetof(Cell, place.position))
        .store(record.position, std::memory_order_relaxed);
  }
  // pairs with the acquire in Receiver::load_tag
  fabric::word_at(cell).store(tag.bits, std::memory_order_release);
  if (window.coherent()) {
    return;
  }
  const ConstBytes payload(workspace_ + payload_offset(record), record.size);
  std::size_t cell_bytes = sizeof(Cell);
  if (path_->is_lossy()) {
    reinterpret_cast<Cell*>(cell)->checksum =
        checksum(record.sequence, tag, record.position, payload);
  } else {
    cell_bytes = offsetof(Cell, payload) +
                 (record.form == Form::in_data ? sizeof record.position : record.size);
  }
  if (record.form == Form::in_data) {
    window.write(payload_offset(record), payload);
    window
        .store_fence();  // pairs with the acquire in Receiver::load_tag; spares it a vain checksum
  }
  // One burst. Where it lands in any order, the checksum tells when all of it is there.
  window.write(geometry_.cell_offset(record.sequence), {cell, cell_bytes});
}

void Sender::signal() noexcept {
  fence_earlier_stores();  // pairs with the acquire in Receiver::signals_due
  path_->window.store(offsetof(Header, signals), ++signals_);
  waker_.notify();
}

template <class Visit>
void Sender::for_each_kept(Visit visit) const noexcept {
  End start{acknowledged_.bytes, acknowledged_.data};
  for (std::uint64_t sequence = acknowledged_.records; sequence < sent_.records; ++sequence) {
    const End& end = ends_[geometry_.cell_index(sequence)];
    Record record{.sequence = sequence, .form = Form::in_cell, .size = end.bytes - start.bytes};
    if (end.data != start.data) {
      record.form = Form::in_data;
      record.position = end.data - Geometry::padded(record.size);
    } else if (finished_ && sequence + 1 == sent_.records) {
      record.form = Form::end;
    }
    visit(record, start.bytes);
    start = end;
  }
}

void Sender::move_to(std::shared_ptr<Path> path) {
  refresh();
  for_each_kept([&](const Record& record, std::uint64_t /*start*/) {
    const std::size_t offset = payload_offset(record);
    std::memcpy(path->workspace() + offset, workspace_ + offset, record.size);
  });
  if (!reserved()) {
    reserved_on_.reset();
  } else if (!reserved_on_) {
    reserved_on_ = path_;
  }
  path_ = std::move(path);
  bind();
  resend();
}

void Sender::resend() noexcept {
  refresh();
  for_each_kept([&](const Record& record, std::uint64_t /*start*/) { publish(record); });
  path_->window.store(offsetof(Header, signals), signals_);
  // Forgetting the last ticket rings again, in case that ring was lost too.
  waker_.bind(*path_);
  waker_.notify();
}

std::size_t Sender::recall(std::uint64_t offset, Bytes to) const noexcept {
  std::size_t copied = 0;
  for_each_kept([&](const Record& record, std::uint64_t start) {
    const std::uint64_t skip = offset + copied - start;
    if (skip < record.size && copied < to.size()) {
      const std::size_t size = std::min(record.size - skip, to.size() - copied);
      std::memcpy(to.data() + copied, workspace_ + payload_offset(record) + skip, size);
      copied += size;
    }
  });
  return copied;
}

}  // namespace porpoise::ring
