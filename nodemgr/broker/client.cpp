#include "nodemgr/broker/client.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "control/log.hpp"
#include "nodemgr/broker/held_socket.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/random.hpp"

namespace porpoise::sockets {
namespace {

constexpr int kMailPerTurn = 32;

// An honest program has at most two for each offer.
constexpr std::size_t kLongestOutbox = 16384;

/// So that no store to it can be a SIGBUS.
bool is_sealed_mailbox(int fd) {
  const int seals = ::fcntl(fd, F_GET_SEALS);
  struct stat status {};
  return seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && ::fstat(fd, &status) == 0 &&
         status.st_size == sizeof(Mailbox);
}

}  // namespace

Result<> Client::attach(os::EventLoop& loop, Handlers handlers) {
  loop_ = &loop;
  handlers_ = std::move(handlers);
  watch_ = TRY(loop.watch(
      socket_.get(), [this] { on_ready(); }, os::EventLoop::Lane{user_.uid}));
  return {};
}

void Client::on_ready() {
  for (int count = 0; count < kMailPerTurn; ++count) {
    std::array<char, kMaxRulesBytes> space{};
    std::span<char> text = space;
    Mail mail;
    const int error = receive_mail(socket_.get(), mail, text);
    if (error == EAGAIN) {
      return;
    }
    if (error == EPROTO && mail.message.version != kWireVersion) {
      log_warning(fmt::format(
          "process {} has socket protocol version {}, which met version {}; it stays on TCP",
          user_.pid, mail.message.version, kWireVersion));
    }
    const bool was_greeted = mailbox_.data() != nullptr;
    const bool is_welcome = error == 0 && outbox_.size() < kLongestOutbox &&
                            (was_greeted || greet(mail, {text.data(), text.size()}));
    if (is_welcome && was_greeted) {
      handlers_.on_mail(*this, mail);
    }
    for (os::Fd& left : mail.fds) {
      HeldSocket(std::move(left)).drop();
    }
    if (!is_welcome) {
      return std::function(handlers_.on_gone)(*this);
    }
  }
}

bool Client::greet(Mail& mail, std::string_view rules) {
  if (mail.message.kind != Message::Kind::hello || !is_sealed_mailbox(mail.fds[0].get())) {
    return false;
  }
  const os::Memory memory{.fd = os::share(std::move(mail.fds[0])), .size = sizeof(Mailbox)};
  mailbox_ = os::Region::map(memory, {.size = memory.size}).value_or(os::Region());
  rules_ = Rules::parse(rules);
  is_eager_ = mail.message.is_eager != 0;
  return mailbox_.data() != nullptr;
}

std::optional<Bell> Client::bell(std::uint8_t number, os::Fd fd, nodemgr::Accounts& accounts) {
  if (number >= bells_.size()) {
    return std::nullopt;
  }
  std::optional<Bell>& known = bells_.at(number);
  if (!known && fd) {
    auto charge = accounts.charge_object(user_.uid);
    if (auto doorbell = os::Doorbell::adopt(os::share(std::move(fd))); doorbell && charge) {
      charges_.push_back(std::move(*charge));
      known = Bell{std::move(*doorbell), os::random_number()};
    }
  }
  return known;
}

void Client::tell(const Message& message, std::vector<os::SharedFd> fds) {
  // A lease that has ended unread need not keep its memory.
  if (message.kind == Message::Kind::ended) {
    std::erase_if(outbox_, [&](const auto& waiting) {
      return waiting.first.kind == Message::Kind::lease && waiting.first.id == message.id;
    });
  }
  if (mailbox_.data() != nullptr) {
    outbox_.emplace_back(message, std::move(fds));
    flush();
  }
}

void Client::flush() {
  for (; !outbox_.empty(); outbox_.pop_front()) {
    const auto& [message, shared] = outbox_.front();
    std::vector<int> fds(shared.size());
    std::ranges::transform(shared, fds.begin(), &os::Fd::get);
    const int error = send_mail(socket_.get(), message, fds);
    if (error != 0 && error != EPIPE && error != ECONNRESET) {
      retry_ = loop_->after(std::chrono::milliseconds(10), [this] { flush(); });
      return;
    }
    reinterpret_cast<Mailbox*>(mailbox_.data())->sent.fetch_add(1);
  }
}

}  // namespace porpoise::sockets
