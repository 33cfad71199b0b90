#include "sisci/ring/receiver.hpp"

#include "sisci/ring/checksum.hpp"

namespace porpoise::ring {

namespace {

// More lines than these would be taken from the sender while it writes them.
constexpr std::size_t kMostExpected = 512;

}  // namespace

Receiver::Receiver(std::shared_ptr<Path> path, Geometry geometry, bool joined_host_barrier)
    : records_due_(geometry.cells() / 4),
      geometry_(geometry),
      data_due_(geometry.data_bytes() / 4),
      waker_(fabric::Bell::room, joined_host_barrier),
      path_(std::move(path)) {
  bind();
}

void Receiver::bind() noexcept {
  inbox_ = path_->inbox.data();
  cell_ = inbox_ + geometry_.cell_offset(records_);
  quick_ = found_ == Arrival::nothing && path_->window.coherent();
  driven_ = path_->window.ordered() ? path_->connection.get() : nullptr;
  waker_.bind(*path_);
  sleeper_.bind(*path_);
}

Arrival Receiver::poll() noexcept {
  if (found_ == Arrival::nothing) {
    expect_data();
    Tag tag = load_tag(cell_);
    if (!tag.announces(records_) && drive()) {
      tag = load_tag(cell_);
    }
    if (tag.announces(records_)) {
      found_ = examine(tag);
      quick_ = false;
    }
  }
  return found_;
}

std::size_t Receiver::copy_ahead(Bytes buffer, std::size_t copied) const noexcept {
  const auto word = [this](std::size_t offset) {
    // pairs with the release in Sender::fill_in_pieces
    return fabric::word_at(cell_ + offset).load(std::memory_order_acquire);
  };
  const std::uint64_t end = quick_ ? word(offsetof(Cell, filled)) : 0;
  if (end <= data_end_) {
    return copied;
  }
  const std::uint64_t position = word(offsetof(Cell, place.position));
  const std::uint64_t size = word(offsetof(Cell, place.size));
  const std::uint64_t filled = end - position;
  if (filled <= copied || filled > size || size > std::min(buffer.size(), geometry_.max_record()) ||
      !geometry_.is_contiguous(position, size)) {
    return copied;
  }
  copier::copy(buffer.data() + copied, inbox_ + geometry_.data_offset(position) + copied,
               filled - copied, copier::route_for(size));
  return filled;
}

Arrival Receiver::examine(Tag tag) noexcept {
  const bool in_data = tag.form() == Form::in_data;
  const bool checked = path_->is_lossy();
  if (tag.size() > (in_data ? geometry_.max_record() : kInlineBytes)) {
    return Arrival::nonsense;
  }
  std::uint64_t position = 0;
  ConstBytes payload(cell_ + offsetof(Cell, payload), tag.size());
  if (in_data) {
    position =
        fabric::word_at(cell_ + offsetof(Cell, place.position)).load(std::memory_order_relaxed);
    if (!geometry_.is_contiguous(position, tag.size())) {
      // Where stores are posted, the position may just not have landed yet.
      return checked ? Arrival::nothing : Arrival::nonsense;
    }
    payload = {inbox_ + geometry_.data_offset(position), tag.size()};
  }
  if (checked &&
      fabric::word_at(cell_ + offsetof(Cell, checksum)).load(std::memory_order_acquire) !=
          checksum(records_, tag, position, payload)) {
    return Arrival::nothing;
  }
  if (in_data) {
    data_end_ = position + Geometry::padded(tag.size());
  }
  expected_bytes_ = in_data && tag.size() <= kMostExpected ? tag.size() : 0;
  record_ = payload;
  return tag.form() == Form::end ? Arrival::end : Arrival::record;
}

void Receiver::consume(std::size_t size) noexcept {
  received_ += size;
  record_ = record_.subspan(size);
  if (!record_.empty()) {
    return;
  }
  found_ = Arrival::nothing;
  found_on_.reset();
  quick_ = path_->window.coherent();
  if (data_end_ >= data_due_) {
    records_due_ = 0;
    data_due_ = data_end_ + geometry_.data_bytes() / 4;
  }
  next_record();
}

void Receiver::return_credit() noexcept {
  records_due_ = records_ + geometry_.cells() / 4;
  // Our reads must be over before the sender may write there; pairs with Sender::refresh.
  std::atomic_thread_fence(std::memory_order_release);
  path_->window.store(offsetof(Header, consumed), records_);
  waker_.notify();
}

void Receiver::move_to(std::shared_ptr<Path> path) {
  if (holds_record() && !found_on_) {
    found_on_ = path_;
  }
  path_ = std::move(path);
  bind();
  return_credit();
}

void Receiver::resend() noexcept {
  // Forgetting the last ticket rings again, in case that ring was lost too.
  waker_.bind(*path_);
  return_credit();
}

}  // namespace porpoise::ring
