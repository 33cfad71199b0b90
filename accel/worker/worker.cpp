#include "accel/worker/worker.hpp"

#include "accel/worker/borrowers.hpp"
#include "control/log.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"
#include "sisci/os/unix_socket.hpp"

namespace porpoise::accel {
namespace {

constexpr std::size_t kMostCallersOfAUser = 4096;
constexpr std::size_t kMostJobsListed = 500;
constexpr std::chrono::milliseconds kReportPause{50};

}  // namespace

Worker::Worker(os::EventLoop& loop, Site site, Result<std::vector<local::DeviceStatus>> devices,
               Listener listener)
    : loop_(loop),
      site_(std::move(site)),
      listener_(std::move(listener)),
      manager_(loop, site_.runtime_dir, site_.node,
               {.on_plan = [this](const local::PoolPlan& plan) { follow(plan); },
                .on_stop = [this] { loop_.stop(); },
                .on_absent =
                    [this](bool is_for_good) {
                      if (is_for_good && !is_in_use()) {
                        loop_.stop();
                      }
                    }}),
      stock_(loop, manager_, [this] {
        for (Device& device : devices_) {
          device.review_soon();
        }
      }) {
  if (!devices) {
    problem_ = devices.error().message();
    log_warning(problem_);
    return;
  }
  const Borrowers borrowers = load_borrowers(borrowers_file());
  for (local::DeviceStatus& description : *devices) {
    log_info(fmt::format("device {}: {}", description.index, description.name));
    const auto borrower = borrowers.find(description.index);
    devices_
        .emplace_back(Commons{loop_, site_, stock_, log_}, std::move(description),
                      [this] { on_change(); })
        .set_borrower(borrower != borrowers.end() ? std::optional(borrower->second) : std::nullopt);
  }
}

void Worker::follow(const local::PoolPlan& plan) {
  // Only now, or the first callers would hear that nothing is lent.
  if (!accept_watch_) {
    auto watch = listener_.descriptor().and_then(
        [this](int descriptor) { return loop_.watch(descriptor, [this] { accept(); }); });
    if (!watch) {
      log_warning(watch.error().message());
      return loop_.stop();
    }
    accept_watch_ = std::move(*watch);
  }
  lent_ = plan.lent_by(site_.node);
  for (Device& device : devices_) {
    device.set_lent((*lent_ >> device.description().index & 1) != 0);
    if (!device.is_lent() && device.borrower()) {
      std::ignore = set_borrower(device, std::nullopt);
    }
  }
  stock_.follow(plan.packages);
  manager_.report(status());
  on_change();
}

// ---- Callers.

void Worker::accept() {
  Result<Channel> channel = listener_.accept(kNoWait);
  if (!channel) {
    if (channel.error().code() != Errc::timed_out) {
      log_warning(channel.error().message());
      loop_.stop();  // The node manager starts another.
    }
    return;
  }
  const User user = channel->caller().value();
  const auto caller = callers_.insert(
      callers_.end(),
      {user.uid, std::make_unique<Line>(loop_, closer_, std::move(*channel), user)});
  const Result<> started =
      ++callers_of_[user.uid] > kMostCallersOfAUser
          ? fail(Errc::limit_reached, "user {} has {} programs calling node {}, which is the most",
                 user.uid, kMostCallersOfAUser, number(site_.node))
          : caller->line->start(
                {.on_message = [this,
                                caller](Message message) { serve(caller, std::move(message)); },
                 .on_gone = [this, caller] { forget(caller); }});
  if (!started) {
    caller->line->send(refusal_of(started.error()));
    caller->line->close();
    forget(caller);
  }
}

void Worker::forget(Callers::iterator caller) {
  loop_.post([this, caller] {
    if (--callers_of_[caller->user] == 0) {
      callers_of_.erase(caller->user);
    }
    callers_.erase(caller);
  });
}

void Worker::serve(Callers::iterator caller, Message message) {
  const uid_t user = caller->user;
  if (const OpenLane* const request = std::get_if<OpenLane>(&message)) {
    const Result<> opened = [&]() -> Result<> {
      TRY(check_may_serve(user));
      return TRY(lent_device(request->device))->open_lane(caller->line, *request);
    }();
    return opened ? forget(caller) : caller->line->send(refusal_of(opened.error()));
  }
  Result<Message> reply = std::visit(
      [&](const auto& request) -> Result<Message> {
        if constexpr (requires { this->answer(user, request); }) {
          return answer(user, request);
        } else {
          return fail(Errc::protocol_error, "that is no request; use libporpoise_accel");
        }
      },
      message);
  caller->line->send(reply ? std::move(*reply) : refusal_of(reply.error()));
}

Result<> Worker::check_may_serve(uid_t user) const {
  if (!problem_.empty()) {
    return fail(Errc::no_device, "node {} cannot lend devices: {}", number(site_.node), problem_);
  }
  if (::geteuid() != 0 && user != ::geteuid()) {
    return fail(Errc::permission_denied,
                "node {} runs as user {}, so it cannot run kernels as user {}; only a node manager "
                "that is root serves everybody",
                number(site_.node), ::geteuid(), user);
  }
  return {};
}

Result<Device*> Worker::lent_device(std::uint8_t index) {
  const auto found = std::ranges::find_if(devices_, [index](const Device& each) {
    return each.is_lent() && each.description().index == index;
  });
  if (found == devices_.end()) {
    return fail(Errc::not_found, "the pool has no device {}; see `porpoise accel list`",
                name_of(DeviceId{site_.node, index}));
  }
  return &*found;
}

Result<Message> Worker::answer(uid_t user, const Probe& probe) const {
  TRY(probe.kernel.empty() ? Result<>() : check_may_serve(user));
  const std::shared_ptr<const Manifest> manifest = TRY(stock_.manifest(probe.checksum));
  Offer offer;
  const Kernel* const kernel = manifest->find(probe.kernel);
  if (kernel == nullptr) {
    for (const Kernel& each : manifest->kernels) {
      offer.signatures.push_back(printable(signature_of(each), kLongestSignature));
    }
    return offer;
  }
  offer.kernel = *kernel;
  for (const Device& device : devices_) {
    if (device.is_lent() && manifest->suits(device.description())) {
      offer.bids.push_back(device.bid(user, probe.checksum));
    }
  }
  return offer;
}

Result<Message> Worker::answer(uid_t /*user*/, const Survey& /*survey*/) const {
  Inventory inventory{.status = status(), .ended_jobs = log_.ended()};
  for (const Device& device : devices_) {
    device.list_jobs(inventory.jobs);
  }
  std::ranges::sort(inventory.jobs, {}, &Job::number);
  inventory.jobs.resize(std::min(inventory.jobs.size(), kMostJobsListed));
  return inventory;
}

Result<Message> Worker::answer(uid_t user, const Borrow& request) {
  TRY(check_may_serve(user));
  Device& device = *TRY(lent_device(request.device));
  if (device.borrower().value_or(user) != user) {
    return fail(Errc::refused, "user {} has borrowed device {} already", *device.borrower(),
                name_of(DeviceId{site_.node, request.device}));
  }
  TRY(set_borrower(device, user));
  return Done{};
}

Result<Message> Worker::answer(uid_t user, const GiveBack& request) {
  Device& device = *TRY(lent_device(request.device));
  const std::string id = name_of(DeviceId{site_.node, request.device});
  if (!device.borrower()) {
    return fail(Errc::invalid_state, "nobody has borrowed device {}", id);
  }
  if (device.borrower() != user && !os::is_admin(user)) {
    return fail(Errc::permission_denied,
                "user {} has borrowed device {}; only that user or an admin has permission to "
                "return it",
                *device.borrower(), id);
  }
  TRY(set_borrower(device, std::nullopt));
  return Done{};
}

std::filesystem::path Worker::borrowers_file() const {
  return site_.runtime_dir / local::node_file(site_.node, "accel-borrowers");
}

Result<> Worker::set_borrower(Device& device, std::optional<uid_t> borrower) {
  Borrowers all;
  for (const Device& each : devices_) {
    if (const std::optional<uid_t> user = &each == &device ? borrower : each.borrower()) {
      all[each.description().index] = *user;
    }
  }
  TRY(save_borrowers(borrowers_file(), all));
  device.set_borrower(borrower);
  manager_.report(status());
  return {};
}

// ---- The whole.

local::PoolStatus Worker::status() const {
  local::PoolStatus status{.pid = ::getpid(), .problem = problem_, .users = log_.heaviest_users()};
  for (const Device& device : devices_) {
    if (device.is_lent()) {
      status.devices.push_back(device.status());
    }
  }
  return status;
}

bool Worker::is_in_use() const { return std::ranges::any_of(devices_, &Device::has_lanes); }

void Worker::on_change() {
  if (lent_ == 0 && !is_in_use()) {
    return loop_.stop();
  }
  if (lent_ && !report_timer_) {
    report_timer_ = loop_.after(kReportPause, [this] {
      report_timer_.reset();
      manager_.report(status());
    });
  }
  if (!tick_timer_ && std::ranges::any_of(devices_, &Device::has_runners)) {
    tick_timer_ = loop_.after(kPulsePeriod, [this] { tick(); });
  }
}

// No lane can be opened while the node manager is away, so then none is closed.
void Worker::tick() {
  tick_timer_.reset();
  for (Device& device : devices_) {
    device.tick(manager_.is_connected());
  }
}

}  // namespace porpoise::accel
