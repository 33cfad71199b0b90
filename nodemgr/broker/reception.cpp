#include "nodemgr/broker/reception.hpp"

#include <sys/stat.h>

#include "nodemgr/broker/lookup.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/random.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

constexpr std::size_t kMostListingsOfAUser = 100'000;

/// Each costs a descriptor. Flows have as many again, so that they cannot crowd out connections.
constexpr std::size_t kMostUnpaired = 1024;

}  // namespace

Result<> Reception::listen() {
  const nodemgr::Settings& settings = context_.node.settings;
  const auto directory = TRY(os::SocketDirectory::open(settings.runtime_dir));
  os::Fd listener = TRY(directory.listen(local::node_file(settings.node, kBrokerExtension), 0666));
  // A program that is turned away stays on TCP.
  acceptor_ = TRY(nodemgr::Acceptor::create(context_.node.loop, std::move(listener),
                                            [this](os::Fd socket) { admit(std::move(socket)); }));
  return {};
}

Result<> Reception::admit(os::Fd socket) {
  os::Credentials user = TRY(os::peer_credentials(socket.get()));
  nodemgr::Accounts::Charge charge = TRY(context_.node.accounts.charge_object(user.uid));
  auto client = std::make_shared<Client>(++last_serial_, std::move(socket), std::move(user),
                                         std::move(charge));
  TRY(client->attach(context_.node.loop,
                     {.on_mail = [this](Client& from, Mail& mail) { on_mail(from, mail); },
                      .on_gone = [this](Client& gone) { on_gone(gone); }}));
  clients_[last_serial_] = std::move(client);
  return {};
}

Addressee Reception::addressee(const Client& client, SocketId id) const {
  return {clients_.at(client.serial()), id};
}

std::shared_ptr<Listing> Reception::list(Client& client, const Message& message, const Route& route,
                                         std::uint64_t inode) {
  std::size_t& listed = listed_by_user_[client.user().uid];
  if (listed >= kMostListingsOfAUser && !client.listings.contains(message.id)) {
    return nullptr;
  }
  std::shared_ptr<Listing>& listing = client.listings[message.id];
  if (!listing) {
    listing = std::make_shared<Listing>();
    ++listed;
  }
  if (!listing->offer) {
    listing->role = message.role;
    listing->route = route;
    listing->inode = inode;
  }
  return listing;
}

void Reception::take_listing(Client& client, Mail& mail) {
  const Message& message = mail.message;
  const HeldSocket socket(std::move(mail.fds[0]));
  const auto route = message.role == Role::stream ? Route::of(socket.get()) : message.route;
  if (const auto listing = route ? list(client, message, *route, socket.inode()) : nullptr) {
    listing->reason = message.reason;
  }
}

void Reception::pass_on(const Knock& knock) const {
  for (const auto& [serial, client] : clients_) {
    if (client->takes_knocks() && client->user().uid == knock.party.user) {
      client->tell({.kind = Message::Kind::knock, .route = knock.party.route.reversed()});
    }
  }
}

void Reception::on_mail(Client& client, Mail& mail) {
  const Message& message = mail.message;
  if (message.kind == Message::Kind::offer) {
    if (const Reason refusal = take_offer(client, mail); refusal != Reason::none) {
      if (const auto listed = client.listings.find(message.id); listed != client.listings.end()) {
        listed->second->reason = refusal;
      }
      client.tell({.kind = Message::Kind::ended, .reason = refusal, .id = message.id});
    }
  } else if (message.kind == Message::Kind::list) {
    take_listing(client, mail);
  } else if (message.kind == Message::Kind::release) {
    release(client, message);
  } else if (message.kind == Message::Kind::evict) {
    evict(client, mail);
  }
}

Reason Reception::objection(const Client& client, const Route& route) const {
  if (context_.is_stopping) {
    return Reason::manager_stopped;
  }
  if (context_.ledger->is_off != 0) {
    return Reason::switched_off;
  }
  const bool is_allowed =
      context_.policy.rules.allows(route) && client.rules() && client.rules()->allows(route);
  return is_allowed ? Reason::none : Reason::denied;
}

tl::expected<Reception::Subject, Reason> Reception::connection_in(Mail& mail) {
  HeldSocket socket(std::move(mail.fds[0]));
  const int fd = socket.get();
  const auto route = socket.is_established() ? Route::of(fd) : std::nullopt;
  if (!route || route->local == route->remote) {
    return tl::unexpected(Reason::not_tcp);
  }
  const std::uint64_t inode = socket.inode();
  return Subject{std::move(socket),
                 *route,
                 inode,
                 std::min(tcp::replay_capacity(fd), kRingBytes),
                 tcp::cookie(fd),
                 std::move(mail.fds[2])};
}

/// A socket may speak for a route if the kernel would give it the datagrams that come back on it.
tl::expected<Reception::Subject, Reason> Reception::flow_in(Mail& mail) {
  const Route& route = mail.message.route;
  const HeldSocket handle(std::move(mail.fds[0]));
  HeldSocket lookup(std::move(mail.fds[2]));
  const HeldSocket routes(std::move(mail.fds[3]));
  const auto inode = inode_of_socket(handle.get());
  const auto receiver = find_receiver(lookup.get(), route);
  // Inode numbers can be made to repeat. Elsewhere the users may be mapped, but it is not our
  // addresses that are at stake.
  struct stat status {};
  const bool is_confirmed =
      inode && receiver && receiver->inode == *inode && ::fstat(handle.get(), &status) == 0 &&
      (receiver->owner == status.st_uid || !lookup.is_in_our_namespace()) &&
      route.local.is_ipv4() == route.remote.is_ipv4() && routes.place() == lookup.place() &&
      is_local_address(routes.get(), route.local.address);
  if (!is_confirmed) {
    return tl::unexpected(Reason::unverified);
  }
  return Subject{std::move(lookup), route, *inode, mail.message.window, 0, std::move(mail.fds[4])};
}

Reason Reception::take_offer(Client& client, Mail& mail) {
  const Message& message = mail.message;
  const auto bell = client.bell(message.bell, std::move(mail.fds[1]), context_.node.accounts);
  if (!mail.fds[0] || !bell) {
    return Reason::descriptors;
  }
  auto subject = message.role == Role::stream ? connection_in(mail) : flow_in(mail);
  if (!subject && message.role != Role::stream) {
    list(client, message, message.route, 0);
  }
  return subject ? introduce(client, message, std::move(*subject), *bell) : subject.error();
}

Reason Reception::introduce(Client& client, const Message& message, Subject subject,
                            const Bell& bell) {
  const Route& route = subject.route;
  const auto listing = list(client, message, route, subject.inode);
  if (const Reason refusal = listing ? objection(client, route) : Reason::budget;
      refusal != Reason::none) {
    return refusal;
  }
  if (listing->offer || offers_.find_by_cookie(subject.cookie) != nullptr) {
    return Reason::shared;
  }
  const uid_t user = client.user().uid;
  auto charge = context_.node.accounts.charge_object(user);
  if (!charge || context_.exchange.is_backed_up() ||
      offers_.unpaired(message.role) >= kMostUnpaired) {
    return Reason::budget;
  }
  const auto place = subject.socket.place();
  if (!place || subject.window < kSmallestWindow) {
    return Reason::option;
  }
  const bool may_be_elsewhere = !route.stays_in_namespace();
  auto probe = may_be_elsewhere
                   ? probes_.at(user, *place, route.local.address, std::move(subject.probe))
                   : nullptr;
  const Party party{.node = context_.node.settings.node,
                    .offer = OfferId{os::random_number()},
                    .route = route,
                    .place = *place,
                    .user = user,
                    .is_vouched_for = may_be_elsewhere && subject.socket.is_vouched_for(user),
                    .probe_port = probe ? probe->port() : std::uint16_t{0},
                    .role = message.role};
  Offer offer{.socket = std::move(subject.socket),
              .charge = std::move(*charge),
              .party = party,
              .bell = bell,
              .window = static_cast<std::uint32_t>(subject.window),
              .cookie = subject.cookie,
              .is_eager = message.role == Role::sender && message.is_eager != 0,
              .listing = listing,
              .owner = addressee(client, message.id),
              .probe = std::move(probe)};
  if (!matchmaker_.has_room(offer)) {
    return Reason::budget;
  }
  listing->reason = Reason::no_peer;
  matchmaker_.introduce(offers_.add(std::move(offer)));
  return Reason::none;
}

void Reception::release(Client& client, const Message& message) {
  const auto listed = client.listings.find(message.id);
  if (listed == client.listings.end()) {
    return;
  }
  const std::shared_ptr<Listing> listing = listed->second;
  if (message.reason == Reason::closed) {
    client.listings.erase(listed);
    --listed_by_user_[client.user().uid];
  }
  if (Offer* offer = listing->offer ? offers_.find(*listing->offer) : nullptr) {
    offers_.withdraw(*offer, message.reason != Reason::none ? message.reason : Reason::unknown,
                     true);
  }
}

void Reception::evict(Client& client, Mail& mail) {
  // Holding the socket is the right to do this.
  HeldSocket socket(std::move(mail.fds[0]));
  const auto inode = inode_of_socket(socket.get());
  const std::uint64_t cookie = tcp::cookie(socket.get());
  socket.drop();
  const Message& message = mail.message;
  const std::shared_ptr<void> eviction(
      nullptr, [asker = addressee(client, message.id)](void* /*none*/) {
        asker.tell({.kind = Message::Kind::ended, .reason = Reason::shared});
      });
  if (message.role != Role::stream) {
    const Reason reason = message.reason != Reason::none ? message.reason : Reason::shared;
    offers_.evict_flows(inode.value_or(0), reason, eviction);
  } else if (Offer* const offer = offers_.find_by_cookie(cookie)) {
    offer->hold(eviction);
    offers_.withdraw(*offer, Reason::shared, true);
  }
}

void Reception::on_gone(Client& client) {
  const auto last = std::move(clients_.extract(client.serial()).mapped());
  if ((listed_by_user_[client.user().uid] -= client.listings.size()) == 0) {
    listed_by_user_.erase(client.user().uid);
  }
  for (const auto& [id, listing] : client.listings) {
    Offer* const offer = listing->offer ? offers_.find(*listing->offer) : nullptr;
    if (offer != nullptr && offer->tenancy) {
      offer->tenancy->on_program_gone();
    } else if (offer != nullptr) {
      offers_.withdraw(*offer, Reason::program_ended);
    }
  }
}

}  // namespace porpoise::sockets
