// Getting an agent to run on a host, by ssh and sudo. No shell sees a name or a path of the
// admin's.
#pragma once

#include "sia/setup/lead/options.hpp"
#include "sia/setup/lead/payload.hpp"

namespace porpoise::sia {

/// ssh, or on this machine a shell, with an agent at its far end.
struct Login {
  pid_t pid = 0;
  os::Fd socket{};
  os::Fd errors{};  ///< What ssh itself says.
};

class Doorman {
 public:
  Doorman(const Options& options, const Payload& payload) : options_(options), payload_(payload) {}

  /// If so, ssh and sudo may ask for passwords, and hosts are entered one at a time.
  [[nodiscard]] bool has_terminal() const;

  /// The error names the cause and the cure.
  Result<Login> enter(const Address& address);

 private:
  [[nodiscard]] Words command_for(const Address& address) const;
  Result<> greet(const Address& address, const Login& login, std::string& heard);
  Result<> answer_sudo(const Address& address, const Login& login, unsigned earlier_tries);

  const Options& options_;
  const Payload& payload_;
  std::string password_;  ///< The last one that was typed, which is tried first on the next host.
};

}  // namespace porpoise::sia
