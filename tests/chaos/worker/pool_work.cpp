// Requests to the accelerator pool. One that succeeds has run once on its inputs, and one that
// fails has changed no vector.
#include <fmt/core.h>

#include <porpoise/accel.hpp>

#include "tests/chaos/worker/exchange.hpp"
#include "tests/chaos/worker/work.hpp"
#include "tests/rig/pattern.hpp"

namespace porpoise::chaos {
namespace {

using Array = accel::Vector<std::byte>;

constexpr std::size_t kMostVolleysOfJobs = 8;
constexpr std::size_t kMostJobsAtOnce = 6;

[[noreturn]] void abandon_for(const Error& error) {
  if (error.code() == Errc::kernel_failed) {
    say(fmt::format("crashed runner {}", error.message()));
  } else if (error.code() != Errc::no_device) {
    insist_on_excuse(error);
  }
  throw Abandoned();
}

template <class T>
T unless_faulty(Result<T> result) {
  if (!result) {
    abandon_for(result.error());
  }
  return std::move(*result);
}

/// The kernel gives `before` what `kept` has, and adds `added` to that.
class Job {
 public:
  Job(const accel::Pool& pool, Dice& dice, std::optional<accel::DeviceId> device)
      : size_(dice.size(test::kMiB)),
        seed_(dice.word()),
        added_(array(pool, seed_)),
        kept_(array(pool, seed_ + 1)),
        before_(array(pool, seed_ + 2)),
        is_hasty_(!device && dice.one_in(8)) {
    accel::Request request("test.chaos.add");
    request.arg(std::as_const(added_)).arg(kept_).arg(before_).arg(size_);
    outcome_ = pool.submit(device ? request.on(*device) : request,
                           is_hasty_ ? std::chrono::microseconds(dice.size(20'000)) : kForever);
  }

  Result<> check() {
    const Result<accel::Receipt> receipt = outcome_.get();
    insist_on_pattern(added_, seed_, 0, "a request's input");
    insist_on_pattern(before_, seed_ + (receipt ? 1 : 2), 0, "a request's output");
    for (std::size_t index = 0; receipt && index < size_; ++index) {
      kept_[index] =
          static_cast<std::byte>(static_cast<int>(kept_[index]) - static_cast<int>(added_[index]));
    }
    insist_on_pattern(kept_, seed_ + 1, 0, "a request's sums");
    const bool is_as_planned = receipt || (is_hasty_ && receipt.error().code() == Errc::timed_out);
    return is_as_planned ? Result<>() : tl::unexpected(receipt.error());
  }

 private:
  [[nodiscard]] Array array(const accel::Pool& pool, std::uint64_t seed) const {
    return unless_faulty(Array::copy_of(pool, test::pattern(size_, seed)));
  }

  std::size_t size_;
  std::uint64_t seed_;
  Array added_;
  Array kept_;
  Array before_;
  bool is_hasty_;
  std::future<Result<accel::Receipt>> outcome_;
};

void check_all(std::list<Job>& jobs) {
  Result<> outcome;
  for (Job& job : std::exchange(jobs, {})) {
    const Result<> own = job.check();
    outcome = outcome ? own : outcome;
  }
  if (!outcome) {
    abandon_for(outcome.error());
  }
}

void use_pool(std::size_t device_count, Dice dice) {
  const accel::Pool pool = unless_faulty(accel::Pool::open());
  std::list<Job> jobs;
  for (std::size_t volleys = dice.size(kMostVolleysOfJobs); volleys > 0; --volleys) {
    for (std::size_t left = dice.size(kMostJobsAtOnce); left > 0; --left) {
      jobs.emplace_back(pool, dice, std::nullopt);
    }
    check_all(jobs);
  }
  // So that every calm finds all devices working, and their runners there.
  const std::vector<accel::DeviceInfo> devices = unless_faulty(pool.devices());
  for (const accel::DeviceInfo& device : devices) {
    jobs.emplace_back(pool, dice, device.id);
  }
  check_all(jobs);
  if (devices.size() != device_count) {
    throw Abandoned();
  }
}

}  // namespace

void start_pool_work(Crew& crew, std::size_t devices) {
  crew.add_lane("pools", [devices](std::uint64_t seed) { use_pool(devices, Dice(seed)); });
}

}  // namespace porpoise::chaos
