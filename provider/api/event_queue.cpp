#include "provider/api/event_queue.hpp"

#include "provider/api/wait_object.hpp"

namespace porpoise::provider {

EventQueue::EventQueue(Fabric& fabric, void* context) : Object(context), fabric_(fabric) {
  static constinit fi_ops_eq table = table_of<fi_ops_eq>([](fi_ops_eq& ops) {
    ops.read = Thunk<&EventQueue::read>::call;
    ops.sread = Thunk<&EventQueue::wait_and_read>::call;
    ops.write = Thunk<&EventQueue::write>::call;
    ops.readerr = [](fid_eq*, fi_eq_err_entry*, std::uint64_t) -> ssize_t { return -FI_EAGAIN; };
    ops.strerror = [](fid_eq*, int number, const void*, char* buffer, std::size_t size) {
      copy_text(fi_strerror(number), buffer, size);
      return fi_strerror(number);
    };
  });
  ops = &table;
}

int EventQueue::open(fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** queue,
                     void* context) noexcept {
  return guarded([&] {
    if (attributes == nullptr ||
        (attributes->wait_obj != FI_WAIT_NONE && attributes->wait_obj != FI_WAIT_UNSPEC)) {
      return refuse(FI_ENOSYS, "an event queue's wait object must be FI_WAIT_NONE or _UNSPEC");
    }
    *queue = std::make_unique<EventQueue>(Fabric::from(fabric), context).release();
    return 0;
  });
}

ssize_t EventQueue::read(std::uint32_t* kind, void* buffer, std::size_t size, std::uint64_t flags) {
  return wait_and_read(kind, buffer, size, 0, flags);
}

ssize_t EventQueue::wait_and_read(std::uint32_t* kind, void* buffer, std::size_t size, int timeout,
                                  std::uint64_t flags) {
  std::unique_lock lock(mutex_);
  if (!written_.wait_until(lock, deadline_after(timeout), [this] { return !events_.empty(); })) {
    return -FI_EAGAIN;
  }
  const Event& event = events_.front();
  if (event.bytes.size() > size) {
    return -FI_ETOOSMALL;
  }
  *kind = event.kind;
  const auto copied = static_cast<ssize_t>(event.bytes.copy(static_cast<char*>(buffer), size));
  if ((flags & FI_PEEK) == 0) {
    events_.pop_front();
  }
  return copied;
}

ssize_t EventQueue::write(std::uint32_t kind, const void* buffer, std::size_t size,
                          std::uint64_t /*flags*/) {
  const std::lock_guard lock(mutex_);
  events_.push_back({kind, std::string(static_cast<const char*>(buffer), size)});
  written_.notify_all();
  return static_cast<ssize_t>(size);
}

}  // namespace porpoise::provider
