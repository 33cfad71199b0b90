#include "sia/setup/lead/host.hpp"

#include <sys/socket.h>
#include <sys/utsname.h>

#include <atomic>
#include <thread>

#include "sia/setup/lead/interrupt.hpp"
#include "sia/setup/protocol/wire.hpp"

namespace porpoise::sia {
namespace {

std::string this_machine() {
  utsname own{};
  ::uname(&own);
  return printable(own.nodename);
}

Result<> without_throwing(const std::function<Result<>(Host&)>& work, Host& host) {
  try {
    return work(host);
  } catch (const std::exception& error) {
    return fail(Errc::system, "{}", error.what());
  }
}

}  // namespace

Host::Host(Address address, Report& report)
    : address_(std::move(address)),
      name_(address_.host.empty() ? this_machine() : address_.host),
      report_(report) {}

Host::~Host() { leave(); }

Result<> Host::connect(Doorman& doorman) {
  login_ = TRY(doorman.enter(address_));
  identity_ = TRY(await_reply(interrupt_fd()));
  return {};
}

Result<Json> Host::exchange(const Json& request) {
  if (is_interrupted()) {
    return fail(Errc::cancelled, "interrupted");
  }
  // If the agent has gone, reading finds that out, after any last words.
  std::ignore = send_message(login_.socket.get(), request);
  return await_reply(interrupt_fd());
}

Result<Json> Host::await_reply(int interrupt) {
  for (;;) {
    Result<Json> message = receive_message(login_.socket.get(), interrupt);
    if (!message && message.error().code() == Errc::closed) {
      return fail(Errc::closed, "the connection was lost; see that the host is up\n{}",
                  control::Outcome{.output = control::captured_text(login_.errors)}.complaint(1));
    }
    const Json json = TRY(std::move(message));
    if (json.contains(said::kReply)) {
      return json[said::kReply];
    }
    if (json.contains(said::kError)) {
      return fail(Errc::system, "{}", json.value(said::kError, ""));
    }
    report_.progress(name_, json.value(said::kProgress, ""));
    report_.detail(name_, json.value(said::kDetail, ""));
    if (json.contains(said::kNote)) {
      report_.note(name_, json.value(said::kNote, ""));
    }
  }
}

void Host::leave() {
  if (!is_connected()) {
    return;
  }
  ::shutdown(login_.socket.get(), SHUT_WR);
  // The answer to an interrupted request may come first.
  for (Result<Json> last; last || last.error().code() == Errc::system;) {
    last = await_reply(-1);
  }
  login_.socket.reset();
  control::wait_for_exit(login_.pid);
}

Result<> on_each(const Hosts& hosts, const std::function<Result<>(Host&)>& work, Fanning fanning) {
  std::vector<Result<>> results(hosts.size());
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t index = 0; (index = next++) < hosts.size();) {
      results[index] = blame(*hosts[index], without_throwing(work, *hosts[index]));
      if (!results[index] && (!fanning.goes_on || is_interrupted())) {
        next = hosts.size();
      }
    }
  };
  std::vector<std::jthread> threads(std::min<std::size_t>(hosts.size(), fanning.at_once));
  std::generate(threads.begin(), threads.end(), [&] { return std::jthread(take_turns); });
  threads.clear();
  Words errors;
  for (const Result<>& result : results) {
    if (!result) {
      errors.emplace_back(result.error().message());
    }
  }
  return errors.empty() ? Result<>() : fail(Errc::system, "{}", join(errors, "\n"));
}

}  // namespace porpoise::sia
