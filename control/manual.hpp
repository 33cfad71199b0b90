// Manual pages, made from what --help is made from.
#pragma once

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "sisci/os/release.hpp"

namespace porpoise::control {
namespace manual {

inline std::string escaped(std::string_view text) {
  std::string roff = "\\&";
  for (const char letter : text) {
    roff += letter == '\\'   ? "\\e"
            : letter == '-'  ? "\\-"
            : letter == '\'' ? "\\(aq"
            : letter == '`'  ? "\\(ga"
            : letter == '\n' ? "\n\\&"
                             : std::string(1, letter);
  }
  return roff;
}

inline std::string options_and_footer(const CLI::App& command) {
  std::string roff;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty() || option == command.get_help_ptr()) {
      continue;
    }
    const std::string value = option->get_type_name().substr(0, option->get_type_name().find(':'));
    const bool shows_value = option->nonpositional() && option->get_items_expected_max() != 0;
    const std::string usual = option->get_default_str();
    roff += fmt::format(
        ".TP\n\\fB{}\\fR {}\n{}\n", escaped(option->get_name(false, false)),
        escaped(shows_value ? value : ""),
        escaped(option->get_description() + (usual.empty() ? "" : " (default: " + usual + ")")));
  }
  const std::string footer = command.get_footer();
  return footer.empty() ? roff : roff + ".PP\n.nf\n" + escaped(footer) + "\n.fi\n";
}

inline std::string subcommands(const CLI::App& parent, const std::string& path) {
  std::string roff;
  for (const CLI::App* command : parent.get_subcommands({})) {
    if (!command->get_group().empty()) {
      const std::string name = path + " " + command->get_name();
      roff += fmt::format(".SS {}\n{}.\n{}{}", escaped(name), escaped(command->get_description()),
                          options_and_footer(*command), subcommands(*command, name));
    }
  }
  return roff;
}

}  // namespace manual

inline std::string manual_page(const CLI::App& app, int section) {
  const std::string& name = app.get_name();
  const std::string description = app.get_description();
  const std::string commands = manual::subcommands(app, name);
  return fmt::format(
      ".TH {0} {1} \"\" \"Porpoise {2}\"\n.ad l\n.SH NAME\n{0} \\- {3}\n.SH SYNOPSIS\n.B {0}\n{4}\n"
      ".SH DESCRIPTION\n{5}\n{6}{7}.SH SEE ALSO\n"
      "porpoise(1), dis_diag(1), dis_nodemgr(8), dis_networkmgr(8)\n",
      name, section, this_release(), description.substr(0, description.find('.')),
      commands.empty() ? "[OPTION]..." : "COMMAND [OPTION]...", manual::escaped(description),
      manual::options_and_footer(app), commands.empty() ? "" : ".SH COMMANDS\n" + commands);
}

/// A hidden --manual, with which the build makes the page.
inline void add_manual_flag(CLI::App& app, int section) {
  app.add_flag_callback("--manual",
                        [&app, section] {
                          fmt::print("{}", manual_page(app, section));
                          throw CLI::Success();
                        })
      ->group("");
}

}  // namespace porpoise::control
