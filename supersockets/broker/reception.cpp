#include "supersockets/broker/reception.hpp"

#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/random.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

constexpr std::size_t kMostListingsOfAUser = 100'000;
constexpr std::size_t kMostEvictors = 4096;

/// Each costs a descriptor, and those beyond what the budget can lease only wait for a partner.
constexpr std::size_t kMostSpareOffers = 1024;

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

std::shared_ptr<Listing> Reception::list(Client& client, SocketId id, const HeldSocket& socket) {
  const auto route = Route::of(socket.get());
  std::size_t& listed = listed_by_user_[client.user().uid];
  if (!route || (listed >= kMostListingsOfAUser && !client.listings.contains(id))) {
    return nullptr;
  }
  std::shared_ptr<Listing>& listing = client.listings[id];
  if (!listing) {
    listing = std::make_shared<Listing>();
    ++listed;
  }
  listing->route = *route;
  listing->inode = socket.inode();
  return listing;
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
    if (const auto listing = list(client, message.id, HeldSocket(std::move(mail.fds[0])))) {
      listing->reason = message.reason;
    }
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

Reason Reception::take_offer(Client& client, Mail& mail) {
  HeldSocket socket(std::move(mail.fds[0]));
  const auto bell = client.bell(mail.message.bell, std::move(mail.fds[1]), context_.node.accounts);
  if (socket.get() < 0 || !bell) {
    return Reason::descriptors;
  }
  const auto listing = socket.is_established() ? list(client, mail.message.id, socket) : nullptr;
  if (!listing || listing->route.local == listing->route.remote) {
    return Reason::not_tcp;
  }
  if (const Reason refusal = objection(client, listing->route); refusal != Reason::none) {
    return refusal;
  }
  const std::uint64_t cookie = tcp::cookie(socket.get());
  if (listing->offer || offers_.find_by_cookie(cookie) != nullptr) {
    return Reason::shared;
  }
  const uid_t user = client.user().uid;
  auto charge = context_.node.accounts.charge_object(user);
  if (!charge || context_.exchange.is_backed_up() || !matchmaker_.has_room() ||
      offers_.size() >= context_.memory / kInboxBytes + kMostSpareOffers) {
    return Reason::budget;
  }
  const auto place = socket.place();
  const std::size_t window = std::min(tcp::replay_capacity(socket.get()), kRingBytes);
  if (!place || window < kSmallestWindow) {
    return Reason::option;
  }
  const bool may_be_elsewhere = !listing->route.stays_in_namespace();
  auto probe = may_be_elsewhere
                   ? probes_.at(user, *place, listing->route.local.address, std::move(mail.fds[2]))
                   : nullptr;
  const Party party{.node = context_.node.settings.node,
                    .offer = OfferId{os::random_number()},
                    .route = listing->route,
                    .place = *place,
                    .user = user,
                    .is_vouched_for = may_be_elsewhere && socket.is_vouched_for(user),
                    .probe_port = probe ? probe->port() : std::uint16_t{0}};
  listing->reason = Reason::no_peer;
  matchmaker_.introduce(offers_.add({.socket = std::move(socket),
                                     .charge = std::move(*charge),
                                     .party = party,
                                     .bell = *bell,
                                     .window = static_cast<std::uint32_t>(window),
                                     .cookie = cookie,
                                     .listing = listing,
                                     .owner = addressee(client, mail.message.id),
                                     .probe = std::move(probe)}));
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
  const std::uint64_t cookie = tcp::cookie(HeldSocket(std::move(mail.fds[0])).get());
  const Addressee asker = addressee(client, mail.message.id);
  Offer* const offer = offers_.find_by_cookie(cookie);
  if (offer == nullptr || offer->evictors.size() >= kMostEvictors) {
    asker.tell({.kind = Message::Kind::ended, .reason = Reason::shared});
    return;
  }
  offer->evictors.push_back(asker);
  offers_.withdraw(*offer, Reason::shared, true);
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
