// Shell completion. The shells' scripts only ask this program, so they never fall behind it.
#include "networkmgr/cli/commands.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

constexpr const char* kBashScript = R"sh(_porpoise() {
  mapfile -t COMPREPLY < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _porpoise porpoise
)sh";

constexpr const char* kZshScript = R"sh(#compdef porpoise
_porpoise() {
  local -a found=(${(f)"$("$words[1]" --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (($#found)); then compadd -a found; else _files; fi
}
compdef _porpoise porpoise
)sh";

std::vector<std::string> values_for(const CLI::Option& option) {
  std::vector<std::string> values;
  if (option.check_lname("node")) {
    for (const NodeId node :
         local::list_nodes(local::find_runtime_dir()).value_or(std::vector<NodeId>())) {
      values.push_back(std::to_string(number(node)));
    }
  }
  // That is how CLI11 describes a choice.
  const std::string type = option.get_type_name();
  if (const std::size_t open = type.find('{'); open != std::string::npos && type.ends_with('}')) {
    values = CLI::detail::split(type.substr(open + 1, type.size() - open - 2), ',');
  }
  return values;
}

std::vector<std::string> candidates_in(const CLI::App& command, const std::string& previous,
                                       const std::string& begun) {
  const CLI::Option* const before = command.get_option_no_throw(previous);
  if (previous.starts_with('-') && before != nullptr && before->get_items_expected_max() != 0) {
    return values_for(*before);
  }
  std::vector<std::string> names;
  for (const CLI::App* each : command.get_subcommands({})) {
    names.push_back(each->get_name());
  }
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_positional()) {
      const std::vector<std::string> values = values_for(*option);
      names.insert(names.end(), values.begin(), values.end());
    } else if (begun.starts_with('-') && !option->get_group().empty()) {
      names.push_back(option->get_name());
    }
  }
  return names;
}

}  // namespace

void print_completions(const CLI::App& app, std::span<char*> words) {
  if (words.empty() || std::count(words.begin(), words.end() - 1, std::string_view("--")) != 0) {
    return;
  }
  const CLI::App* command = &app;
  for (const std::string word : words.first(words.size() - 1)) {
    const auto named =
        command->get_subcommands([&](const CLI::App* each) { return each->get_name() == word; });
    command = named.empty() ? command : named.front();
  }
  const std::string begun = words.back();
  for (const std::string& name :
       candidates_in(*command, words.size() > 1 ? words[words.size() - 2] : "", begun)) {
    if (name.starts_with(begun)) {
      fmt::print("{}\n", name);
    }
  }
}

void add_completion_command(CLI::App& app) {
  CLI::App& completion =
      *app.add_subcommand("completion", "Print a shell's script for the Tab key");
  const auto shell = std::make_shared<std::string>();
  completion.add_option("SHELL", *shell, "bash or zsh")
      ->required()
      ->transform(CLI::IsMember({"bash", "zsh"}, CLI::ignore_case));
  completion.footer("Example:\n  source <(porpoise completion bash)");
  set_action(completion, [shell]() -> Result<int> {
    fmt::print("{}", *shell == "bash" ? kBashScript : kZshScript);
    return 0;
  });
}

}  // namespace porpoise::cli
