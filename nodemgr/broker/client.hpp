// A preloaded program, as its broker sees it.
#pragma once

#include <deque>
#include <map>

#include "nodemgr/base/accounts.hpp"
#include "sisci/os/event_loop.hpp"
#include "supersockets/rules.hpp"
#include "supersockets/wire.hpp"

namespace porpoise::sockets {

enum class OfferId : std::uint64_t {};

/// What `porpoise sockets` shows of one connection or flow.
struct Listing {
  Role role{};
  Route route{};
  std::uint64_t inode = 0;
  Reason reason = Reason::none;
  std::optional<OfferId> offer{};
  std::optional<local::Far> far{};  ///< While it has a lease.
  std::uint64_t sent = 0;           ///< Over the fabric.
  std::uint64_t received = 0;
};

struct Bell {
  os::Doorbell doorbell;
  std::uint64_t name = 0;
};

class Client {
 public:
  struct Handlers {
    std::function<void(Client&, Mail&)> on_mail;
    std::function<void(Client&)> on_gone;  ///< May destroy the client.
  };

  Client(std::uint64_t serial, os::Fd socket, os::Credentials user,
         nodemgr::Accounts::Charge charge)
      : serial_(serial), socket_(std::move(socket)), user_(std::move(user)) {
    charges_.push_back(std::move(charge));
  }

  Result<> attach(os::EventLoop& loop, Handlers handlers);

  /// Never blocks. What the program has no room for waits here.
  void tell(const Message& message, std::vector<os::SharedFd> fds = {});

  /// The bell with that number, of which `fd` is the eventfd.
  std::optional<Bell> bell(std::uint8_t number, os::Fd fd, nodemgr::Accounts& accounts);

  /// Whether it wants to hear of senders, and has room for that.
  [[nodiscard]] bool takes_knocks() const { return is_eager_ && outbox_.empty(); }
  [[nodiscard]] std::uint64_t serial() const { return serial_; }
  [[nodiscard]] const os::Credentials& user() const { return user_; }
  [[nodiscard]] const Result<Rules>& rules() const { return rules_; }

  std::map<SocketId, std::shared_ptr<Listing>> listings;

 private:
  void on_ready();
  bool greet(Mail& mail, std::string_view rules);
  void flush();

  std::uint64_t serial_;
  os::Fd socket_;
  os::Credentials user_;
  std::deque<nodemgr::Accounts::Charge> charges_;  // For its socket and its bells.
  Handlers handlers_;
  os::EventLoop* loop_ = nullptr;
  os::Region mailbox_;
  Result<Rules> rules_;
  bool is_eager_ = false;
  std::array<std::optional<Bell>, kBells> bells_;
  std::deque<std::pair<Message, std::vector<os::SharedFd>>> outbox_;
  os::EventLoop::Watch retry_;
  os::EventLoop::Watch watch_;
};

}  // namespace porpoise::sockets
