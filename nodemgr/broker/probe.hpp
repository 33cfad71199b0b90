// Shows that an address in one network namespace leads to another, since the same addresses and
// ports can be in use in many. One broker sends a random number there, and the other looks for it.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "nodemgr/broker/held_socket.hpp"

namespace porpoise::sockets {

/// A UDP socket at one address of one namespace.
class Probe {
 public:
  Probe(os::Fd socket, std::uint16_t port) : socket_(std::move(socket)), port_(port) {}

  [[nodiscard]] std::uint16_t port() const { return port_; }
  void send(const Endpoint& to, std::uint64_t number) const;
  [[nodiscard]] bool has_heard(const Address& from, std::uint64_t number);

 private:
  os::Fd socket_;
  std::uint16_t port_;
  std::deque<std::pair<Address, std::uint64_t>> heard_;
};

/// One user's offers from one address share a probe, which lasts as long as they do.
class Probes {
 public:
  /// Null unless `fresh` is an unbound UDP socket in `place`.
  std::shared_ptr<Probe> at(uid_t user, const Place& place, const Address& address, os::Fd fresh);

 private:
  std::map<std::tuple<uid_t, std::uint64_t, Address>, std::weak_ptr<Probe>> probes_;
};

}  // namespace porpoise::sockets
