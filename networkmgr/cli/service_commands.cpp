// `porpoise sockets enable` and `disable`.
#include <algorithm>

#include "control/process.hpp"
#include "control/systemd.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/output.hpp"
#include "networkmgr/cli/service_drop_in.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::cli {
namespace {

constexpr std::string_view kServiceSuffix = ".service";
constexpr std::string_view kTemplateSuffix = "@.service";

struct Service {
  std::string name{};
  UnitProperties properties{};
  bool exists = false;

  [[nodiscard]] std::filesystem::path drop_in() const {
    return std::filesystem::path(control::kUnitDir) / (name + ".d") / control::kSocketsDropIn;
  }
};

Result<std::string> service_name(const std::string& given) {
  const bool is_plain = std::all_of(given.begin(), given.end(), [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view(":-_.\\@").find(static_cast<char>(letter)) != std::string_view::npos;
  });
  if (!is_plain || given.empty() || given.size() > 240 || given[0] == '-' || given[0] == '.') {
    return fail(Errc::invalid_argument,
                "'{}' is not the name of a service; write one such as redis-server",
                printable(given, 100));
  }
  for (const char* kind : {".socket", ".target", ".timer", ".mount", ".path", ".slice", ".scope"}) {
    if (given.ends_with(kind)) {
      return fail(Errc::invalid_argument, "{} runs no program; name its service", given);
    }
  }
  return given.ends_with(kServiceSuffix) ? given : given + std::string(kServiceSuffix);
}

bool has_unit_file(const std::string& name) {
  const std::size_t sign = name.find('@');
  const std::string model =
      sign == std::string::npos ? name : name.substr(0, sign) + std::string(kTemplateSuffix);
  return std::any_of(std::begin(control::kAllUnitDirs), std::end(control::kAllUnitDirs),
                     [&](const std::filesystem::path& dir) {
                       return control::exists(dir / name) || control::exists(dir / model);
                     });
}

Result<Service> find_service(const std::string& given) {
  Service service{TRY(service_name(given))};
  if (!control::systemd_runs()) {
    service.exists = has_unit_file(service.name);
    return service;
  }
  // Only an instance of a template has properties.
  const bool is_template = service.name.ends_with(kTemplateSuffix);
  const std::string shown = replace_all(service.name, kTemplateSuffix, "@porpoise.service");
  service.properties =
      parse_properties(TRY(control::output_of({"systemctl", "show", "--", shown})));
  service.exists = service.properties["LoadState"] != "not-found";
  if (is_template) {
    service.properties["Id"] = service.name;
  }
  service.name = TRY(service_name(service.properties["Id"]));  // It may have been an alias.
  return service;
}

Result<> need_root() {
  if (::geteuid() != 0) {
    return fail(Errc::permission_denied, "only root can change a service; use sudo");
  }
  return {};
}

Result<int> put_in_force(const Service& service, bool is_enabled, bool restarts, bool as_json) {
  const std::string running = replace_all(service.name, "@.", "@*.");
  restarts = restarts && control::systemd_runs() && service.exists;
  if (control::systemd_runs()) {
    TRY(control::output_of({"systemctl", "daemon-reload"}));
  }
  if (restarts) {
    TRY(control::output_of({"systemctl", "try-restart", "--", running}));
  }
  if (as_json) {
    print_json({{"unit", service.name},
                {"enabled", is_enabled},
                {"drop_in", service.drop_in().native()},
                {"restarted", restarts}});
    return 0;
  }
  fmt::print("{} {}.\n{}\n", is_enabled ? "Wrote" : "Removed", service.drop_in().native(),
             restarts ? "If it was running, it has been restarted."
                      : fmt::format("It takes effect with `systemctl restart {}`.", running));
  if (is_enabled && service.properties.empty()) {
    fmt::print("systemd is not running, so the service's sandbox was not checked.\n");
  }
  return 0;
}

Result<int> enable_service(const std::string& given, bool restarts, bool as_json) {
  const Service service = TRY(find_service(given));
  if (!service.exists) {
    return fail(Errc::not_found, "there is no {}; `systemctl list-unit-files` lists the services",
                service.name);
  }
  const std::string text = TRY(drop_in_for(service.properties));
  TRY(need_root());
  TRY(control::make_directory(service.drop_in().parent_path()));
  TRY(control::replace_file(service.drop_in(), text));
  return put_in_force(service, true, restarts, as_json);
}

Result<int> disable_service(const std::string& given, bool restarts, bool as_json) {
  const Service service = TRY(find_service(given));
  if (!control::exists(service.drop_in())) {
    return fail(Errc::not_found, "{} is not accelerated: there is no {}", service.name,
                service.drop_in().native());
  }
  TRY(need_root());
  if (::unlink(service.drop_in().c_str()) != 0) {
    return fail_errno(errno, "remove {}", service.drop_in().native());
  }
  ::rmdir(service.drop_in().parent_path().c_str());
  return put_in_force(service, false, restarts, as_json);
}

void add_service_command(CLI::App& command, decltype(enable_service)* act) {
  const auto unit = std::make_shared<std::string>();
  command.add_option("UNIT", *unit, "Such as redis-server")->required();
  const CLI::Option* now = command.add_flag("--now")->description("Restart it, if it is running");
  set_reporting_action(command,
                       [=](bool as_json) { return act(*unit, now->count() != 0, as_json); });
}

}  // namespace

void add_service_commands(CLI::App& sockets) {
  CLI::App& enable = *sockets.add_subcommand("enable", "Accelerate a systemd service");
  enable.footer("It writes a drop-in, and refuses if that would need a looser sandbox.");
  add_service_command(enable, enable_service);
  add_service_command(*sockets.add_subcommand("disable", "Undo that"), disable_service);
}

}  // namespace porpoise::cli
