#include "networkmgr/watch/site_script.hpp"

#include <sys/wait.h>

#include <csignal>

#include "control/spawn.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::networkmgr {
namespace {

constexpr std::chrono::seconds kScriptLimit{30};
constexpr std::chrono::milliseconds kLookPeriod{20};
constexpr std::size_t kMostWaiting = 32;

}  // namespace

void SiteScript::run(std::vector<std::string> words) {
  if (waiting_.size() == kMostWaiting) {
    waiting_.pop_front();
    journal_.add("script", "the site script is far behind, and has missed a change");
  }
  waiting_.push_back(std::move(words));
  start_next();
}

void SiteScript::start_next() {
  for (; child_ == 0 && !waiting_.empty(); waiting_.pop_front()) {
    if (const Result<> started = start(std::move(waiting_.front())); !started) {
      journal_.add("script", started.error().message());
    }
  }
}

Result<> SiteScript::start(std::vector<std::string> words) {
  program_ = words.front();
  child_ = TRY(control::spawn_detached(std::move(words), {}));
  deadline_ = os::Clock::now() + kScriptLimit;
  timer_ = loop_.after(kLookPeriod, [this] { look(); });
  return {};
}

void SiteScript::look() {
  int status = 0;
  const bool is_overdue = os::Clock::now() >= deadline_;
  if (::waitpid(child_, &status, WNOHANG) == 0) {
    if (is_overdue) {
      ::kill(-child_, SIGKILL);
    }
    timer_ = loop_.after(kLookPeriod, [this] { look(); });
    return;
  }
  if (WIFEXITED(status) && WEXITSTATUS(status) != 0) {
    journal_.add("script", fmt::format("{} ended with status {}", program_, WEXITSTATUS(status)));
  } else if (WIFSIGNALED(status)) {
    journal_.add("script",
                 is_overdue
                     ? fmt::format("{} was killed after {} s", program_, kScriptLimit.count())
                     : fmt::format("{} died of signal {}", program_, WTERMSIG(status)));
  }
  child_ = 0;
  start_next();
}

}  // namespace porpoise::networkmgr
