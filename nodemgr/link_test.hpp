// The two ends of a test of one link. They are ordinary programs of their nodes, on a thread.
#pragma once

#include <porpoise/session.hpp>
#include <stop_token>

namespace porpoise::nodemgr {

struct LinkFigures {
  double latency_ns = 0;
  double latency_p99_ns = 0;
  double bytes_per_second = 0;
  double bytes_per_second_back = 0;
  std::uint64_t checked_bytes = 0;
};

struct LinkTest {
  NodeId peer{};
  AdapterNo adapter{};
  Port port{};
  std::uint64_t bytes = 0;
};

/// Tells `on_listening` its port, and serves one caller.
Result<> serve_link_test(const SessionOptions& where, const std::function<void(Port)>& on_listening,
                         const std::stop_token& stop);

/// Fails at the first wrong byte in either direction.
Result<LinkFigures> run_link_test(const SessionOptions& where, const LinkTest& test,
                                  const std::stop_token& stop);

}  // namespace porpoise::nodemgr
