// Takes programs in, and acts on what they say.
#pragma once

#include "nodemgr/base/acceptor.hpp"
#include "nodemgr/broker/matchmaker.hpp"

namespace porpoise::sockets {

class Reception {
 public:
  using Clients = std::map<std::uint64_t, std::shared_ptr<Client>>;

  Reception(Context& context, Offers& offers, Matchmaker& matchmaker)
      : context_(context), offers_(offers), matchmaker_(matchmaker) {}

  Result<> listen();
  [[nodiscard]] const Clients& clients() const { return clients_; }

  /// Why the node or the program does not want this route accelerated, if so.
  [[nodiscard]] Reason objection(const Client& client, const Route& route) const;

  /// Tells the eager programs of the sender's user.
  void pass_on(const Knock& knock) const;

 private:
  /// What an offer is about, as far as the kernel has confirmed it.
  struct Subject {
    HeldSocket socket;
    Route route;
    std::uint64_t inode;
    std::size_t window;
    std::uint64_t cookie;
    os::Fd probe;
  };

  static tl::expected<Subject, Reason> connection_in(Mail& mail);
  static tl::expected<Subject, Reason> flow_in(Mail& mail);

  Result<> admit(os::Fd socket);
  void on_mail(Client& client, Mail& mail);
  void on_gone(Client& client);

  /// Null if its user has too many.
  std::shared_ptr<Listing> list(Client& client, const Message& message, const Route& route,
                                std::uint64_t inode);
  void take_listing(Client& client, Mail& mail);
  /// Returns why not, if the offer is not taken.
  Reason take_offer(Client& client, Mail& mail);
  Reason introduce(Client& client, const Message& message, Subject subject, const Bell& bell);
  void release(Client& client, const Message& message);
  void evict(Client& client, Mail& mail);
  [[nodiscard]] Addressee addressee(const Client& client, SocketId id) const;

  Context& context_;
  Offers& offers_;
  Matchmaker& matchmaker_;
  Probes probes_;
  Clients clients_;
  std::map<uid_t, std::size_t> listed_by_user_;
  std::uint64_t last_serial_ = 0;
  std::unique_ptr<nodemgr::Acceptor> acceptor_;
};

}  // namespace porpoise::sockets
