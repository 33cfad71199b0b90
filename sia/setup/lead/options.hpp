// What the admin has asked for.
#pragma once

#include <optional>

#include "control/process.hpp"

namespace porpoise::sia {

enum class Mode : std::uint8_t {
  install_all,
  install_node,
  install_frontend,
  upgrade,
  uninstall,
  build_packages,
  get_tarball
};

/// A host, as ssh and the other hosts know it.
struct Address {
  std::string user{};
  std::string host{};  ///< In lower case. Empty for this machine.

  /// As cluster.toml has it.
  [[nodiscard]] std::string in_config() const;
};

struct Options {
  Mode mode = Mode::install_all;
  std::vector<Address> nodes{};
  std::optional<Address> frontend{};
  std::optional<Address> build_host{};
  std::string prefix{};  ///< Absolute, or empty if none was given.
  bool is_batch = false;
  bool is_dry_run = false;
  bool purges = false;
  bool is_files_only = false;
  bool with_virtual_ntb = false;
  std::string modules = "auto";
  std::string access{};
  std::string fabric{};
  std::string fabrics{};
  bool eth_fallback = false;
  std::string encapsulation{};
  std::string interfaces{};
  std::string topology{};
  std::string node_folder{};
  std::string user{};
  std::string ssh_config{};
  std::string log{};
  control::Words cmake_options{};
  unsigned patience_seconds = 90;

  /// Whether it concerns only the machine that it runs on.
  [[nodiscard]] bool is_local() const;
};

/// "[USER@]HOST". It refuses whatever ssh could take for an option, or a shell for anything.
Result<Address> parse_address(std::string_view text);

/// Parted by commas or spaces.
Result<std::vector<Address>> parse_addresses(std::string_view text);

Result<std::string> parse_prefix(const std::string& text, bool is_local);

/// The exit status, if the command line is wrong or has been answered already.
tl::expected<Options, int> parse_options(int argc, char** argv);

}  // namespace porpoise::sia
