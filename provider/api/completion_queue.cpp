#include "provider/api/completion_queue.hpp"

namespace porpoise::provider {
namespace {

const char* explain_completion(fid_cq* /*queue*/, int number, const void* reason, char* buffer,
                               std::size_t size) noexcept {
  const char* const text =
      reason != nullptr ? static_cast<const char*>(reason) : fi_strerror(number);
  return buffer != nullptr && size != 0 ? copy_text(text, buffer, size) : text;
}

}  // namespace

CompletionQueue::CompletionQueue(Domain& domain, fi_cq_format format, void* context)
    : Object(context), domain_(domain), format_(format), wait_object_(domain.progress()) {
  static constinit fi_ops_cq table = table_of<fi_ops_cq>([](fi_ops_cq& ops) {
    ops.read = Thunk<&CompletionQueue::read>::call;
    ops.readfrom = Thunk<&CompletionQueue::read_from>::call;
    ops.readerr = Thunk<&CompletionQueue::read_error>::call;
    ops.sread = Thunk<&CompletionQueue::wait_and_read>::call;
    ops.sreadfrom = Thunk<&CompletionQueue::wait_and_read_from>::call;
    ops.signal = Thunk<&CompletionQueue::signal>::call;
    ops.strerror = explain_completion;
  });
  ops = &table;
}

int CompletionQueue::open(fid_domain* domain, fi_cq_attr* attributes, fid_cq** queue,
                          void* context) noexcept {
  return guarded([&] {
    if (attributes == nullptr || attributes->format > FI_CQ_FORMAT_TAGGED) {
      return refuse(FI_EINVAL, "fi_cq_open() needs attributes with a known format");
    }
    if ((attributes->flags & ~FI_AFFINITY) != 0) {
      return refuse(FI_EBADFLAGS, "a completion queue takes no flag but FI_AFFINITY");
    }
    if (attributes->format == FI_CQ_FORMAT_UNSPEC) {
      attributes->format = FI_CQ_FORMAT_CONTEXT;
    }
    auto opened =
        std::make_unique<CompletionQueue>(Domain::from(domain), attributes->format, context);
    const int outcome = opened->wait_object_.set_up(attributes->wait_obj);
    if (outcome == 0) {
      *queue = opened.release();
    }
    return outcome;
  });
}

template <class Format>
std::size_t CompletionQueue::take_as(void* buffer, std::size_t count, fi_addr_t* sources) noexcept {
  std::size_t taken = 0;
  for (; taken < count && !completions_.empty() && !completions_.front().failed; ++taken) {
    std::memcpy(static_cast<Format*>(buffer) + taken, &completions_.front().fields, sizeof(Format));
    if (sources != nullptr) {
      sources[taken] = completions_.front().source;
    }
    completions_.pop();
  }
  return taken;
}

ssize_t CompletionQueue::take(void* buffer, std::size_t count, fi_addr_t* sources) noexcept {
  if (completions_.empty()) {
    return -FI_EAGAIN;
  }
  if (completions_.front().failed) [[unlikely]] {
    return -FI_EAVAIL;
  }
  domain_->progress().note_success();
  switch (format_) {
    case FI_CQ_FORMAT_TAGGED:
      return static_cast<ssize_t>(take_as<fi_cq_tagged_entry>(buffer, count, sources));
    case FI_CQ_FORMAT_DATA:
      return static_cast<ssize_t>(take_as<fi_cq_data_entry>(buffer, count, sources));
    case FI_CQ_FORMAT_MSG:
      return static_cast<ssize_t>(take_as<fi_cq_msg_entry>(buffer, count, sources));
    default:
      return static_cast<ssize_t>(take_as<fi_cq_entry>(buffer, count, sources));
  }
}

ssize_t CompletionQueue::read(void* buffer, std::size_t count) {
  return read_from(buffer, count, nullptr);
}

ssize_t CompletionQueue::read_from(void* buffer, std::size_t count, fi_addr_t* sources) {
  Progress::Lock lock(domain_->progress());
  // Asking for no entry is how programs ask for progress alone.
  const bool polls = count == 0 || (completions_.empty() && !is_fresh_);
  if (polls) {
    domain_->progress().poll(lock);
  }
  const ssize_t taken = take(buffer, count, sources);
  is_fresh_ = polls && taken > 0 && static_cast<std::size_t>(taken) < count;
  return taken;
}

ssize_t CompletionQueue::wait_and_read(void* buffer, std::size_t count, const void* condition,
                                       int timeout) {
  return wait_and_read_from(buffer, count, nullptr, condition, timeout);
}

// A threshold in `condition` is only advice, which libfabric allows us to pass over.
ssize_t CompletionQueue::wait_and_read_from(void* buffer, std::size_t count, fi_addr_t* sources,
                                            const void* /*condition*/, int timeout) {
  Progress::Lock lock(domain_->progress());
  // A signal ends every wait that is under way, or else the next one.
  const int outcome = wait_object_.wait(
      lock, [this, before = signals_] { return has_news() || signals_ != before; }, timeout,
      -FI_EAGAIN);
  if (completions_.empty()) {
    is_signalled_ = false;
  }
  return outcome != 0 ? outcome : take(buffer, count, sources);
}

ssize_t CompletionQueue::read_error(fi_cq_err_entry* entry, std::uint64_t /*flags*/) {
  const Progress::Lock lock(domain_->progress());
  if (completions_.empty() || !completions_.front().failed) {
    return -FI_EAGAIN;
  }
  std::memcpy(entry, &completions_.front().fields, sizeof(fi_cq_tagged_entry));
  Completions::Mishap mishap = completions_.pop_mishap();
  entry->olen = mishap.overflow;
  entry->err = entry->prov_errno = mishap.fault.number;
  last_reason_ = std::move(mishap.fault.reason);
  if (last_reason_.empty()) {
    last_reason_ = fi_strerror(entry->err);
  }
  // A size of zero asks for our own buffer. It stays zero, for programs that reuse the entry.
  if (entry->err_data_size == 0 || entry->err_data == nullptr) {
    entry->err_data = last_reason_.data();
    entry->err_data_size = 0;
  } else {
    copy_text(last_reason_, static_cast<char*>(entry->err_data), entry->err_data_size);
    entry->err_data_size = std::min(entry->err_data_size, last_reason_.size() + 1);
  }
  return 1;
}

int CompletionQueue::signal() {
  const Progress::Lock lock(domain_->progress());
  is_signalled_ = true;
  ++signals_;
  domain_->progress().alarm().raise();
  return 0;
}

int CompletionQueue::try_wait() {
  const Progress::Lock lock(domain_->progress());
  const int outcome = wait_object_.try_wait([this] { return has_news(); });
  is_signalled_ = false;
  return outcome;
}

}  // namespace porpoise::provider
