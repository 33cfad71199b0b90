#include <fmt/core.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <future>

#include "tests/chaos/worker/connection.hpp"
#include "tests/chaos/worker/datagrams.hpp"
#include "tests/chaos/worker/work.hpp"

namespace porpoise::chaos {
namespace {

enum Talk : std::uint8_t { streams, requests, datagrams, last_words };

constexpr std::size_t kLongestStream = 16 * test::kMiB;
constexpr std::size_t kMostRequests = 2000;
constexpr std::size_t kLargestRequest = 16 * test::kKiB;

/// Both ways at once. Either end may close with its bytes still unread.
void stream(Connection& connection, bool is_guest) {
  std::array sizes{connection.plan.size(kLongestStream), connection.plan.size(kLongestStream)};
  if (is_guest) {
    std::swap(sizes[0], sizes[1]);
  }
  const bool shuts_down = connection.plan.one_in(2);
  auto sender = std::async(std::launch::async, [&] {
    connection.send(sizes[0]);
    if (shuts_down) {
      connection.shut_down();
    }
  });
  connection.receive(sizes[1]);
  sender.get();
  if (shuts_down) {
    connection.await_end();
  }
}

void take_turns(Connection& connection, bool is_guest) {
  bool is_sending = is_guest;
  for (std::size_t left = 2 * connection.plan.size(kMostRequests); left > 0; --left) {
    const std::size_t size = connection.plan.size(kLargestRequest);
    std::exchange(is_sending, !is_sending) ? connection.send(size) : connection.receive(size);
  }
}

void hear_last_words(Connection& connection) {
  take_turns(connection, false);
  connection.expect_orphan();
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  connection.receive(connection.plan.size(Connection::kLargestCall));
  connection.await_end();
}

void spawn_last_words(const Name& name, std::string peer, std::uint64_t seed) {
  std::array<std::string, 5> words{"chaos_worker", name.data(), std::to_string(seed), "last-words",
                                   std::move(peer)};
  const std::array<char*, 6> arguments{words[0].data(), words[1].data(), words[2].data(),
                                       words[3].data(), words[4].data(), nullptr};
  pid_t child = 0;
  int status = 0;
  if (::posix_spawn(&child, "/proc/self/exe", nullptr, nullptr, arguments.data(), environ) != 0 ||
      ::waitpid(child, &status, 0) != child ||
      (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL)) {
    wrong(fmt::format("end of a child: status {}", status));
  }
  if (WIFEXITED(status)) {
    throw Abandoned();
  }
}

struct Conversation {
  const char* name;
  void (*hold)(Connection&, bool is_guest);
};

constexpr std::array kConversations{Conversation{"streams", stream},
                                    Conversation{"requests", take_turns},
                                    Conversation{"datagrams", trade_datagrams}};

void answer_at(Crew& crew, const std::string& own) {
  constexpr std::size_t kServers = 8;
  const os::SharedFd listener = os::share(listen_at(own));
  crew.add_servers(kServers, [&crew, listener] {
    return [&crew, socket = std::make_shared<os::Fd>(
                       ::accept4(listener->get(), nullptr, nullptr, SOCK_CLOEXEC))] {
      Connection connection(std::move(*socket), crew.name());
      connection.kind() == last_words
          ? hear_last_words(connection)
          : kConversations.at(connection.kind()).hold(connection, false);
    };
  });
}

void add_caller(Crew& crew, const std::string& prefix, const std::string& peer, Talk talk) {
  crew.add_lane(prefix + kConversations.at(talk).name, [&crew, peer, talk](std::uint64_t seed) {
    Connection connection(connect_to(peer), crew.name(), seed, talk);
    kConversations.at(talk).hold(connection, true);
  });
}

}  // namespace

void say_last_words(const Name& name, const std::string& peer, std::uint64_t seed) try {
  Connection connection(connect_to(peer), name, seed, last_words);
  take_turns(connection, true);
  connection.send(connection.plan.size(Connection::kLargestCall));
  std::ignore = std::raise(SIGKILL);
  std::abort();
} catch (const Abandoned&) {
  std::_Exit(0);
}

void start_socket_work(Crew& crew, const std::string& own, const std::string& peer) {
  answer_at(crew, own);
  for (const Talk talk : {streams, requests, datagrams}) {
    add_caller(crew, "", peer, talk);
  }
  crew.add_lane("last_words",
                [&crew, peer](std::uint64_t seed) { spawn_last_words(crew.name(), peer, seed); });
}

void start_ip_work(Crew& crew, const std::string& own, const std::string& peer) {
  answer_at(crew, own);
  for (const Talk talk : {streams, datagrams}) {
    add_caller(crew, "dis0_", peer, talk);
  }
}

}  // namespace porpoise::chaos
