#include "nodemgr/broker/tenancy.hpp"

#include "control/log.hpp"

namespace porpoise::sockets {

os::Clock::duration Tenancy::Stillness::after(std::uint64_t now_value, os::Deadline now) {
  if (std::exchange(value, now_value) != now_value) {
    since = now;
  }
  return now - since;
}

Result<std::shared_ptr<fabric::Connection>> Tenancy::connect(Context& context,
                                                             const local::ConnectionEnd& end) {
  const auto index = static_cast<std::size_t>(end.far.adapter);
  context.fabrics.resize(context.node.adapters.size());
  if (!context.fabrics.at(index)) {
    context.fabrics[index] = TRY(fabric::open_fabric(context.node.adapters[index]->describe(),
                                                     {.node = context.node.settings.node}));
  }
  return context.fabrics[index]->open(end);
}

Tenancy::Tenancy(Parts parts)
    : context_(parts.context),
      connection_(std::move(parts.connection)),
      partner_(std::move(parts.partner)),
      handlers_(std::move(parts.handlers)),
      window_(parts.window),
      listing_(std::move(parts.listing)),
      link_(connection_->link()) {}

Result<> Tenancy::begin(const os::Memory& inbox, const Bell& bell) {
  TRY(os::reserve(inbox));
  TRY(prepare(inbox));
  connection_watch_ =
      TRY(context_.node.loop.watch(connection_->descriptor(), [this] { on_connection_event(); }));
  connection_->attach({.data = bell.doorbell, .room = std::nullopt});
  return {};
}

Result<std::byte*> Tenancy::map(const os::Memory& memory) {
  regions_.push_back(TRY(os::Region::map(memory, {.size = memory.size})));
  memory_.push_back(memory.fd);
  return regions_.back().data();
}

Result<std::byte*> Tenancy::map_own(const os::Memory& memory) {
  cost_ += memory.size;
  context_.memory += memory.size;
  return map(memory);
}

Result<std::byte*> Tenancy::map_far(std::size_t size) {
  if (!connection_->traits().can_map || connection_->far_size() != size ||
      connection_->far_access() != Access::read_write) {
    return fail(Errc::protocol_error, "the connection's memory does not fit a socket's rings");
  }
  const os::Memory memory = connection_->far_memory();
  connection_->drop_far_memory();
  return map(memory);
}

void Tenancy::on_connection_event() {
  const std::optional<fabric::Notice> notice = connection_->receive();
  if (notice && notice->is_last()) {
    connection_watch_.reset();
  }
  notice ? on_notice(*notice) : check_link();
}

bool Tenancy::lend() {
  const fabric::Pull pull = connection_->pull();
  if (!pull.fd) {
    return false;
  }
  is_lent_ = true;
  if (context_.is_on_interface(listing_->route) &&
      !std::exchange(context_.has_warned_of_interface, true)) {
    log_warning(
        fmt::format("{} talks to {} by dis0's addresses, so it has no path to fall back on if the "
                    "fabric fails; "
                    "`porpoise sockets` marks all such sockets",
                    listing_->route.local.text(), listing_->route.remote.text()));
  }
  ++context_.ledger->promotions;
  listing_->far = partner_.far;
  listing_->reason = Reason::none;
  memory_.push_back(pull.fd);
  const auto spin = static_cast<std::uint32_t>(context_.policy.spin.count());
  handlers_.tell_program({.kind = Message::Kind::lease,
                          .coherent = connection_->traits().coherent,
                          .pull_name = pull.request != 0 ? 0 : partner_.terms.bell_name,
                          .pull_request = pull.request,
                          .window = window_,
                          .far_window = partner_.terms.window,
                          .spin_nanoseconds = spin},
                         std::exchange(memory_, {}));
  return true;
}

void Tenancy::end_with(Reason reason, std::uint64_t consumed) {
  count();
  if (is_lent_) {
    ++context_.ledger->demotions.at(number(reason));
  }
  listing_->far.reset();
  connection_watch_.reset();
  handlers_.on_finished(reason, consumed);
}

bool Tenancy::link_is_intact() const {
  const fabric::LinkState now = connection_->link();
  return now.up && !now.revoked && now.changes == link_.changes;
}

bool Tenancy::has_lower_link() const {
  const auto lower = std::span(context_.node.adapters).first(number(partner_.far.adapter));
  return std::any_of(lower.begin(), lower.end(), [this](const auto& adapter) {
    return adapter->check_link(partner_.far.node).has_value();
  });
}

void Tenancy::check_link() {
  if (!link_is_intact()) {
    leave(Reason::link_down, false);
  }
}

std::optional<Reason> Tenancy::outlived(std::uint64_t traffic, os::Deadline now) {
  using namespace std::chrono_literals;
  if (!link_is_intact()) {
    return Reason::link_down;
  }
  if (const bool could_return = has_lower_link();
      lower_links_.after(could_return ? 1 : 0, now) >= 1s && could_return) {
    return Reason::link_returned;
  }
  const auto idle_limit = now - context_.short_of_memory < 2s ? 1s : 10s;
  return traffic_.after(traffic, now) >= idle_limit ? std::optional(Reason::idle) : std::nullopt;
}

std::uint64_t Tenancy::catch_up(std::uint64_t& counted, std::uint64_t said) {
  // A program can say anything here, so a count moves only forwards, and by what is possible.
  constexpr std::uint64_t kLargestStep = std::uint64_t{1} << 44;
  const std::uint64_t more = said - counted < kLargestStep ? said - counted : 0;
  counted += more;
  return more;
}

void Tenancy::count_bytes(std::uint64_t sent, std::uint64_t received) {
  listing_->sent += sent;
  listing_->received += received;
  context_.ledger->fabric_bytes += sent;
  if (partner_.far.node != context_.node.settings.node) {
    context_.node.adapters.at(number(partner_.far.adapter))->count_bytes(sent);
  }
}

}  // namespace porpoise::sockets
