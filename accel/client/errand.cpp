#include "accel/client/errand.hpp"

#include "accel/client/insider.hpp"
#include "accel/format/messages.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::accel::detail {
namespace {

constexpr std::chrono::milliseconds kCheckPeriod{100};
constexpr std::chrono::milliseconds kPauseStep{25};
constexpr unsigned kMostPauseSteps = 20;
// So that a request which brings nodes down does not go on for ever.
constexpr unsigned kMostAttempts = 16;
constexpr unsigned kMostSetbacks = 256;

}  // namespace

Setback setback_of(const Error& error) {
  switch (error.code()) {
    case Errc::invalid_argument:
    case Errc::cancelled:
    case Errc::build_failed:
    case Errc::kernel_failed:
    case Errc::time_limit:
      return Setback::final;
    case Errc::not_found:
    case Errc::timed_out:
    case Errc::closed:
    case Errc::peer_lost:
    case Errc::link_down:
    case Errc::refused:
    case Errc::no_node_manager:
    case Errc::node_unreachable:
      return Setback::passing;
    default:
      return Setback::lasting;
  }
}

Result<> Errand::check() const {
  if (is_cancelled_) {
    return fail(Errc::cancelled, "the pool was closed before {} had finished",
                Insider::accelerator(request_));
  }
  if (os::Clock::now() >= deadline_) {
    return fail(Errc::timed_out, "timed out waiting for {}", Insider::accelerator(request_));
  }
  return {};
}

os::Deadline Errand::next_check() const {
  return std::min(deadline_, os::Clock::now() + kCheckPeriod);
}

void Errand::note_attempt() {
  ++attempts_;
  troubled_since_.reset();
}

Result<> Errand::note_setback(DeviceId device, const Error& error) {
  TRY(check());
  const Setback setback = setback_of(error);
  troubled_since_ = troubled_since_.value_or(os::Clock::now());
  const Error placed(error.code(),
                     fmt::format("{} on device {}: {}", Insider::accelerator(request_),
                                 name_of(device), error.message()));
  if (attempts_ >= kMostAttempts && setback != Setback::final) {
    return fail(error.code(), "gave up after {} attempts at {}", attempts_, placed.message());
  }
  if (setback == Setback::final || setbacks_ >= kMostSetbacks) {
    return Failure(placed);
  }
  const os::Deadline until = os::Clock::now() + kPauseStep * std::min(setbacks_++, kMostPauseSteps);
  bars_.insert_or_assign(device,
                         Bar{placed, setback == Setback::lasting ? os::Deadline::max() : until});
  return {};
}

const Error* Errand::bar_to(DeviceId device) const {
  const auto bar = bars_.find(device);
  return bar != bars_.end() && os::Clock::now() < bar->second.until ? &bar->second.error : nullptr;
}

bool Errand::bears_with() {
  const os::Deadline now = os::Clock::now();
  troubled_since_ = troubled_since_.value_or(now);
  return now - *troubled_since_ < patience_;
}

}  // namespace porpoise::accel::detail
