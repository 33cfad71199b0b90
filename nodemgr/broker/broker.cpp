#include "nodemgr/broker/broker.hpp"

#include "nodemgr/broker/reception.hpp"
#include "sisci/local/runtime_dir.hpp"

namespace porpoise::sockets {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kUsualBudget = std::uint64_t{256} << 20;
constexpr std::chrono::microseconds kUsualSpin = 50us;
constexpr std::chrono::microseconds kLongestSpin = 1s;

// A page must fit one packet.
constexpr std::size_t kRowsPerPage = 200;
constexpr std::size_t kLongestProblem = 160;

local::SocketStatus status_of(const Listing& listing, const Context& context) {
  return {.inode = listing.inode,
          .local = listing.route.local.text(),
          .remote = listing.route.remote.text(),
          .far = listing.far,
          .reason = static_cast<std::uint8_t>(listing.reason),
          .sent = listing.sent,
          .received = listing.received,
          .role = static_cast<std::uint8_t>(listing.role),
          .is_on_interface = context.is_on_interface(listing.route)};
}

local::SocketUser user_of(const Client& client) {
  const Result<Rules>& rules = client.rules();
  const std::string problem = rules ? "" : rules.error().message();
  return {client.user().pid, client.user().uid, problem.substr(0, kLongestProblem)};
}

std::uint64_t usual_budget(const nodemgr::Settings& settings) {
  return std::min(kUsualBudget, settings.limits.node_memory / 2);
}

class NodeBroker final : public Broker {
 public:
  NodeBroker(const nodemgr::Resources& node, Ledger ledger)
      : context_{node, std::move(ledger),
                 Policy{.budget = usual_budget(node.settings), .spin = kUsualSpin},
                 Exchange(node, [this](NodeId from, const Question& question) {
                   return std::visit([&](auto& asked) { return reply(from, asked); }, question);
                 })} {}

  Result<> listen() override { return reception_.listen(); }

  void stop(std::function<void()> on_stopped) override {
    context_.is_stopping = true;
    enforce();
    offers_.empty() ? on_stopped() : void(offers_.on_empty = std::move(on_stopped));
  }

  void on_links_changed() override {
    offers_.for_each([](Offer& offer) {
      if (offer.tenancy) {
        offer.tenancy->check_link();
      }
    });
  }

  void note_interface(const std::vector<std::string>& addresses) override {
    context_.interface.clear();
    for (const std::string& text : addresses) {
      if (const auto address = Subnet::parse(text)) {
        context_.interface.push_back(*address);
      }
    }
  }

  Result<std::string> answer(NodeId from, const std::string& question) override {
    return context_.exchange.answer(from, question);
  }

  [[nodiscard]] local::SetSockets usual_settings() const override {
    return {.on = true,
            .budget = usual_budget(context_.node.settings),
            .spin_microseconds = kUsualSpin / std::chrono::microseconds(1),
            .rules = ""};
  }

  local::SocketSummary summary() override {
    std::uint64_t leases = 0;
    offers_.for_each([&](Offer& offer) {
      if (offer.tenancy) {
        offer.tenancy->count();
        ++leases;
      }
    });
    const Ledger& ledger = context_.ledger;
    const auto spin = std::chrono::duration_cast<std::chrono::microseconds>(context_.policy.spin);
    return {.on = ledger->is_off == 0,
            .budget = context_.policy.budget,
            .spin_microseconds = static_cast<std::uint64_t>(spin.count()),
            .rules = context_.policy.rules.text(),
            .memory = context_.memory,
            .leases = leases,
            .fabric_bytes = ledger->fabric_bytes,
            .replayed_bytes = ledger->replayed_bytes,
            .promotions = ledger->promotions,
            .resets = ledger->resets,
            .demotions = {ledger->demotions.begin(),
                          ledger->demotions.begin() + number(Reason::unknown) + 1},
            .datagrams = ledger->datagrams,
            .dropped_datagrams = ledger->dropped_datagrams,
            .resent_datagrams = ledger->resent_datagrams,
            .lost_datagrams = ledger->lost_datagrams,
            .on_interface = count_on_interface()};
  }

  local::SocketPage page(const local::ListSockets& request, std::optional<uid_t> user) override {
    local::SocketPage page;
    const Reception::Clients& clients = reception_.clients();
    std::size_t rows = 0;
    for (auto next = clients.lower_bound(request.program); next != clients.end(); ++next) {
      const Client& client = *next->second;
      if (user && client.user().uid != *user) {
        continue;
      }
      const SocketId first{client.serial() == request.program ? request.socket : 0};
      auto listed = client.listings.lower_bound(first);
      page.programs.push_back(user_of(client));
      for (++rows; listed != client.listings.end() && rows < kRowsPerPage; ++listed, ++rows) {
        page.programs.back().sockets.push_back(status_of(*listed->second, context_));
      }
      if (rows >= kRowsPerPage) {
        const bool is_whole = listed == client.listings.end();
        page.next = is_whole ? local::ListSockets{client.serial() + 1, 0}
                             : local::ListSockets{client.serial(), number(listed->first)};
        break;
      }
    }
    return page;
  }

  Result<> configure(const local::SetSockets& request) override {
    Policy policy = context_.policy;
    if (request.rules) {
      policy.rules = TRY(Rules::parse(*request.rules));
    }
    if (request.spin_microseconds > static_cast<std::uint64_t>(kLongestSpin.count())) {
      return fail(Errc::invalid_argument, "the spin time may be at most {} microseconds",
                  kLongestSpin.count());
    }
    if (request.spin_microseconds) {
      policy.spin = std::chrono::microseconds(*request.spin_microseconds);
    }
    policy.budget = request.budget.value_or(policy.budget);
    context_.policy = std::move(policy);
    if (request.on) {
      context_.ledger->is_off = *request.on ? 0 : 1;
    }
    enforce();
    for (const auto& [serial, client] : reception_.clients()) {
      client->tell({.kind = Message::Kind::reconsider});
    }
    return {};
  }

 private:
  [[nodiscard]] std::uint64_t count_on_interface() const {
    std::uint64_t count = 0;
    for (const auto& [serial, client] : reception_.clients()) {
      if (!context_.interface.empty()) {
        count +=
            static_cast<std::uint64_t>(std::ranges::count_if(client->listings, [&](auto& each) {
              return context_.is_on_interface(each.second->route);
            }));
      }
    }
    return count;
  }

  /// Ends what the policy no longer allows.
  void enforce() {
    std::uint64_t kept = 0;
    offers_.for_each([&](Offer& offer) {
      const auto client = offer.owner.client.lock();
      Reason reason = client ? reception_.objection(*client, offer.party.route) : Reason::none;
      if (reason == Reason::none && offer.tenancy &&
          (kept += offer.tenancy->cost()) > context_.policy.budget) {
        reason = Reason::budget;
      }
      if (reason != Reason::none) {
        offers_.withdraw(offer, reason);
      }
    });
  }

  // A broker speaks only for its own node.
  std::string reply(NodeId from, Announce asked) {
    asked.party.node = from;
    return local::pack(matchmaker_.answer(asked)).bytes;
  }
  std::string reply(NodeId from, Check asked) {
    asked.caller.node = from;
    return local::pack(matchmaker_.answer(asked)).bytes;
  }
  std::string reply(NodeId from, Pair asked) {
    asked.check.caller.node = from;
    return local::pack(matchmaker_.answer(asked)).bytes;
  }
  std::string reply(NodeId /*from*/, const Leave& asked) {
    return local::pack(offers_.on_far_end_leaving(asked)).bytes;
  }
  std::string reply(NodeId /*from*/, const Knock& asked) {
    reception_.pass_on(asked);
    return local::pack(Verdict{}).bytes;
  }

  Context context_;
  Offers offers_{context_};
  Matchmaker matchmaker_{context_, offers_};
  Reception reception_{context_, offers_, matchmaker_};
};

}  // namespace

Result<std::unique_ptr<Broker>> Broker::open(const nodemgr::Resources& node) {
  Ledger ledger = TRY(Ledger::open(node.settings.runtime_dir / local::kPeersDir /
                                   local::node_file(node.settings.node, "ledger")));
  auto broker = std::make_unique<NodeBroker>(node, std::move(ledger));
  TRY(broker->configure(node.settings.sockets));
  return broker;
}

}  // namespace porpoise::sockets
