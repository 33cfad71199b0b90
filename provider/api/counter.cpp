#include "provider/api/counter.hpp"

namespace porpoise::provider {

template <Counter::Field kField>
std::uint64_t Counter::read(fid_cntr* counter) noexcept {
  Counter& self = from(counter);
  Progress::Lock lock(self.domain_->progress());
  guarded([&] {
    self.domain_->progress().poll(lock);
    return 0;
  });
  return self.seen_.*kField = self.tally_.*kField;
}

template <Counter::Field kField, bool kAdds>
int Counter::change(std::uint64_t value) {
  const Progress::Lock lock(domain_->progress());
  tally_.*kField = (kAdds ? tally_.*kField : 0) + value;
  if (!kAdds) {
    seen_.*kField = value;
  }
  domain_->progress().alarm().raise();
  return 0;
}

Counter::Counter(Domain& domain, void* context)
    : Object(context), domain_(domain), wait_object_(domain.progress()) {
  static constinit fi_ops_cntr table = table_of<fi_ops_cntr>([](fi_ops_cntr& ops) {
    ops.read = read<&Tally::done>;
    ops.readerr = read<&Tally::failed>;
    ops.add = Thunk<&Counter::change<&Tally::done, true>>::call;
    ops.set = Thunk<&Counter::change<&Tally::done, false>>::call;
    ops.adderr = Thunk<&Counter::change<&Tally::failed, true>>::call;
    ops.seterr = Thunk<&Counter::change<&Tally::failed, false>>::call;
    ops.wait = Thunk<&Counter::wait>::call;
  });
  ops = &table;
}

int Counter::open(fid_domain* domain, fi_cntr_attr* attributes, fid_cntr** counter,
                  void* context) noexcept {
  return guarded([&] {
    if (attributes == nullptr || attributes->events != FI_CNTR_EVENTS_COMP ||
        attributes->flags != 0) {
      return refuse(FI_EINVAL, "a counter counts FI_CNTR_EVENTS_COMP, and takes no flags");
    }
    auto opened = std::make_unique<Counter>(Domain::from(domain), context);
    const int outcome = opened->wait_object_.set_up(attributes->wait_obj);
    if (outcome == 0) {
      *counter = opened.release();
    }
    return outcome;
  });
}

// It also ends for a failure from before the call that the program has not yet been told of, since
// it would otherwise wait for an operation that is over.
int Counter::wait(std::uint64_t threshold, int timeout) {
  Progress::Lock lock(domain_->progress());
  const int outcome = wait_object_.wait(
      lock,
      [&, known = seen_.failed] { return tally_.done >= threshold || tally_.failed != known; },
      timeout, -FI_ETIMEDOUT);
  if (outcome != 0 || tally_.done >= threshold) {
    return outcome;
  }
  seen_.failed = tally_.failed;
  return -FI_EAVAIL;
}

int Counter::try_wait() {
  const Progress::Lock lock(domain_->progress());
  const int outcome = wait_object_.try_wait(
      [this] { return tally_.done != seen_.done || tally_.failed != seen_.failed; });
  seen_ = tally_;
  return outcome;
}

}  // namespace porpoise::provider
