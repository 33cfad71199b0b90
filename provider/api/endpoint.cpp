#include "provider/api/endpoint.hpp"

#include <rdma/fi_cm.h>

#include "provider/api/event_queue.hpp"
#include "provider/api/info.hpp"
#include "provider/api/transfers.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::provider {

Endpoint::Endpoint(Domain& domain, const fi_info& info, std::unique_ptr<Connector> connector,
                   void* context)
    : Object(context),
      domain_(domain),
      capabilities_(granted(info.caps)),
      transmitting_{info.tx_attr != nullptr ? info.tx_attr->op_flags : 0},
      receiving_{info.rx_attr != nullptr ? info.rx_attr->op_flags : 0},
      connector_(std::move(connector)) {
  static constinit fi_ops_ep own = table_of<fi_ops_ep>([](fi_ops_ep& ops) {
    ops.cancel = Thunk<&Endpoint::cancel>::call;
    ops.getopt = [](auto... /*arguments*/) { return -FI_ENOPROTOOPT; };
    ops.setopt = [](auto... /*arguments*/) { return -FI_ENOPROTOOPT; };
    leave_out(ops.tx_ctx, ops.rx_ctx, ops.rx_size_left, ops.tx_size_left);
  });
  static constinit fi_ops_cm naming = table_of<fi_ops_cm>([](fi_ops_cm& ops) {
    ops.getname = Thunk<&Endpoint::get_name>::call;
    leave_out(ops.setname, ops.getpeer, ops.connect, ops.listen, ops.accept, ops.reject,
              ops.shutdown, ops.join);
  });
  ops = &own;
  cm = &naming;
  add_transfer_tables(*this);
}

int Endpoint::open(fid_domain* domain, fi_info* info, fid_ep** endpoint, void* context) noexcept {
  return guarded([&] {
    if (const char* wish = info != nullptr ? unmet_wish(*info) : "a null fi_info") {
      return refuse(FI_EINVAL,
                    fmt::format("an endpoint cannot have what is asked for in {}", wish));
    }
    Domain& home = Domain::from(domain);
    auto connector = Connector::create(home.session(), settings().patience);
    if (!connector) {
      return refuse(connector.error());
    }
    *endpoint = std::make_unique<Endpoint>(home, *info, std::move(*connector), context).release();
    return 0;
  });
}

Endpoint::~Endpoint() {
  if (engine_) {
    const Progress::Lock lock(domain_->progress());
    domain_->progress().remove(*engine_);
    engine_->leave_doorbells();
  }
}

int Endpoint::bind_to(Endpoint& self, struct fid* other, std::uint64_t flags) {
  const Domain* const domain = &*self.domain_;
  if (self.engine_) {
    return refuse(FI_EOPBADSTATE, "an endpoint is bound before fi_enable(), not after");
  }
  if (auto* queue = CompletionQueue::if_ours(other); queue && &queue->domain() == domain) {
    return self.bind_queue(*queue, flags);
  }
  if (auto* counter = Counter::if_ours(other); counter && &counter->domain() == domain) {
    return self.bind_counter(*counter, flags);
  }
  if (auto* vector = AddressVector::if_ours(other);
      vector && &vector->domain() == domain && !self.addresses_) {
    self.addresses_.emplace(*vector);
    return 0;
  }
  if (EventQueue::if_ours(other) != nullptr) {
    return 0;  // The endpoint has no events to put there.
  }
  return refuse(FI_EINVAL,
                "an endpoint takes queues, counters and one address vector, all of its own domain");
}

int Endpoint::bind_queue(CompletionQueue& queue, std::uint64_t flags) {
  const bool transmits = (flags & FI_TRANSMIT) != 0;
  const bool receives = (flags & FI_RECV) != 0;
  if ((flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION)) != 0 ||
      !(transmits || receives)) {
    return refuse(FI_EBADFLAGS, "a completion queue is bound for FI_TRANSMIT, FI_RECV or both");
  }
  if ((transmits && transmitting_.queue) || (receives && receiving_.queue)) {
    return refuse(FI_EINVAL, "that direction has a completion queue already");
  }
  const auto bind = [&](Side& side, Completions*& completions) {
    side.queue.emplace(queue);
    side.forced_flags = (flags & FI_SELECTIVE_COMPLETION) != 0 ? 0 : FI_COMPLETION;
    completions = &queue.completions();
  };
  if (transmits) {
    bind(transmitting_, bindings_.transmit);
  }
  if (receives) {
    bind(receiving_, bindings_.receive);
  }
  return 0;
}

int Endpoint::bind_counter(Counter& counter, std::uint64_t flags) {
  if (flags == 0 || (flags & ~kDirections) != 0) {
    return refuse(FI_EBADFLAGS, "a counter is bound for sends, receives, reads or writes");
  }
  Bindings bound = bindings_;
  for (; flags != 0; flags &= flags - 1) {
    if (std::exchange(bound.tallies[Bindings::slot_of(flags)], &counter.tally()) != nullptr) {
      return refuse(FI_EINVAL, "that kind of operation has a counter already");
    }
  }
  counters_.emplace_back(counter);
  bindings_ = bound;
  return 0;
}

int Endpoint::control_of(Endpoint& self, int command, void* argument) {
  switch (command) {
    case FI_ENABLE:
      return self.engine_ ? 0 : self.enable();
    case FI_GETOPSFLAG:
    case FI_SETOPSFLAG:
      return self.access_flags(command == FI_SETOPSFLAG, *static_cast<std::uint64_t*>(argument));
    default:
      return -FI_ENOSYS;
  }
}

int Endpoint::enable() {
  if (!addresses_) {
    return refuse(FI_ENOAV, "bind an address vector before fi_enable()");
  }
  if (!transmitting_.queue && !receiving_.queue && counters_.empty()) {
    return refuse(FI_ENOCQ, "bind a completion queue or a counter before fi_enable()");
  }
  Progress& progress = domain_->progress();
  const AddressTable& table = (*addresses_)->table();
  bindings_.sources = (capabilities_ & FI_SOURCE) != 0 ? &table : nullptr;
  auto engine = std::make_unique<Engine>(Engine::Parts{*connector_, table, domain_->regions(),
                                                       progress.doorbells(), progress.alarm(),
                                                       bindings_, capabilities_});
  const Progress::Lock lock(progress);
  if (const Result<> joined = engine->join_doorbells(); !joined) {
    return refuse(joined.error());
  }
  engine_ = std::move(engine);
  progress.add(*engine_);
  usable_ = capabilities_;
  return 0;
}

int Endpoint::access_flags(bool sets, std::uint64_t& flags) {
  const std::uint64_t direction = flags & (FI_TRANSMIT | FI_RECV);
  const bool transmits = direction == FI_TRANSMIT;
  if (!transmits && direction != FI_RECV) {
    return refuse(FI_EINVAL, "default flags are for either FI_TRANSMIT or FI_RECV");
  }
  Side& side = transmits ? transmitting_ : receiving_;
  if (!sets) {
    flags = side.default_flags;
  } else if ((flags & ~(direction | (transmits ? kTransmitFlags : kReceiveFlags))) != 0) {
    return refuse(FI_EBADFLAGS, "those cannot all be default flags");
  } else {
    side.default_flags = flags & ~direction;
  }
  return 0;
}

ssize_t Endpoint::cancel(void* context) {
  const Progress::Lock lock(domain_->progress());
  if (engine_) {
    engine_->cancel(context);
  }
  return 0;
}

int Endpoint::get_name(void* address, std::size_t* size) {
  return copy_address(connector_->address(), address, size) ? 0 : -FI_ETOOSMALL;
}

int Endpoint::refuse_call() const {
  return engine_ ? refuse(FI_EOPNOTSUPP, "the endpoint was not opened with the caps for this call")
                 : refuse(FI_EOPBADSTATE, "call fi_enable() before any transfer");
}

}  // namespace porpoise::provider
