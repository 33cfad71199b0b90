#include "accel/client/couriers.hpp"
#include "accel/client/dispatcher.hpp"
#include "accel/client/inquiry.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/random.hpp"

namespace porpoise::accel {
namespace detail {

class PoolCore {
 public:
  PoolCore(Session session, Catalog catalog, const PoolOptions& options, const cpu_set_t& cpus)
      : caller_(std::make_shared<const Caller>(Caller{std::move(session), Background(cpus)})),
        patience_(options.patience),
        dispatcher_(caller_, std::move(catalog), id_),
        couriers_(cpus, options.backlog) {}
  PoolCore(const PoolCore&) = delete;
  PoolCore& operator=(const PoolCore&) = delete;
  ~PoolCore() { is_closing_ = true; }

  [[nodiscard]] bool is_inherited() const { return ::getpid() != process_; }
  [[nodiscard]] const Session& session() const { return caller_->session; }
  [[nodiscard]] std::uint64_t id() const { return id_; }
  auto survey() { return detail::survey(session(), caller_->background, dispatcher_.plan()); }

  Result<Receipt> run(const Request& request, os::Deadline deadline) {
    const os::NoCancellation whole;
    for (Errand errand(request, deadline, patience_, is_closing_);;) {
      Dispatcher::Seat seat = TRY(dispatcher_.take_seat(errand));
      const Result<std::chrono::nanoseconds> time = attempt(seat, errand);
      const Receipt receipt{seat.device, seat.accelerator.version,
                            time.value_or(std::chrono::nanoseconds()), errand.attempts()};
      if (!time) {
        Lane::abandon(std::move(seat.lane), caller_->background);
      }
      dispatcher_.give_back(std::move(seat), receipt.device_time);
      if (time) {
        return receipt;
      }
      TRY(errand.note_setback(receipt.device, time.error()));
    }
  }

  Result<> submit(Request request, os::Deadline deadline,
                  const std::shared_ptr<std::promise<Result<Receipt>>>& promise) {
    return couriers_.add(
        [this, request = std::move(request), deadline, promise](auto& leave_backlog) {
          Result<Receipt> outcome = run(request, deadline);
          leave_backlog();
          promise->set_value(std::move(outcome));
        });
  }

  Result<> tell_lender(DeviceId device, Message message) {
    if (dispatcher_.plan().lent_by(device.node) == 0) {
      return fail(Errc::not_found, "the pool has no device {}; see `porpoise accel list`",
                  name_of(device));
    }
    TRY(ask_worker<Done>(session(), device.node, std::move(message)));
    return {};
  }

 private:
  Result<std::chrono::nanoseconds> attempt(Dispatcher::Seat& seat, Errand& errand) {
    if (!seat.lane || !seat.lane->claim(seat.binding)) {
      Lane::abandon(std::move(seat.lane), caller_->background);
      seat.lane = TRY(Lane::open(caller_, seat.device, seat.binding, errand));
    }
    const auto elsewhere = static_cast<std::uint64_t>(seat.served_elsewhere.count());
    return seat.lane->carry(seat.binding,
                            {seat.accelerator.probe, seat.binding.operands, elsewhere}, errand);
  }

  const pid_t process_ = ::getpid();
  const std::uint64_t id_ = os::random_number() | 1;
  const std::shared_ptr<const Caller> caller_;
  const std::chrono::nanoseconds patience_;
  std::atomic<bool> is_closing_ = false;
  Dispatcher dispatcher_;
  Couriers couriers_;  // Last, since they use the rest.
};

}  // namespace detail
namespace {

Result<detail::PoolCore*> usable(const std::shared_ptr<detail::PoolCore>& core) {
  if (!core || core->is_inherited()) {
    return fail(Errc::invalid_state,
                "this Pool has been moved from, or is a parent process's; open a new one");
  }
  return core.get();
}

}  // namespace

Result<Pool> Pool::open(const PoolOptions& options) {
  SessionOptions where = options.session;
  Session session = TRY(Session::open(where));
  where.node = session.node();
  detail::Catalog catalog = TRY(detail::Catalog::open(where));
  const cpu_set_t cpus = TRY(os::cpu_set_of(where.library_cpus));
  auto core =
      std::make_unique<detail::PoolCore>(std::move(session), std::move(catalog), options, cpus);
  // A forked child has none of its threads to wait for.
  return Pool({core.release(), [](detail::PoolCore* own) {
                 if (!own->is_inherited()) {
                   std::default_delete<detail::PoolCore>()(own);
                 }
               }});
}

Result<Pool::Allocation> Pool::allocate(std::size_t count, std::size_t element_size) const {
  const detail::PoolCore& core = *TRY(usable(core_));
  if (count > SIZE_MAX / element_size) {
    return fail(Errc::out_of_memory, "no host has room for {} elements of {} bytes", count,
                element_size);
  }
  const auto memory = TRY(detail::Memory::create(core.session(), count * element_size, core.id()));
  return Allocation{memory, memory->bytes().data()};
}

Result<Receipt> Pool::run(const Request& request, Timeout timeout) const {
  return TRY(usable(core_))->run(request, timeout.deadline());
}

std::future<Result<Receipt>> Pool::submit(Request request, Timeout timeout) const {
  const auto promise = std::make_shared<std::promise<Result<Receipt>>>();
  std::future<Result<Receipt>> future = promise->get_future();
  const Result<> taken = usable(core_).and_then([&](detail::PoolCore* core) {
    return core->submit(std::move(request), timeout.deadline(), promise);
  });
  if (!taken) {
    promise->set_value(Failure(taken.error()));
  }
  return future;
}

Result<std::vector<DeviceInfo>> Pool::devices() const {
  detail::PoolCore& core = *TRY(usable(core_));
  std::vector<DeviceInfo> all;
  for (const auto& [node, inventory] : core.survey()) {
    if (!inventory) {
      continue;
    }
    for (const local::DeviceStatus& each : inventory->status.devices) {
      all.push_back({{node, each.index},
                     each.name,
                     each.vendor,
                     each.type,
                     each.memory,
                     each.borrower,
                     each.waiting + (each.is_busy ? 1U : 0U)});
    }
  }
  return all;
}

Result<> Pool::borrow(DeviceId device) const {
  return TRY(usable(core_))->tell_lender(device, Borrow{device.index});
}

Result<> Pool::give_back(DeviceId device) const {
  return TRY(usable(core_))->tell_lender(device, GiveBack{device.index});
}

}  // namespace porpoise::accel
