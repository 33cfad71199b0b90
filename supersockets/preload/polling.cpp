#include "supersockets/preload/polling.hpp"

#include <fcntl.h>

#include <bit>
#include <charconv>

#include "supersockets/preload/mail.hpp"
#include "supersockets/preload/process.hpp"
#include "supersockets/preload/signals.hpp"

namespace porpoise::sockets {
namespace {

/// select() sleeps on through an error or a hang-up that none of a descriptor's sets asks about.
enum class Rules : std::uint8_t { poll, select };

constexpr std::array<short, 3> kAskedBySet{POLLIN, POLLOUT, POLLPRI};
constexpr std::array<short, 3> kCountedBySet{POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR,
                                             POLLPRI};

bool is_in_set(const pollfd& entry, std::size_t set) {
  return (entry.events & kAskedBySet[set]) != 0 && (entry.revents & kCountedBySet[set]) != 0;
}

bool is_of_interest(int fd) {
  const Object* object = table.find(fd);
  return object != nullptr && object->kind != Kind::own &&
         (object->kind == Kind::epoll_set ? !SetRef::of(fd).is_exposed()
                                          : !static_cast<const Socket*>(object)->is_plain());
}

class Polling {
 public:
  Polling(std::span<pollfd> entries, Rules rules)
      : entries_(entries),
        rules_(rules),
        pace_(KernelPace::of(entries.size() << 32 | static_cast<unsigned>(entries.back().fd))) {}

  long run(Duration timeout, const sigset_t* mask) {
    Vigil first{.now = Clock::now()};
    if (look(first)) {
      return result_;
    }
    if (timeout == Duration::zero() && mask == nullptr) {
      check_on_broker_now_and_then();
      Vigil last{.kernel = Vigil::Kernel::has_news, .now = first.now};
      return (!has_asked_kernel_ || first.has_skipped_kernel) && look(last) ? result_ : 0;
    }
    const WaitTerms terms{
        .deadline = deadline_after(timeout, first.now), .spin = first.spin, .mask = mask};
    const Waited waited = await(
        terms, [this](Vigil& vigil) { return look(vigil); }, [] { return true; });
    return waited == Waited::interrupted ? -EINTR : result_;
  }

 private:
  bool look(Vigil& vigil) {
    result_ = 0;
    others_.clear();
    for (pollfd& entry : entries_) {
      if (!look_at_socket(entry, vigil) && entry.fd >= 0) {
        others_.push_back({entry.fd, entry.events, 0});
        entry.revents = kLeftToKernel;
      }
    }
    const bool rings_have_news = result_ != 0;
    const int failure = others_.empty() ? 0 : look_at_others(vigil);
    if (rings_have_news) {
      pace_.note_ring_news();
    }
    result_ = failure != 0 ? -failure : result_;
    return result_ != 0;
  }

  bool look_at_socket(pollfd& entry, Vigil& vigil) {
    entry.revents = 0;
    const SocketUse socket(entry.fd);
    if (socket) {
      socket->tend();
    }
    if (!socket || !socket->is_served()) {
      return false;
    }
    const auto wanted = static_cast<unsigned short>(entry.events);
    entry.revents = static_cast<short>(socket->readiness(wanted, vigil, false).events);
    result_ += counts(entry) ? 1 : 0;
    return true;
  }

  /// Returns 0 or an errno.
  int look_at_others(Vigil& vigil) {
    has_asked_kernel_ = pace_.is_due(vigil) || (vigil.arming && has_uncounted_);
    const int ready = has_asked_kernel_ ? ::poll(others_.data(), others_.size(), 0) : 0;
    const int failure = ready < 0 && errno != EINTR ? errno : 0;
    if (has_asked_kernel_) {
      pace_.note_asked(vigil, ready != 0);
    }
    auto other = others_.begin();
    for (pollfd& entry : entries_) {
      if (entry.revents == kLeftToKernel) {
        entry.revents = (other++)->revents;
        note_other(entry, vigil);
      }
    }
    return failure;
  }

  void note_other(const pollfd& entry, Vigil& vigil) {
    if (counts(entry)) {
      ++result_;
    } else if (entry.revents != 0) {
      has_uncounted_ = true;
      vigil.nap_at_most(std::chrono::milliseconds(10));
    } else if (vigil.arming) {
      vigil.descriptors.push_back(entry);
    }
  }

  [[nodiscard]] bool counts(const pollfd& entry) const {
    return entry.revents != 0 &&
           (rules_ == Rules::poll || (entry.revents & POLLNVAL) != 0 || is_in_set(entry, 0) ||
            is_in_set(entry, 1) || is_in_set(entry, 2));
  }

  static constexpr short kLeftToKernel = -1;

  std::span<pollfd> entries_;
  Rules rules_;
  KernelPace& pace_;
  std::vector<pollfd> others_;
  long result_ = 0;
  bool has_asked_kernel_ = true;
  bool has_uncounted_ = false;
};

/// Whether the wait must be ours. If not, the sockets know that it goes to the kernel.
bool needs_attendance(std::span<const pollfd> entries, Duration timeout, KernelPoll& kernel_poll) {
  bool is_attended = false;
  for (const pollfd& entry : entries) {
    const Object* object = table.find(entry.fd);
    if (object != nullptr && object->kind == Kind::epoll_set) {
      expose_set(entry.fd);
    } else if (object != nullptr && Socket::is_kind(object->kind)) {
      is_attended |= static_cast<const Socket*>(object)->is_attended();
    }
  }
  for (const pollfd* entry = entries.data(); !is_attended && entry != &entries.back() + 1;
       ++entry) {
    if (const SocketUse socket(entry->fd); socket) {
      socket->tend();
      is_attended = socket->is_attended();
      // With one thread nothing happens to the socket meanwhile: a handler ends the wait.
      if (has_threads() && timeout != Duration::zero()) {
        kernel_poll.errands.emplace_back(*socket, Errand::poll);
      }
    }
  }
  if (is_attended) {
    kernel_poll.errands.clear();
  }
  return is_attended;
}

std::optional<long> run_poll(std::span<pollfd> entries, Rules rules, Duration timeout,
                             const sigset_t* mask, KernelPoll& kernel_poll) {
  attend();
  if ((self.maybe_borrowed && is_borrowed()) || !needs_attendance(entries, timeout, kernel_poll)) {
    return std::nullopt;
  }
  return Polling(entries, rules).run(timeout, mask);
}

// ---- select()

using Bits = unsigned long;
constexpr int kBitsPerWord = 64;

Bits* words_of(fd_set* set) { return reinterpret_cast<Bits*>(set); }

/// The kernel reads no further than its table goes, and programs that pass their descriptor limit
/// with an ordinary fd_set rely on that.
int bounded_count(int count) {
  if (count <= FD_SETSIZE || ::fcntl(count - 1, F_GETFD) >= 0) {
    return count;
  }
  const os::Fd status(::open("/proc/self/status", O_RDONLY | O_CLOEXEC));
  std::array<char, 512> text{};
  std::ignore = ::read(status.get(), text.data(), text.size() - 1);
  constexpr std::string_view kLabel = "FDSize:\t";
  int size = std::max(table.end(), FD_SETSIZE);
  if (const auto at = std::string_view(text.data()).find(kLabel); at != std::string_view::npos) {
    std::from_chars(text.data() + at + kLabel.size(), &text.back(), size);
  }
  return std::min(count, size);
}

/// Calls `visit` with each descriptor below `count` that is in a set, and its events.
template <class Visit>
void for_each_selected(const SelectSets& sets, int count, Visit visit) {
  for (int base = 0; base < count; base += kBitsPerWord) {
    std::array<Bits, 3> words{};
    for (std::size_t set = 0; set < words.size(); ++set) {
      words[set] = sets.sets[set] != nullptr ? words_of(sets.sets[set])[base / kBitsPerWord] : 0;
    }
    for (Bits any = words[0] | words[1] | words[2]; any != 0; any &= any - 1) {
      const int bit = std::countr_zero(any);
      int events = 0;
      for (std::size_t set = 0; set < words.size(); ++set) {
        events |= (words[set] >> bit & 1) != 0 ? kAskedBySet[set] : 0;
      }
      if (base + bit < count) {
        visit(base + bit, static_cast<short>(events));
      }
    }
  }
}

long write_back(const SelectSets& sets, int count, std::span<const pollfd> entries) {
  if (std::ranges::any_of(entries, [](auto& entry) { return (entry.revents & POLLNVAL) != 0; })) {
    return -EBADF;
  }
  long ready = 0;
  for (std::size_t set = 0; set < sets.sets.size(); ++set) {
    Bits* const words = words_of(sets.sets[set]);
    if (words == nullptr) {
      continue;
    }
    std::fill_n(words, (count + kBitsPerWord - 1) / kBitsPerWord, 0);
    for (const pollfd& entry : entries) {
      if (is_in_set(entry, set)) {
        words[entry.fd / kBitsPerWord] |= Bits{1} << entry.fd % kBitsPerWord;
        ++ready;
      }
    }
  }
  return ready;
}

std::optional<long> run_select(const SelectSets& sets, Duration timeout, const sigset_t* mask,
                               KernelPoll& kernel_poll) {
  const int count = bounded_count(sets.count);
  std::vector<pollfd> entries;
  entries.reserve(8);
  for_each_selected(sets, count, [&](int fd, short events) { entries.push_back({fd, events, 0}); });
  if (entries.empty()) {
    return std::nullopt;
  }
  const auto result = run_poll(entries, Rules::select, timeout, mask, kernel_poll);
  return result && *result >= 0 ? write_back(sets, count, entries) : result;
}

template <class Run>
std::optional<long> in_waiting_section(const sigset_t* mask, Run run) {
  heed_cancellation();
  std::optional<long> result;
  in_section([&] { result = run(); });
  if (result == -EINTR) {
    deliver_under(mask);
  }
  return result;
}

}  // namespace

std::optional<long> serve_poll(std::span<pollfd> entries, Duration timeout, const sigset_t* mask,
                               KernelPoll& kernel_poll) {
  // With no buffer, or more entries than there can be descriptors, the kernel refuses the call.
  if (self.inside || table.end() == 0 || entries.data() == nullptr ||
      entries.size() > Table::kSize || std::ranges::none_of(entries, is_of_interest, &pollfd::fd)) {
    return std::nullopt;
  }
  return in_waiting_section(
      mask, [&] { return run_poll(entries, Rules::poll, timeout, mask, kernel_poll); });
}

std::optional<long> serve_select(const SelectSets& sets, Duration timeout, const sigset_t* mask,
                                 KernelPoll& kernel_poll) {
  bool is_ours = false;
  if (!self.inside) {
    for_each_selected(sets, std::min(sets.count, table.end()),
                      [&](int fd, short /*events*/) { is_ours |= is_of_interest(fd); });
  }
  if (!is_ours) {
    return std::nullopt;
  }
  return in_waiting_section(mask, [&] { return run_select(sets, timeout, mask, kernel_poll); });
}

}  // namespace porpoise::sockets
