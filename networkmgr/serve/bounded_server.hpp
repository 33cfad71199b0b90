// An HTTP server that takes one short request on each connection. cpp-httplib by itself keeps a
// line of any length in memory, and waits for it for as long as bytes trickle in.
#pragma once

#include <httplib.h>
#include <poll.h>

#include "sisci/os/doorbell.hpp"

namespace porpoise::networkmgr {

class BoundedServer final : public httplib::Server {
  class Exchange final : public httplib::Stream {
   public:
    explicit Exchange(int socket) : socket_(socket) {}

    [[nodiscard]] bool is_readable() const override { return await(POLLIN, read_deadline_); }
    [[nodiscard]] bool is_writable() const override { return await(POLLOUT, write_deadline_); }

    ssize_t read(char* to, std::size_t size) override {
      const ssize_t got = allowance_ != 0 && is_readable()
                              ? ::recv(socket_.get(), to, std::min(size, allowance_), MSG_DONTWAIT)
                              : -1;
      allowance_ -= static_cast<std::size_t>(std::max<ssize_t>(got, 0));
      return got;
    }
    ssize_t write(const char* from, std::size_t size) override {
      return is_writable() ? ::send(socket_.get(), from, size, MSG_DONTWAIT | MSG_NOSIGNAL) : -1;
    }

    void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
    void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
    [[nodiscard]] socket_t socket() const override { return socket_.get(); }

    /// Closing with bytes unread is a reset, which could overtake the answer.
    void finish() {
      ::shutdown(socket_.get(), SHUT_WR);
      for (std::array<char, 1024> rest{}; read(rest.data(), rest.size()) > 0;) {
      }
    }

   private:
    [[nodiscard]] bool await(short events, os::Deadline deadline) const {
      const auto left = (deadline - os::Clock::now()) / std::chrono::milliseconds(1);
      pollfd entry{.fd = socket_.get(), .events = events, .revents = 0};
      return left > 0 && ::poll(&entry, 1, static_cast<int>(left)) > 0;
    }

    os::Fd socket_;
    std::size_t allowance_ = std::size_t{16} << 10;
    os::Deadline read_deadline_ = os::Clock::now() + std::chrono::seconds(2);
    os::Deadline write_deadline_ = os::Clock::now() + std::chrono::seconds(10);
  };

  /// Later releases of the library take both ends' addresses too.
  template <class Server>
  static bool answer(Server& server, Exchange& exchange) {
    bool is_closed = false;
    if constexpr (requires { server.process_request(exchange, true, is_closed, nullptr); }) {
      return server.process_request(exchange, true, is_closed, nullptr);
    } else {
      return server.process_request(exchange, "", 0, "", 0, true, is_closed, nullptr);
    }
  }

  bool process_and_close_socket(socket_t socket) override {
    Exchange exchange(socket);
    const bool is_served = answer(*this, exchange);
    exchange.finish();
    return is_served;
  }
};

}  // namespace porpoise::networkmgr
