#include "sia/setup/lead/questions.hpp"

#include <termios.h>

#include "sia/setup/lead/interrupt.hpp"
#include "sia/setup/protocol/wire.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::sia {
namespace {

Result<std::string> read_answer(const std::string& prompt) {
  fmt::print("{} ", prompt);
  std::ignore = std::fflush(stdout);
  for (std::string line;;) {
    const Result<Bytes> letter = receive_bytes(STDIN_FILENO, 1, interrupt_fd());
    if (!letter && (line.empty() || letter.error().code() == Errc::cancelled)) {
      fmt::print("\n");
      return fail(Errc::cancelled, "no answer came; give --batch to be asked nothing");
    }
    if (!letter || *letter == "\n") {
      return line;
    }
    line += *letter;
  }
}

/// Asks until `take` likes the answer. An empty one leaves things as they are, if there is a
/// `usual`.
Result<> ask(const std::string& question, const std::string& usual,
             const std::function<Result<>(const std::string&)>& take) {
  const std::string prompt = usual.empty() ? question : fmt::format("{} [{}]", question, usual);
  for (;;) {
    std::string answer = TRY(read_answer(prompt));
    answer.erase(answer.find_last_not_of(" \t\r") + 1);
    answer.erase(0, answer.find_first_not_of(" \t"));
    const Result<> taken = answer.empty() && !usual.empty() ? Result<>() : take(answer);
    if (taken) {
      return {};
    }
    fmt::print("{}\n", taken.error().message());
  }
}

Result<> ask_choice(const std::string& question, const Words& choices, std::string& value) {
  return ask(question, choices.front(), [&](const std::string& answer) -> Result<> {
    if (std::find(choices.begin(), choices.end(), lower_case(answer)) == choices.end()) {
      return fail(Errc::invalid_argument, "Answer {}.", join(choices, ", "));
    }
    value = lower_case(answer);
    return {};
  });
}

Result<> ask_about_cluster(Options& options) {
  if (options.nodes.empty()) {
    TRY(ask("Which hosts are the nodes, in the order of their cables?", "",
            [&](const std::string& answer) {
              return parse_addresses(answer).map([&](auto nodes) { options.nodes = nodes; });
            }));
  }
  if (options.is_dry_run) {
    return {};
  }
  if (!options.frontend) {
    TRY(ask("Which host runs the network manager?", "the one that does, or the first node",
            [&](const std::string& answer) {
              return parse_address(answer).map([&](auto host) { options.frontend = host; });
            }));
  }
  if (options.fabrics.empty()) {
    TRY(ask_choice("How many independent fabrics join the nodes?",
                   {"1", "2", "3", "4", "5", "6", "7", "8"}, options.fabrics));
  }
  if (options.topology.empty() && options.nodes.size() > 2) {
    TRY(ask_choice("Are they cabled as a mesh (or through a switch), a chain or a ring?",
                   {"mesh", "chain", "ring"}, options.topology));
  }
  return {};
}

}  // namespace

Result<> ask_questions(Options& options) {
  if (options.mode == Mode::install_all) {
    TRY(ask_about_cluster(options));
  }
  if (options.mode > Mode::install_frontend || !options.prefix.empty() || options.is_dry_run) {
    return {};
  }
  return ask("Which folder is Porpoise to go in?", kDefaultPrefix, [&](const std::string& answer) {
    return parse_prefix(answer, options.is_local()).map([&](std::string prefix) {
      options.prefix = std::move(prefix);
      options.is_files_only = options.mode == Mode::install_node && ::geteuid() != 0;
    });
  });
}

Result<> confirm(bool is_destructive) {
  const Words answer =
      split(lower_case(TRY(read_answer(is_destructive ? "Go ahead? [y/N]" : "Go ahead? [Y/n]"))));
  if (answer.empty() ? is_destructive : answer[0] != "y" && answer[0] != "yes") {
    return fail(Errc::cancelled, "nothing was changed");
  }
  return {};
}

Result<std::string> ask_password(const std::string& prompt) {
  termios usual{};
  ::tcgetattr(STDIN_FILENO, &usual);
  termios unseen = usual;
  unseen.c_lflag = (unseen.c_lflag & ~tcflag_t{ECHO}) | ECHONL;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &unseen);
  Result<std::string> password = read_answer(prompt);
  ::tcsetattr(STDIN_FILENO, TCSANOW, &usual);
  return password;
}

}  // namespace porpoise::sia
