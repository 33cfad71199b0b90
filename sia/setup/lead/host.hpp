// A host, through its agent.
#pragma once

#include "sia/setup/lead/login.hpp"
#include "sia/setup/lead/report.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::sia {

/// One thread at a time may use it.
class Host {
 public:
  Host(Address address, Report& report);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] const std::string& identity() const { return identity_; }
  [[nodiscard]] bool is_connected() const { return static_cast<bool>(login_.socket); }

  Result<> connect(Doorman& doorman);

  /// Shows the agent's progress until it answers.
  template <class Request>
  Result<typename Request::Reply> ask(const Request& request) {
    const Json reply = TRY(exchange({{"name", Request::kName}, {"body", request}}));
    return reply.get<typename Request::Reply>();
  }

  /// Makes the agent undo what was not committed, and waits until it has.
  void leave();

  Facts facts;  ///< `installed` follows the commits.
  bool is_node = false;
  bool is_frontend = false;
  unsigned node_id = 0;

 private:
  Result<Json> exchange(const Json& request);
  Result<Json> await_reply(int interrupt);

  Address address_;
  std::string name_;
  std::string identity_;
  Report& report_;
  Login login_;
};

using Hosts = std::vector<Host*>;

/// `result`, with the host's name before any error.
template <class Value>
Result<Value> blame(const Host& host, Result<Value> result) {
  if (result) {
    return result;
  }
  return fail(result.error().code(), "{}: {}", host.name(),
              replace_all(result.error().message(), "\n", "\n    "));
}

/// In parallel. The error has each host's own, and none is begun after one has failed, unless
/// `goes_on`.
struct Fanning {
  unsigned at_once = 16;
  bool goes_on = false;
};
Result<> on_each(const Hosts& hosts, const std::function<Result<>(Host&)>& work,
                 Fanning fanning = {});

}  // namespace porpoise::sia
