#include "nodemgr/lending.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "control/installation.hpp"
#include "control/log.hpp"
#include "control/process.hpp"
#include "control/spawn.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr {
namespace {

constexpr std::chrono::milliseconds kTendPeriod{250};
constexpr std::chrono::seconds kShortestLife{1};

}  // namespace

void Lending::follow(const Settings& settings) {
  runtime_dir_ = settings.runtime_dir;
  node_ = settings.node;
  if (settings.pool.lent_by(node_) == 0) {
    timer_.reset();
    problem_.clear();
  } else if (!timer_) {
    started_at_ = {};
    tend();
  }
}

void Lending::tend() {
  timer_ = loop_.after(kTendPeriod, [this] { tend(); });
  if (child_ != 0 || os::Clock::now() < started_at_ + kShortestLife) {
    return;
  }
  if (const Result<> started = start_worker();
      !started && std::exchange(problem_, started.error().message()) != problem_) {
    log_warning(problem_);
  }
}

// The worker holds the lock as its standard input, so one that our predecessor started is found.
Result<> Lending::start_worker() {
  const std::filesystem::path file = runtime_dir_ / local::node_file(node_, "accel");
  const os::Fd lock(::open(file.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!lock || ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK ? Result<>() : fail_errno(errno, "lock {}", file.native());
  }
  started_at_ = os::Clock::now();
  const pid_t child = TRY(control::spawn_detached(
      {control::lib_dir() / "porpoise/accel-worker", runtime_dir_, std::to_string(number(node_))},
      {}, lock.get()));
  child_handle_ = TRY(control::handle_of(child));
  child_watch_ = TRY(loop_.watch(child_handle_.get(), [this] { reap(); }));
  child_ = child;
  return {};
}

void Lending::reap() {
  child_watch_.reset();
  const int status = control::wait_for_exit(std::exchange(child_, 0));
  problem_.clear();
  if (status != 0) {
    const std::string text = fmt::format("the accelerator worker has ended with status {}", status);
    log_warning(text);
    problem_ = os::Clock::now() < started_at_ + kShortestLife ? text + "; see the node's log" : "";
  }
}

proto::FromNode Lending::begin_fetch(const local::FetchPackage& request,
                                     PoolCounter::OnPiece on_piece) {
  fetches_[++last_fetch_] = std::move(on_piece);
  proto::FromNode message;
  proto::Fetch& fetch = *message.mutable_fetch();
  fetch.set_number(last_fetch_);
  fetch.set_checksum(request.checksum);
  fetch.set_code(request.is_code);
  fetch.set_offset(request.offset);
  return message;
}

void Lending::on_piece(const proto::Piece& piece) {
  if (const auto fetch = fetches_.extract(piece.number()); !fetch.empty()) {
    fetch.mapped()(piece.error().empty()
                       ? Result<local::PackagePiece>(local::PackagePiece{piece.bytes()})
                       : fail(Errc::system, "{}", piece.error()));
  }
}

void Lending::on_manager_lost(const std::string& why) {
  for (const auto& [number, on_piece] : std::exchange(fetches_, {})) {
    on_piece(fail(Errc::node_unreachable, "{}", why));
  }
}

}  // namespace porpoise::nodemgr
