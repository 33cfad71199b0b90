// Usage: ssh HOST COMMAND...
//
// Stands in for ssh among the guests: the host's agent runs the words, joined, with `sh -c`.
// Exits with the command's status, with 128 + its signal, or with 255 for a failure of its own.

#include <arpa/inet.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "frames.hpp"

namespace guest_rig {
namespace {

[[noreturn]] void give_up(const std::string& host, const char* reason) {
  std::fprintf(stderr, "ssh: %s: %s\n", host.c_str(), reason);
  _exit(255);
}

// A static program cannot use the C library's resolver. The rig writes one name a line.
std::string look_up(const std::string& host) {
  std::FILE* hosts = std::fopen("/etc/hosts", "re");
  if (hosts == nullptr) {
    return host;
  }
  std::array<char, 64> address{};
  std::array<char, 64> name{};
  bool found = false;
  while (!found && std::fscanf(hosts, "%63s %63s", address.data(), name.data()) == 2) {
    found = host == name.data();
  }
  std::fclose(hosts);
  return found ? address.data() : host;
}

int connect_to(const std::string& host) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(kAgentPort);
  if (inet_pton(AF_INET, look_up(host).c_str(), &address.sin_addr) != 1) {
    give_up(host, "no such guest");
  }
  const int connection = socket(AF_INET, SOCK_STREAM, 0);
  tune_connection(connection);
  set_option(connection, IPPROTO_TCP, TCP_SYNCNT, 3);
  if (connect(connection, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    give_up(host, std::strerror(errno));
  }
  return connection;
}

void send_input(int connection) {
  std::string chunk;
  do {
    chunk = read_chunk(STDIN_FILENO);
  } while (send_frame(connection, 0, Kind::input, chunk) && !chunk.empty());
}

[[noreturn]] void relay_output(const std::string& host, int connection) {
  while (const auto frame = receive_frame(connection)) {
    if (frame->kind == Kind::exited) {
      _exit(static_cast<int>(std::strtol(frame->payload.c_str(), nullptr, 10)));
    }
    if (frame->kind != Kind::started &&
        !write_all(frame->kind == Kind::output ? STDOUT_FILENO : STDERR_FILENO, frame->payload)) {
      _exit(128 + SIGPIPE);  // As the command itself would have, here.
    }
  }
  give_up(host, "the connection was lost");
}

}  // namespace
}  // namespace guest_rig

int main(int count, char** arguments) {
  using namespace guest_rig;
  if (count < 3 || arguments[1][0] == '-') {
    give_up("usage", "ssh HOST COMMAND... (this stand-in takes no options)");
  }
  std::string command = arguments[2];
  for (int word = 3; word < count; ++word) {
    command.append(" ").append(arguments[word]);
  }
  std::signal(SIGPIPE, SIG_IGN);
  const std::string host = arguments[1];
  const int connection = connect_to(host);
  send_frame(connection, 0, Kind::start, command);
  std::thread(send_input, connection).detach();
  relay_output(host, connection);
}
