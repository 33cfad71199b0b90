#include "sia/setup/agent/agent.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <csignal>

#include "control/files.hpp"
#include "sia/setup/agent/builder.hpp"
#include "sia/setup/agent/cluster_files.hpp"
#include "sia/setup/agent/installation.hpp"
#include "sia/setup/agent/survey.hpp"
#include "sia/setup/protocol/wire.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::sia {
namespace {

constexpr std::string_view kScratchName = "porpoise-setup.";
constexpr int kSignOfLifeMilliseconds = 10'000;

int broken_pipe = -1;

/// A signal looks like the lead's going, which is handled at a step's end.
void treat_signals_as_hang_up() {
  std::array<int, 2> ends{};
  std::ignore = ::pipe2(ends.data(), O_CLOEXEC);
  ::close(ends[1]);
  broken_pipe = ends[0];
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    std::ignore = std::signal(signal, [](int) { ::dup2(broken_pipe, STDIN_FILENO); });
  }
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
}

/// Only by sending does sshd learn that the lead's machine has gone without a word.
Result<Json> next_request() {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  while (::poll(&input, 1, kSignOfLifeMilliseconds) <= 0) {
    // The lead reads only when it has asked, so this must never wait for room.
    if (pollfd output{STDOUT_FILENO, POLLOUT, 0}; ::poll(&output, 1, 0) == 1) {
      tell_detail("");
    }
  }
  return receive_message(STDIN_FILENO);
}

/// What we install and start must not depend on whose login this is.
void settle_environment() {
  const char* const path = ::getenv("PATH");
  const std::string own = path != nullptr ? std::string(path) + ":" : "";
  ::setenv("PATH", (own + "/usr/sbin:/usr/bin:/sbin:/bin").c_str(), 1);
  ::setenv("LC_ALL", "C", 1);
  for (const char* name : {control::kConfigDirVariable, local::kRuntimeDirVariable,
                           local::kNodeVariable, "DESTDIR", "TAR_OPTIONS"}) {
    ::unsetenv(name);
  }
  ::umask(022);
  std::ignore = ::chdir("/");
}

os::Fd lock_scratch(const fs::path& folder) {
  os::Fd fd(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return fd && ::flock(fd.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(fd) : os::Fd();
}

/// Those of this user's agents that were killed. An agent marks its own once it has locked it.
void remove_abandoned_scratch() {
  const auto owner_of = [](const fs::path& path) {
    struct stat status {};
    return ::lstat(path.c_str(), &status) == 0 ? status.st_uid : uid_t{0} - 1;
  };
  std::ignore = control::replace_file(scratch_folder() / "in-use", "");
  const fs::path parent = scratch_folder().parent_path();
  for (const std::string& name : names_in(parent)) {
    if (name.starts_with(kScratchName) && owner_of(parent / name) == owner_of(scratch_folder()) &&
        is_there(parent / name / "in-use") && lock_scratch(parent / name)) {
      std::error_code ignored;
      fs::remove_all(parent / name, ignored);
    }
  }
}

template <class Value>
Result<Done> done(const Result<Value>& result) {
  return result ? Result<Done>() : Failure(result.error());
}

class Agent {
 public:
  /// Throws if a file cannot be read or changed, or the request is malformed.
  Result<Json> answer(const Json& request) {
    if (request.at("name") != Survey::kName && !installation_) {
      return fail(Errc::protocol_error, "the host has not been surveyed");
    }
    return answer_as<Survey, Build, BuildPackages, BuildModules, Stage, Activate, Commit, Enrol,
                     ForgetKey, Command, TestAlone, Uninstall>(request);
  }

  void go_back() {
    if (installation_) {
      installation_->go_back();
    }
  }

 private:
  template <class Request, class... Others>
  Result<Json> answer_as(const Json& request) {
    if (request.at("name") == Request::kName) {
      const typename Request::Reply reply = TRY(serve(request.at("body").get<Request>()));
      return Json(reply);
    }
    if constexpr (sizeof...(Others) != 0) {
      return answer_as<Others...>(request);
    }
    return fail(Errc::protocol_error, "an unknown request");
  }

  Result<Facts> serve(const Survey& request) {
    Facts facts = survey_host(request.names);
    installation_.emplace(request).examine(facts);
    return facts;
  }

  static Result<Bundle> serve(const Build& request) { return build_bundle(request); }
  static Result<Files> serve(const BuildPackages& request) { return build_packages(request.build); }
  Result<ModuleBundle> serve(const BuildModules& request) { return here().dkms().build(request); }
  Result<Done> serve(const Stage& request) { return done(here().stage(request.bundle)); }
  Result<Done> serve(const Activate& request) { return done(here().activate(request)); }
  Result<Record> serve(const Commit& /*request*/) { return here().commit(); }
  Result<Done> serve(const Uninstall& request) { return done(here().uninstall(request.purges)); }
  Result<Enrolment> serve(const Enrol& request) { return enrol(porpoise(), request); }

  static Result<Done> serve(const ForgetKey& request) {
    forget_key(request.node);
    return {};
  }

  Result<Verdict> serve(const Command& request) { return run_porpoise(request.arguments, {}); }

  Result<Verdict> serve(const TestAlone& /*request*/) {
    const Words cluster{
        fmt::format("{}={}", local::kRuntimeDirVariable, (scratch_folder() / "run").native()),
        fmt::format("{}={}", control::kConfigDirVariable, (scratch_folder() / "none").native())};
    Result<Verdict> verdict = run_porpoise({"local", "up"}, cluster);
    if (verdict && verdict->passed) {
      verdict = run_porpoise({"test"}, cluster);
    }
    std::ignore = control::run_program({{porpoise(), "local", "down"}, cluster});
    return verdict;
  }

  Result<Verdict> run_porpoise(Words words, const Words& environment) {
    words.insert(words.begin(), porpoise());
    const control::Outcome outcome =
        TRY(control::run_program({std::move(words), environment}, until_the_lead_goes()));
    return Verdict{outcome.status == 0, outcome.output, outcome.errors};
  }

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): answer() has checked.
  Installation& here() { return *installation_; }
  fs::path porpoise() { return here().prefix().porpoise(); }

  std::optional<Installation> installation_;
};

std::string with_cure(std::string message) {
  for (const char* symptom : {"No space left on device", "Disk quota exceeded"}) {
    if (const std::size_t at = message.find(symptom); at != std::string::npos) {
      return fmt::format("the disk is full: {}{}; free some space there", message.substr(0, at),
                         symptom);
    }
  }
  return message;
}

Json reply_to(const Json& request, Agent& agent) {
  try {
    return {{said::kReply, must(agent.answer(request))}};
  } catch (const std::exception& error) {
    return {{said::kError, with_cure(error.what())}};
  }
}

}  // namespace

int serve_lead() {
  if (!scratch_folder().filename().native().starts_with(kScratchName)) {
    fmt::print(stderr, "porpoise-setup: {} is for the installer's own use\n", kAgentFlag);
    return 2;
  }
  treat_signals_as_hang_up();
  settle_environment();
  const os::Fd lock = lock_scratch(scratch_folder());
  remove_abandoned_scratch();
  std::ignore = control::write_all(STDOUT_FILENO, kAgentGreeting, "");
  std::ignore = send_message(STDOUT_FILENO, {{said::kReply, host_identity()}});
  Agent agent;
  while (const Result<Json> request = next_request()) {
    std::ignore = send_message(STDOUT_FILENO, reply_to(*request, agent));
  }
  agent.go_back();
  std::error_code ignored;
  fs::remove_all(scratch_folder(), ignored);
  return 0;
}

}  // namespace porpoise::sia
