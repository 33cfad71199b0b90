#include "supersockets/preload/epolling.hpp"

#include <algorithm>
#include <climits>

#include "supersockets/preload/mail.hpp"
#include "supersockets/preload/process.hpp"
#include "supersockets/preload/signals.hpp"
#include "supersockets/preload/socket.hpp"

namespace porpoise::sockets {
namespace {

class Epolling {
 public:
  Epolling(const SetRef& set, const EpollWait& call)
      : set_(set),
        call_(call),
        events_(call.events, static_cast<std::size_t>(call.room)),
        pace_(KernelPace::of(static_cast<unsigned>(call.set_fd))) {}
  Epolling(const Epolling&) = delete;
  Epolling& operator=(const Epolling&) = delete;
  ~Epolling() { wake_up(); }

  long run(Duration timeout) {
    Vigil first{.now = Clock::now()};
    if (look(first)) {
      return result();
    }
    if (timeout == Duration::zero()) {
      check_on_broker_now_and_then();
      Vigil last{.kernel = Vigil::Kernel::has_news, .now = first.now};
      return (!has_asked_kernel_ || first.has_skipped_kernel) && look(last) ? result() : 0;
    }
    const WaitTerms terms{
        .deadline = deadline_after(timeout, first.now), .spin = first.spin, .mask = call_.mask};
    const Waited waited = await(
        terms, [this](Vigil& vigil) { return look(vigil); }, [] { return true; });
    return waited == Waited::interrupted ? -EINTR : result();
  }

 private:
  [[nodiscard]] long result() const { return found_ != 0 ? static_cast<long>(found_) : error_; }
  [[nodiscard]] bool is_full() const { return found_ == events_.size(); }

  bool look(Vigil& vigil) {
    wake_up();
    set_.refresh(members_);
    const std::uint64_t controls = set_.controls();
    // The kernel takes its turn like one more member.
    const std::size_t places = members_.sockets.size() + 1;
    std::size_t place = set_.turn() % places;
    std::size_t visited = 0;
    bool rings_have_news = false;
    for (; visited < places && !is_full(); ++visited, place = place + 1 < places ? place + 1 : 0) {
      if (place < members_.sockets.size()) {
        rings_have_news |= look_at(*members_.sockets[place], vigil);
      } else {
        look_at_kernel(vigil);
      }
    }
    if (!edges_in_kernel_.empty()) [[unlikely]] {
      fetch_edges_and_take_over(vigil);
    }
    if (is_full()) {
      set_.advance_turn(visited);
    }
    if (rings_have_news && set_.controls() != controls) [[unlikely]] {
      merge_repeats();
    }
    if (rings_have_news) {
      pace_.note_ring_news();
    }
    if (vigil.arming && result() == 0) {
      vigil.descriptors.push_back({.fd = call_.set_fd, .events = POLLIN, .revents = 0});
      is_asleep_ = true;
      vigil.nap_at_most(set_.begin_sleep(members_, vigil.bells) ? kNoLimit : Duration::zero());
    }
    return result() != 0;
  }

  bool look_at(Socket& member, Vigil& vigil) {
    const SocketUse socket(member);
    if (socket) {
      socket->tend();
    }
    const std::size_t before = found_;
    bool belongs = false;
    for (Registration& each : socket ? socket->registrations().all() : std::span<Registration>()) {
      belongs |= each.set == set_;
      if (each.set == set_ && !each.in_kernel && !each.spent && !is_full()) {
        report(each, socket->readiness(each.event.events, vigil, each.is_edge_triggered()));
      } else if (each.set == set_ && each.awaits_wait() && socket->is_served()) [[unlikely]] {
        Vigil aside;
        edges_in_kernel_.push_back(
            {&member, socket->id(), each.fd, socket->readiness(each.event.events, aside, true)});
      }
    }
    if (socket && (!belongs || !socket->is_attended())) {
      set_.remove_member(member);
    } else if (!socket) {
      remove_closed(member);
    }
    return found_ != before;
  }

  /// Once the kernel has no edge left, what was ready before we asked counts as reported.
  void fetch_edges_and_take_over(Vigil& vigil) {
    // The kernel would repeat the levels that it has just reported.
    const bool may_ask = !is_full() && !kernel_had_news_;
    if (may_ask) {
      look_at_kernel({.kernel = Vigil::Kernel::has_news, .now = vigil.now});
    }
    for (const EdgeInKernel& edge : std::exchange(edges_in_kernel_, {})) {
      const SocketUse socket(*edge.socket);
      if (!may_ask || is_full() || !socket || socket->id() != edge.id || !socket->is_served()) {
        continue;
      }
      for (Registration& each : socket->registrations().all()) {
        if (each.set == set_ && each.fd == edge.fd && each.awaits_wait()) {
          each.take_from_kernel(edge.before);
        }
      }
      socket->tend();
    }
    vigil.nap_at_most(Duration::zero());
  }

  /// A socket that has moved between the kernel and its rings during a look may have been reported
  /// by both. Nothing but its data tells the kernel's event apart, for the program too.
  void merge_repeats() {
    const std::span all = events_.first(found_);
    for (epoll_event& event : all) {
      const bool is_from_ring =
          &event < from_kernel_.data() || &event >= from_kernel_.data() + from_kernel_.size();
      const auto twin = std::ranges::find_if(from_kernel_, [&](const epoll_event& other) {
        return is_from_ring && other.data.u64 == event.data.u64;
      });
      if (twin != from_kernel_.end()) {
        twin->events |= event.events;
        event.events = 0;
      }
    }
    found_ -= static_cast<std::size_t>(
        all.end() - std::remove_if(all.begin(), all.end(),
                                   [](const epoll_event& each) { return each.events == 0; }));
  }

  void remove_closed(Socket& member) {
    const std::lock_guard hold(member.lock);
    if (!member.is_open()) {
      set_.remove_member(member);
    }
  }

  void report(Registration& registration, const Readiness& readiness) {
    if (const std::uint32_t events = registration.take(readiness); events != 0) {
      events_[found_++] = {.events = events, .data = registration.event.data};
    }
  }

  void look_at_kernel(const Vigil& vigil) {
    has_asked_kernel_ = pace_.is_due(vigil);
    if (!has_asked_kernel_) {
      return;
    }
    const std::span room = events_.subspan(found_);
    const long count =
        from_libc(::epoll_wait(call_.set_fd, room.data(), static_cast<int>(room.size()), 0));
    kernel_had_news_ = count != 0;
    pace_.note_asked(vigil, kernel_had_news_);
    if (count < 0) {
      error_ = count;
    } else {
      from_kernel_ = room.first(set_.without_recall(room.first(static_cast<std::size_t>(count))));
      found_ += from_kernel_.size();
    }
  }

  void wake_up() {
    if (std::exchange(is_asleep_, false)) {
      set_.end_sleep();
    }
  }

  struct EdgeInKernel {
    Socket* socket;
    SocketId id;
    int fd;
    Readiness before;
  };

  SetRef set_;
  const EpollWait& call_;
  std::span<epoll_event> events_;
  KernelPace& pace_;
  SetRef::Members members_;
  std::size_t found_ = 0;
  std::span<epoll_event> from_kernel_;  // Among those found.
  long error_ = 0;
  std::vector<EdgeInKernel> edges_in_kernel_;
  bool has_asked_kernel_ = false;
  bool kernel_had_news_ = false;
  bool is_asleep_ = false;
};

/// Lets the set call back a thread that waits in the kernel alone.
class KernelWait {
 public:
  explicit KernelWait(const SetRef& set) : set_(set) {}
  KernelWait(const KernelWait&) = delete;
  KernelWait& operator=(const KernelWait&) = delete;
  ~KernelWait() noexcept(false) {
    if (ticket_) {
      in_section([this] { set_.leave_kernel(*ticket_); });
    }
  }

  /// False if the set has members, and the wait must be ours.
  bool begin(Duration timeout) {
    if (set_.has_members() || !has_threads() || timeout == Duration::zero()) {
      return !set_.has_members();
    }
    ticket_ = set_.enter_kernel();
    return ticket_ || !set_.is_open();
  }

 private:
  const SetRef& set_;
  std::optional<std::uint32_t> ticket_;
};

}  // namespace

std::optional<long> serve_epoll_control(int set_fd, int operation, int fd,
                                        const epoll_event* event) {
  const bool is_well_formed =
      operation == EPOLL_CTL_DEL ||
      ((operation == EPOLL_CTL_ADD || operation == EPOLL_CTL_MOD) && event != nullptr);
  if (self.inside || table.find(fd) == nullptr || !is_well_formed) {
    return std::nullopt;
  }
  const Section section;
  expose_set(fd);
  const SetRef set = SetRef::of(set_fd);
  if (!set.is_open() || (self.maybe_borrowed && is_borrowed())) {
    pin_socket(fd, Reason::epoll);
    return std::nullopt;
  }
  attend();
  const SocketUse socket(fd);
  if (!socket) {
    return std::nullopt;
  }
  return socket->control_epoll(set, operation, fd,
                               operation != EPOLL_CTL_DEL ? *event : epoll_event{});
}

int serve_epoll_wait(const EpollWait& call, const std::function<int()>& in_kernel) {
  const SetRef set = SetRef::of(call.set_fd);
  if (self.inside || !set.is_open() || call.events == nullptr || call.room <= 0 ||
      call.room > INT_MAX / static_cast<int>(sizeof(epoll_event))) {
    return in_kernel();
  }
  heed_cancellation();
  std::optional<long> result;
  Duration timeout = call.timeout;
  {
    KernelWait kernel_wait(set);
    in_section([&] {
      if (self.maybe_borrowed && is_borrowed()) {
        return;
      }
      adopt_if_inherited(set);
      attend();
      set.note_wait();
      if (!kernel_wait.begin(timeout)) {
        result = Epolling(set, call).run(timeout);
      }
    });
    if (!result) {
      const Time start = has_threads() && timeout != kNoLimit ? Clock::now() : Time();
      const int count = in_kernel();
      const std::size_t kept =
          count > 0 ? set.without_recall({call.events, static_cast<std::size_t>(count)}) : 0;
      if (count <= 0 || kept != 0) {
        return count <= 0 ? count : static_cast<int>(kept);
      }
      timeout = start != Time() ? std::max(timeout - (Clock::now() - start), Duration()) : timeout;
    }
  }
  if (!result) {
    in_section([&] { result = Epolling(set, call).run(timeout); });
  }
  if (result == -EINTR) {
    deliver_under(call.mask);
  }
  return static_cast<int>(to_libc(*result));
}

}  // namespace porpoise::sockets
