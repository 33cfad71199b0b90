// A tenancy while its rings are in use. demotion.cpp has the rest.
#include "supersockets/broker/tenancy.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

using namespace std::chrono_literals;

Result<os::Memory> make_control_block(std::size_t size) {
  os::Fd fd(::memfd_create("porpoise-socket", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd || ::fallocate(fd.get(), 0, 0, static_cast<off_t>(size)) != 0 ||
      ::fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return fail_errno(errno, "make a socket's control block");
  }
  return os::Memory{.fd = os::share(std::move(fd)), .size = size};
}

Result<fabric::Fabric*> fabric_of(Context& context, AdapterNo adapter) {
  const auto index = static_cast<std::size_t>(adapter);
  context.fabrics.resize(context.node.adapters.size());
  if (!context.fabrics.at(index)) {
    context.fabrics[index] =
        TRY(fabric::open_fabric(context.node.adapters[index]->describe(),
                                context.node.settings.node, os::Residency::on_demand));
  }
  return context.fabrics[index].get();
}

}  // namespace

os::Clock::duration Tenancy::Stillness::after(std::uint64_t now_value, os::Deadline now) {
  if (std::exchange(value, now_value) != now_value) {
    since = now;
  }
  return now - since;
}

Result<std::unique_ptr<Tenancy>> Tenancy::open(Context& context, const local::ConnectionEnd& end,
                                               const Bell& bell) {
  auto connection = TRY(TRY(fabric_of(context, end.far.adapter))->open(end));
  auto tenancy = std::make_unique<Tenancy>(context, std::move(connection));
  TRY(tenancy->map(end.inbox));
  tenancy->connection_->attach({.data = bell.doorbell, .room = std::nullopt});
  return tenancy;
}

Tenancy::Tenancy(Context& context, std::shared_ptr<fabric::Connection> connection)
    : context_(context), connection_(std::move(connection)), link_(connection_->link()) {}

Tenancy::~Tenancy() { context_.memory -= cost_; }

Result<> Tenancy::map(const os::Memory& inbox) {
  const bool coherent = connection_->traits().coherent;
  if (!connection_->traits().can_map || connection_->far_size() != kInboxBytes ||
      connection_->far_access() != Access::read_write) {
    return fail(Errc::protocol_error, "the connection's memory does not fit a socket's rings");
  }
  TRY(os::reserve(inbox));
  const os::Memory control = TRY(make_control_block(control_bytes(coherent)));
  for (const os::Memory& memory : {control, inbox, connection_->far_memory()}) {
    regions_.at(memory_.size()) = TRY(os::Region::map(memory, {.size = memory.size}));
    memory_.push_back(memory.fd);
  }
  connection_->drop_far_memory();
  end_ = End::over(regions_[0].data(), regions_[1].data(), regions_[2].data(), coherent);
  cost_ = kInboxBytes + control.size;
  context_.memory += cost_;
  return {};
}

Result<> Tenancy::begin(int socket, std::uint32_t window, Partner partner,
                        std::shared_ptr<Listing> listing, Handlers handlers) {
  socket_ = socket;
  window_ = window;
  partner_ = std::move(partner);
  listing_ = std::move(listing);
  handlers_ = std::move(handlers);
  // By edge, since the bytes that are there are the program's to read.
  socket_events_.reset(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event news{.events = EPOLLIN | EPOLLRDHUP | EPOLLPRI | EPOLLET, .data = {}};
  if (::epoll_ctl(socket_events_.get(), EPOLL_CTL_ADD, socket, &news) != 0) {
    return fail_errno(errno, "watch a socket");
  }
  os::EventLoop& loop = context_.node.loop;
  socket_watch_ = TRY(loop.watch(socket_events_.get(), [this] { on_socket_event(); }));
  connection_watch_ = TRY(loop.watch(connection_->descriptor(), [this] { on_notice(); }));
  return {};
}

void Tenancy::on_notice() {
  using enum fabric::Notice::Kind;
  const std::optional<fabric::Notice> notice = connection_->receive();
  if (notice && notice->is_last()) {
    connection_watch_.reset();
    far_broker_is_lost_ = notice->kind == lost;
  }
  if (!notice) {
    check_link();
  } else if (notice->kind == attached && !is_lent_ && !leaving_since_) {
    lend();
  } else if (end_.is_leaving()) {
    leave(leaving_reason(end_));
  } else {
    leave(!link_is_intact() ? Reason::link_down : Reason::manager_lost);
  }
}

void Tenancy::lend() {
  const fabric::Pull pull = connection_->pull();
  if (!pull.fd) {
    return leave(Reason::descriptors);
  }
  is_lent_ = true;
  ++context_.ledger->promotions;
  listing_->far = partner_.far;
  listing_->reason = Reason::none;
  memory_.push_back(pull.fd);
  const auto spin = static_cast<std::uint32_t>(context_.policy.spin.count());
  handlers_.tell_program({.kind = Message::Kind::lease,
                          .coherent = end_.coherent,
                          .pull_name = pull.request != 0 ? 0 : partner_.terms.bell_name,
                          .pull_request = pull.request,
                          .window = window_,
                          .far_window = partner_.terms.window,
                          .spin_nanoseconds = spin},
                         std::exchange(memory_, {}));
}

void Tenancy::on_socket_event() {
  epoll_event news{};
  if (::epoll_wait(socket_events_.get(), &news, 1, 0) != 1) {
    return;
  }
  if (leaving_since_) {
    advance();
  } else if (was_bypassed()) {
    // Among bytes that went through the ring, there is no telling where these belong.
    end_.near->head.sent != 0 ? abort() : leave(Reason::system_call);
  } else if (news.events != EPOLLIN) {
    leave(end_.is_leaving() ? leaving_reason(end_) : Reason::tcp_event);
  }
}

bool Tenancy::was_bypassed() const {
  const auto start = end_.near->requests.start.load();
  return start && tcp::arrived(socket_) > *start && !end_.is_leaving();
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
    leave(Reason::link_down);
  }
}

void Tenancy::count() {
  // A program can say anything here, so a count moves only forwards, and by what is possible.
  constexpr std::uint64_t kLargestStep = std::uint64_t{1} << 44;
  const auto step = [](std::uint64_t& counted, std::uint64_t now) {
    const std::uint64_t more = now - counted < kLargestStep ? now - counted : 0;
    counted += more;
    return more;
  };
  const std::uint64_t sent = step(counted_sent_, end_.control->sent);
  listing_->sent += sent;
  context_.ledger->fabric_bytes += sent;
  if (partner_.far.node != context_.node.settings.node) {
    context_.node.adapters.at(number(partner_.far.adapter))->count_bytes(sent);
  }
  listing_->received += step(counted_received_, end_.near->consumed & ~kFrozen);
}

std::optional<Reason> Tenancy::reason_to_leave(os::Deadline now) {
  if (end_.is_leaving()) {
    return leaving_reason(end_);
  }
  if (!link_is_intact()) {
    return Reason::link_down;
  }
  if (const bool could_return = has_lower_link();
      lower_links_.after(could_return ? 1 : 0, now) >= 1s && could_return) {
    return Reason::link_returned;
  }
  const std::uint64_t credit = end_.near->credit.consumed;
  const bool is_full = counted_sent_ > credit && counted_sent_ - credit > window_ - window_ / 4;
  // A demotion would refill TCP's backlog, so one hiccup in each draining would keep us off the
  // ring.
  const bool is_behind_tcp = is_full && credit == 0 && tcp::queued(socket_) != 0;
  const auto patience = is_behind_tcp ? 500ms : 50ms;
  // TCP would have taken far more, and the reader may be waiting for the writer to finish.
  if (credit_.after(is_full ? end_.far_progress() : UINT64_MAX, now) >= patience && is_full) {
    return Reason::stalled;
  }
  // The program may be waiting for them in a way that we do not see.
  const bool has_unread = unconsumed(end_) != 0;
  const std::uint64_t taken =
      has_unread && counted_received_ == 0 ? tcp::taken(socket_) : counted_received_;
  if (reading_.after(has_unread ? taken : UINT64_MAX, now) >= 1s && has_unread) {
    return Reason::unread;
  }
  const auto idle_limit = now - context_.short_of_memory < 2s ? 1s : 10s;
  return traffic_.after(counted_sent_ + counted_received_, now) >= idle_limit
             ? std::optional(Reason::idle)
             : std::nullopt;
}

void Tenancy::tick(os::Deadline now) {
  count();
  if (leaving_since_) {
    advance();
  } else if (const auto reason = reason_to_leave(now)) {
    leave(*reason);
  }
}

}  // namespace porpoise::sockets
