#include "sia/setup/lead/login.hpp"

#include <sys/socket.h>
#include <sys/utsname.h>

#include <array>

#include "control/files.hpp"
#include "sia/setup/lead/interrupt.hpp"
#include "sia/setup/lead/questions.hpp"
#include "sia/setup/protocol/wire.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"
#include "sisci/os/unix_socket.hpp"
#include "texts.h"

namespace porpoise::sia {
namespace {

constexpr std::string_view kSendCue = "porpoise-setup: send\n";
constexpr std::string_view kPasswordCue = "porpoise-setup: password?";
constexpr std::size_t kLongestBanner = std::size_t{1} << 20;

struct Symptom {
  const char* words;
  const char* meaning;  ///< {0} is the host.
};

constexpr const char* kUnreachable =
    "cannot be reached; see that it is on, that sshd runs, and that its firewall lets ssh in";
constexpr const char* kRefused =
    "refuses the login; copy your key there with `ssh-copy-id {0}`, or name another user with "
    "--user";
constexpr const char* kNoSudo =
    "does not let this user be root; log in as root with --user root, or let the user run sudo";

// The first that fits counts.
constexpr Symptom kSymptoms[] = {
    {"No space left on device",
     "the disk is full, where its temporary files go; free some space in /var/tmp there"},
    {"porpoise-setup: machine",
     "is another kind of machine than this archive is for; make one for it, by --get-tarball and "
     "the build target sia"},
    {"porpoise-setup: no folder",
     "has no temporary folder that programs can run from; set TMPDIR to one in its logins"},
    {"Could not resolve hostname", "is an unknown name; check its spelling, DNS and /etc/hosts"},
    {"IDENTIFICATION HAS CHANGED",
     "has another host key than before; find out why, and only then run `ssh-keygen -R {0}`"},
    {"Host key verification failed",
     "has a host key that is not known here; run `ssh {0} true`, and compare the fingerprint"},
    {"ssh: connect to host", kUnreachable},
    {"Connection timed out", kUnreachable},
    {"Permission denied (", kRefused},
    {"Too many authentication failures", kRefused},
    {"sudo: not found", kNoSudo},
    {"sudo: command not found", kNoSudo},
    {"sudoers", kNoSudo},
    {"is not allowed to", kNoSudo},
    {"incorrect password", "does not take that password for sudo; try again"}};

Failure diagnose(const Address& address, const std::string& heard) {
  const Words lines = split(heard, "\r\n");
  for (const Symptom& symptom : kSymptoms) {
    for (const std::string& line : lines) {
      if (line.find(symptom.words) != std::string::npos) {
        return fail(Errc::refused, "{}\n({})",
                    fmt::format(fmt::runtime(symptom.meaning), address.host), line);
      }
    }
  }
  return fail(Errc::refused,
              "the installer could not be started there; see that `ssh {} sh -c id` works\n{}",
              address.host, control::Outcome{.output = heard}.complaint(3));
}

std::string bootstrap_line() {
  Words lines = split(texts::kBootstrap, "\n");
  std::erase_if(lines, [](const std::string& line) { return line.starts_with('#'); });
  return join(lines, " ");
}

}  // namespace

bool Doorman::has_terminal() const { return !options_.is_batch && ::isatty(STDIN_FILENO) != 0; }

Words Doorman::command_for(const Address& address) const {
  utsname own{};
  ::uname(&own);
  const bool needs_root = !options_.is_files_only && options_.mode != Mode::build_packages;
  const Words arguments{"sh", std::to_string(payload_.program.size()), own.machine,
                        needs_root ? "root" : "user"};
  const std::string& user = address.user.empty() ? options_.user : address.user;
  if (address.host.empty() ||
      (address.host == lower_case(own.nodename) && user.empty() && ::geteuid() == 0)) {
    Words words{"sh", "-c", bootstrap_line()};
    words.insert(words.end(), arguments.begin(), arguments.end());
    return words;
  }
  // These win over any configuration file.
  Words words{"ssh",
              "-T",
              "-x",
              "-a",
              "-oConnectTimeout=20",
              "-oServerAliveInterval=20",
              "-oRemoteCommand=none",
              "-oControlMaster=no",
              "-oClearAllForwardings=yes",
              has_terminal() ? "-oStrictHostKeyChecking=ask" : "-oStrictHostKeyChecking=yes",
              has_terminal() ? "-oBatchMode=no" : "-oBatchMode=yes"};
  if (!options_.ssh_config.empty()) {
    words.insert(words.end(), {"-F", options_.ssh_config});
  }
  if (!user.empty()) {
    words.insert(words.end(), {"-l", user});
  }
  words.insert(words.end(), {"--", address.host,
                             fmt::format("sh -c '{}' {}", bootstrap_line(), join(arguments, " "))});
  return words;
}

Result<> Doorman::answer_sudo(const Address& address, const Login& login, unsigned earlier_tries) {
  if (!has_terminal()) {
    return fail(Errc::permission_denied,
                "sudo wants a password; run the installer on a terminal without --batch, log in as "
                "root, or give the user NOPASSWD");
  }
  if (password_.empty() || earlier_tries != 0) {
    password_ = TRY(ask_password(
        fmt::format("Password for sudo{}{}:", address.host.empty() ? "" : " on ", address.host)));
  }
  return control::write_all(login.socket.get(), password_ + "\n", "to sudo");
}

/// `closed` if the far end gives up, having said why in `heard`.
Result<> Doorman::greet(const Address& address, const Login& login, std::string& heard) {
  for (unsigned tries = 0; !heard.ends_with(kAgentGreeting);) {
    heard += TRY(receive_bytes(login.socket.get(), 1, interrupt_fd()));
    if (heard.ends_with(kSendCue)) {
      std::ignore = control::write_all(login.socket.get(), payload_.program, "");
    } else if (heard.ends_with(kPasswordCue)) {
      TRY(answer_sudo(address, login, tries++));
    } else if (heard.size() > kLongestBanner) {
      return fail(Errc::protocol_error, "its login prints without end; mend its login scripts");
    }
  }
  return {};
}

Result<Login> Doorman::enter(const Address& address) {
  const Words command = command_for(address);
  const bool is_ssh = command[0] == "ssh";
  if (is_ssh && !control::is_in_path("ssh")) {
    return fail(Errc::not_found,
                "this machine has no ssh; install openssh-client (with dnf, openssh-clients)");
  }
  auto [own_end, far_end] = TRY(os::socket_pair(SOCK_STREAM));
  Login login{.socket = std::move(own_end)};
  login.errors = TRY(control::make_capture());
  login.pid = TRY(control::launch({.words = command,
                                   .input = far_end.get(),
                                   .output = far_end.get(),
                                   .errors = login.errors.get(),
                                   .shares_terminal = is_ssh && has_terminal()}));
  far_end.reset();
  std::string heard;
  const Result<> greeted = greet(address, login, heard);
  if (greeted) {
    return login;
  }
  login.socket.reset();
  if (is_ssh && greeted.error().code() != Errc::closed) {
    ::kill(login.pid, SIGTERM);
  }
  control::wait_for_exit(login.pid);
  return greeted.error().code() == Errc::closed
             ? diagnose(address, heard + "\n" + control::captured_text(login.errors))
             : Failure(greeted.error());
}

}  // namespace porpoise::sia
