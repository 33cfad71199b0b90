// Usage: bench_growth JOB COUNT
//
// One job of bench/measure-growth, between nodes 4 and 8. Before it starts, when it holds all that
// it makes, and when it has let go, it prints a line and waits for one.
#include <netinet/in.h>

#include <cstring>
#include <iostream>
#include <map>
#include <porpoise/porpoise.hpp>

#include "sisci/os/descriptor_limit.hpp"
#include "sisci/os/fd.hpp"

namespace porpoise::bench {
namespace {

constexpr NodeId kFar{8};

void require(bool holds, const char* what) {
  if (!holds) {
    throw std::runtime_error(what);
  }
}

void pause_for_measuring() {
  std::cout << "measure" << std::endl;
  std::string line;
  std::getline(std::cin, line);
}

struct Sessions {
  Session near = must(Session::open({.node = NodeId{4}}));
  Session far = must(Session::open({.node = kFar}));
};

void open_sessions(const Sessions& /*unused*/, std::size_t count) {
  std::vector<Session> held;
  while (held.size() < count) {
    held.push_back(must(Session::open()));
  }
  pause_for_measuring();
}

struct Offered {
  Offered(const Sessions& on, std::size_t bytes)
      : owned(exported(on.far, bytes)),
        remote(must(RemoteSegment::connect(on.near, kFar, owned.id()))) {}

  static LocalSegment exported(const Session& session, std::size_t bytes) {
    auto segment = must(LocalSegment::create(session, std::nullopt, bytes));
    must(segment.export_on());
    return segment;
  }

  LocalSegment owned;
  RemoteSegment remote;
};

void connect_segments(const Sessions& on, std::size_t count) {
  std::vector<Offered> held;
  while (held.size() < count) {
    held.emplace_back(on, 4096);
  }
  pause_for_measuring();
}

void push_ranges(const Sessions& on, std::size_t count, std::size_t size) {
  const Offered target(on, count * size);
  const std::vector<std::byte> source(size, std::byte{7});
  std::vector<DmaRange> ranges;
  while (ranges.size() < count) {
    ranges.push_back({.remote_offset = ranges.size() * size, .size = size});
  }
  auto queue = must(DmaQueue::create(on.near, {.depth = count}));
  must(queue.push(source, target.remote, ranges));
  must(queue.wait());
  require(std::memcmp(must(target.owned.map()).bytes().last(size).data(), source.data(), size) == 0,
          "the last range is wrong");
  pause_for_measuring();
}

void trigger_from_senders(const Sessions& on, std::size_t count) {
  auto interrupt = must(Interrupt::create(on.far, std::nullopt));
  std::vector<RemoteInterrupt> held;
  while (held.size() < count) {
    must(
        held.emplace_back(must(RemoteInterrupt::connect(on.near, kFar, interrupt.id()))).trigger());
    require(must(interrupt.wait()) == 1, "a trigger was not counted once");
  }
  pause_for_measuring();
}

void open_channels(const Sessions& on, std::size_t count) {
  auto listener = must(Listener::create(on.far, std::nullopt));
  auto set = must(WaitSet::create(on.far));
  std::vector<Channel> held;
  for (WaitSet::Key key = 0; key < count; ++key) {
    std::array<WaitSet::Key, 1> ready{key};
    held.push_back(must(Channel::connect(on.near, kFar, listener.port())));
    must(held.back().send(std::as_bytes(std::span(ready))));
    must(set.add(key, held.emplace_back(must(listener.accept()))));
    must(set.wait(ready));
    must(held.at(2 * ready[0] + 1).receive(std::as_writable_bytes(std::span(ready))));
    require(ready[0] == key, "a message is wrong");
  }
  pause_for_measuring();
}

void open_sockets(const Sessions& /*unused*/, std::size_t count) {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const os::Fd listener(::socket(AF_INET, SOCK_STREAM, 0));
  require(::bind(listener.get(), name, size) == 0 && ::listen(listener.get(), 1) == 0 &&
              ::getsockname(listener.get(), name, &size) == 0,
          "cannot listen");
  std::vector<os::Fd> held;
  for (std::size_t sent = 0, got = 0; sent < count; ++sent) {
    const int near = held.emplace_back(::socket(AF_INET, SOCK_STREAM, 0)).get();
    require(::connect(near, name, size) == 0, "cannot connect");
    const int far = held.emplace_back(::accept(listener.get(), nullptr, nullptr)).get();
    require(::send(near, &sent, sizeof sent, 0) == sizeof sent &&
                ::recv(far, &got, sizeof got, 0) == sizeof got && got == sent,
            "a socket's bytes are wrong");
  }
  pause_for_measuring();
}

void run(const std::string& name, std::size_t count) {
  using Job = void (*)(const Sessions&, std::size_t);
  const std::map<std::string, Job> jobs{
      {"sessions", open_sessions},
      {"segments", connect_segments},
      {"mebibytes", [](const Sessions& on, std::size_t size) { push_ranges(on, size, 1 << 20); }},
      {"ranges", [](const Sessions& on, std::size_t size) { push_ranges(on, size, 64); }},
      {"senders", trigger_from_senders},
      {"channels", open_channels},
      {"sockets", open_sockets}};
  os::raise_descriptor_limit();
  const Sessions sessions;
  pause_for_measuring();
  jobs.at(name)(sessions, count);
  pause_for_measuring();
}

}  // namespace
}  // namespace porpoise::bench

int main(int count, char** words) try {
  porpoise::bench::require(count == 3, "give a job and a count");
  porpoise::bench::run(words[1], std::stoul(words[2]));
} catch (const std::exception& error) {
  std::cout << error.what() << std::endl;
  return 1;
}
