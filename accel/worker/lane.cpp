#include "accel/worker/lane.hpp"

#include <csignal>

#include "sisci/os/failure.hpp"

namespace porpoise::accel {
namespace {

using namespace std::chrono_literals;
using Stage = Lane::Stage;

constexpr auto kLongestLoading = 10min;
constexpr auto kLongestIdleness = 10s;
constexpr auto kLongestOpening = 1min;
constexpr auto kLongestTransfer = 1h;
constexpr std::array<std::string_view, 9> kStageNames{"idle",     "opening",    "claimed",
                                                      "fetching", "waiting",    "loading",
                                                      "running",  "delivering", "ended"};

std::uint64_t nanoseconds_since(os::Deadline start) {
  return static_cast<std::uint64_t>(std::chrono::nanoseconds(os::Clock::now() - start).count());
}

Error out_of_turn() { return Error::fixed(Errc::protocol_error, "a message came out of turn"); }

/// For the counts. A request that has moved is tried again by its program.
std::string outcome_of(const Error& error) {
  switch (error.code()) {
    case Errc::cancelled:
    case Errc::build_failed:
    case Errc::kernel_failed:
    case Errc::time_limit:
      return std::string(name(error.code()));
    default:
      return "moved";
  }
}

}  // namespace

Lane::Lane(const Commons& commons, Owner& device, Runner& runner, std::unique_ptr<Line> line,
           FairQueue::Ticket ticket)
    : commons_(commons), device_(device), runner_(runner), line_(std::move(line)), ticket_(ticket) {
  line_->redirect({.on_message = [this](Message message) { hear_program(std::move(message)); },
                   .on_gone = [this] { on_program_gone(); }});
}

void Lane::open(const OpenLane& request) {
  const Result<> opened = [&]() -> Result<> {
    socket_ = TRY(runner_.add_lane(request, line_->node()));
    watch_ = TRY(commons_.loop.watch(socket_.get(), [this] { hear_runner(); }));
    return {};
  }();
  if (!opened) {
    end(opened.error());
  }
}

// ---- The program's side.

void Lane::hear_program(Message message) {
  Run* const run = std::get_if<Run>(&message);
  if (stage_ == Stage::idle && std::holds_alternative<Claim>(message)) {
    enter(Stage::claimed);
  } else if (stage_ != Stage::claimed || run == nullptr) {
    line_->send(refusal_of(out_of_turn()));
    line_->close();
    on_program_gone();
  } else if (const Result<> taken = take_request(std::move(*run)); !taken) {
    end(taken.error());
  }
}

Result<> Lane::take_request(Run run) {
  const std::shared_ptr<const Manifest> manifest =
      TRY(commons_.stock.manifest(run.accelerator.checksum));
  const Kernel* const kernel = manifest->find(run.accelerator.kernel);
  if (kernel == nullptr || !manifest->suits(device_.description())) {
    return fail(Errc::no_device, "the package has no such kernel for this device");
  }
  TRY(lay_out(*kernel, run.operands));
  task_ = Task{std::move(run), manifest, kernel};
  task_->job = {.number = commons_.log.next_number(),
                .user = user(),
                .from = line_->node(),
                .device = device_.description().index,
                .accelerator = manifest->name + "." + kernel->name,
                .version = manifest->version};
  enter(Stage::fetching);
  return {};
}

// A kernel cannot be stopped but by killing its runner, which the user's other requests need.
void Lane::on_program_gone() {
  if (!has_device()) {
    end(Error::fixed(Errc::cancelled, "the program has gone"));
  }
}

void Lane::review() {
  if (const std::optional<int> status = runner_.status(); status && stage_ != Stage::ended) {
    hear_runner();
    return end(verdict_.value_or(verdict_on_runner(*status)));
  }
  if (runner_.is_ending()) {
    turn_away(Error::fixed(Errc::peer_lost, "the user's process on that node was stopped"));
  }
  if (stage_ != Stage::fetching) {
    return;
  }
  if (const Result<os::Memory> code = commons_.stock.code(task_->run.accelerator.checksum); !code) {
    end(code.error());
  } else if (*code) {
    task_->code = *code;
    enter(Stage::waiting);
    const auto elsewhere = std::min<std::uint64_t>(task_->run.nanoseconds_elsewhere, INT64_MAX);
    device_.queue().add(user(), ticket_, FairQueue::Span(elsewhere), task_->came_at);
  }
}

void Lane::tick(bool may_close) {
  const os::Clock::duration age = os::Clock::now() - since_;
  if (stage_ == Stage::idle) {
    if (may_close && age > kLongestIdleness) {
      end(Error::fixed(Errc::closed, "the lane was idle"));
    }
  } else if (stage_ == Stage::opening && age > kLongestOpening) {
    runner_.kill();
    end(Error::fixed(Errc::no_device, "the device's driver has not answered for a minute"));
  } else if ((stage_ == Stage::claimed || stage_ == Stage::delivering) && age > kLongestTransfer) {
    end(Error::fixed(Errc::closed, "the request's data has been under way for an hour"));
  } else if (stage_ != Stage::claimed) {
    line_->send(Pulse{});
  }
}

void Lane::turn_away(const Error& why) {
  if (stage_ < Stage::loading) {
    end(why);
  }
}

// ---- The runner's side.

void Lane::start() {
  task_->job.waited_nanoseconds = nanoseconds_since(task_->came_at);
  task_->started_at = os::Clock::now();
  begin(Stage::running);
  const Manifest& manifest = *task_->manifest;
  const Execute order{task_->run.accelerator.checksum,
                      task_->code,
                      manifest.is_binary,
                      manifest.options,
                      *task_->kernel,
                      task_->run.operands};
  if (const Result<> sent = send(socket_.get(), order); !sent) {
    end(sent.error());
  }
}

void Lane::begin(Stage stage) {
  enter(stage);
  const bool is_loading = stage == Stage::loading;
  const std::chrono::milliseconds limit =
      is_loading ? kLongestLoading : std::chrono::milliseconds(task_->kernel->time_limit_ms);
  time_limit_ = commons_.loop.after(limit, [this, is_loading, limit] {
    const double seconds = std::chrono::duration<double>(limit).count();
    condemn(is_loading
                ? Error(Errc::build_failed, fmt::format("loading took more than {} s", seconds))
                : Error(Errc::time_limit,
                        fmt::format("it ran for more than its time limit of {} s, and was stopped",
                                    seconds)));
  });
}

void Lane::hear_runner() {
  while (watch_) {
    Result<Message> message = receive(socket_.get(), kNoWait);
    if (message) {
      hear_runner(std::move(*message));
    } else if (message.error().code() == Errc::timed_out) {
      return;
    } else {
      watch_.reset();  // review() will learn how it has ended.
    }
  }
}

void Lane::hear_runner(Message message) {
  const auto is = [&]<class Kind>(Stage stage, Kind /*kind*/) {
    return stage_ == stage && std::holds_alternative<Kind>(message);
  };
  if (const Refusal* const refusal = std::get_if<Refusal>(&message)) {
    // After a fault, a driver may leave the kernel running, or the device's memory in any state.
    const Error error(refusal->code, refusal->message);
    if (!runner_.has_served) {
      runner_.kill();  // Another may find the device or the node manager that this one has not.
    }
    stage_ == Stage::running ? condemn(error) : end(error);
  } else if (is(Stage::opening, LaneOpen{})) {
    runner_.has_served = true;
    enter(Stage::claimed);
    line_->send(std::move(message));
  } else if (is(Stage::running, Loading{}) && !std::exchange(task_->has_loaded, true)) {
    begin(Stage::loading);
  } else if (is(Stage::loading, Loaded{})) {
    runner_.loaded.insert(task_->run.accelerator.checksum);
    begin(Stage::running);
  } else if (is(Stage::running, Ran{})) {
    release_device();
    enter(Stage::delivering);
  } else if (is(Stage::delivering, Done{})) {
    line_->send(Finished{task_->job.device_nanoseconds});
    end_job(line_->is_open() ? "done" : "cancelled");
    line_->is_open() ? enter(Stage::idle) : on_program_gone();
  } else {
    condemn(out_of_turn());
  }
}

void Lane::release_device() {
  time_limit_.reset();
  task_->job.device_nanoseconds = stage_ == Stage::running ? nanoseconds_since(since_) : 0;
  device_.release(user(), os::Clock::now() - task_->started_at);
}

// The device is free only once the process is gone.
void Lane::condemn(const Error& verdict) {
  verdict_ = verdict;
  time_limit_.reset();
  watch_.reset();
  runner_.kill();
}

Error Lane::verdict_on_runner(int status) const {
  const std::string how = ending_text(status);
  const bool was_killed = status == 128 + SIGKILL || status == 128 + SIGTERM;
  if (!was_killed && stage_ == Stage::running) {
    return {Errc::kernel_failed,
            fmt::format("it crashed with {}; see that it stays within its arrays", how)};
  }
  if (!was_killed && stage_ == Stage::loading) {
    return {Errc::build_failed, fmt::format("the driver crashed on the package, with {}", how)};
  }
  if (!was_killed && !runner_.has_served) {
    return {Errc::no_device, fmt::format("the device's driver ended at its start, with {}", how)};
  }
  return {Errc::peer_lost, fmt::format("the user's process on that node ended with {}", how)};
}

// ---- Both.

void Lane::enter(Stage stage) {
  stage_ = stage;
  since_ = runner_.used_at = os::Clock::now();
  device_.review_soon();
}

std::optional<Job> Lane::job() const {
  if (!task_) {
    return std::nullopt;
  }
  Job job = task_->job;
  job.state = kStageNames.at(number(stage_));
  if (stage_ <= Stage::waiting) {
    job.waited_nanoseconds = nanoseconds_since(task_->came_at);
  } else if (stage_ == Stage::running) {
    job.device_nanoseconds = nanoseconds_since(since_);
  }
  return job;
}

void Lane::end_job(const std::string& outcome) {
  if (std::optional<Job> ended = job()) {
    ended->state = outcome;
    commons_.log.note_end(std::move(*ended));
    device_.count(outcome);
    task_.reset();
  }
}

void Lane::end(const Error& why) {
  if (has_device()) {
    release_device();
  } else if (stage_ == Stage::waiting) {
    device_.queue().remove(user(), ticket_);
  }
  end_job(outcome_of(why));
  line_->send(refusal_of(why));
  line_->close();
  watch_.reset();
  socket_.reset();
  enter(Stage::ended);
}

}  // namespace porpoise::accel
