// What the machine can do without Porpoise.
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <atomic>
#include <cerrno>

#include "bench/ping_pong.hpp"
#include "bench/throughput.hpp"
#include "bench/word_watcher.hpp"
#include "bench/workloads/workloads.hpp"
#include "sisci/os/bytes.hpp"
#include "sisci/os/fd.hpp"
#include "sisci/os/unix_socket.hpp"

namespace porpoise::bench {
namespace {

// A page apart, so that no prefetcher couples the two lines.
struct alignas(4096) Line {
  std::atomic<std::uint64_t> word;
};
using Lines = std::array<Line, 2>;

class CacheLineLink {
 public:
  CacheLineLink(Side& side, Lines& lines)
      : in_(&lines[side.leads() ? 0 : 1]), out_(&lines[side.leads() ? 1 : 0]), watcher_(side) {}

  Result<> send(const Payload& payload, std::uint64_t serial) {
    out_->word.store(payload.head(serial), std::memory_order_release);
    return {};
  }

  Result<> receive(const Payload& payload, std::uint64_t serial) {
    const std::uint64_t head =
        TRY(watcher_.next([in = in_] { return in->word.load(std::memory_order_acquire); }));
    return payload.check(bytes_of(head), serial);
  }

 private:
  Line* in_;
  Line* out_;
  WordWatcher watcher_;
};

// A blocking write and a blocking read of one word, which an eventfd and a socket both carry.
class DescriptorLink {
 public:
  DescriptorLink(const os::Fd& in, const os::Fd& out) : in_(in.get()), out_(out.get()) {}

  Result<> send(const Payload& payload, std::uint64_t serial) const {
    const std::uint64_t head = payload.head(serial);
    if (::write(out_, &head, sizeof head) < 0) {
      return fail_errno(errno, "write to the other side");
    }
    return {};
  }

  Result<> receive(const Payload& payload, std::uint64_t serial) const {
    std::array<std::byte, Payload::kHeadSize> message{};
    const ssize_t size = ::read(in_, message.data(), message.size());
    if (size < 0) {
      return fail_errno(errno, "read from the other side");
    }
    return payload.check(message, static_cast<std::size_t>(size), serial);
  }

 private:
  int in_;
  int out_;
};

Result<os::SharedFd> make_eventfd() {
  os::Fd fd(::eventfd(0, EFD_CLOEXEC));
  if (!fd) {
    return fail_errno(errno, "create an eventfd");
  }
  return os::share(std::move(fd));
}

Result<Figures> run_memcpy(Side& side) {
  if (!side.leads()) {
    return measure_transfers(side, {}, {});
  }
  const Buffer source(side.parameters().size);
  const Buffer destination(side.parameters().size);
  const TransferEnds ends{.source = source.bytes(), .destination = destination.bytes()};
  return measure_transfers(side, ends, [&](std::uint64_t times) -> Result<> {
    for (; times > 0; --times) {
      std::memcpy(destination.bytes().data(), ends.source.data(), ends.source.size());
      std::atomic_signal_fence(std::memory_order_seq_cst);  // Or the compiler may copy only once.
    }
    return {};
  });
}

}  // namespace

Result<Workload> bare_cache_line_ping_pong() {
  void* memory =
      ::mmap(nullptr, sizeof(Lines), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    return fail_errno(errno, "map two shared pages");
  }
  const std::shared_ptr<Lines> lines(std::construct_at(static_cast<Lines*>(memory)),
                                     [](Lines* mapped) { ::munmap(mapped, sizeof(Lines)); });
  return Workload{
      .run = [lines](Side& side) { return ping_pong(side, CacheLineLink(side, *lines)); }};
}

Result<Workload> bare_eventfd_ping_pong() {
  const os::SharedFd ping = TRY(make_eventfd());
  const os::SharedFd pong = TRY(make_eventfd());
  return Workload{.run = [ping, pong](Side& side) {
    return ping_pong(side,
                     side.leads() ? DescriptorLink(*pong, *ping) : DescriptorLink(*ping, *pong));
  }};
}

Result<Workload> bare_socket_ping_pong() {
  auto ends = TRY(os::socket_pair(SOCK_STREAM));
  const os::SharedFd leader_end = os::share(std::move(ends.first));
  const os::SharedFd follower_end = os::share(std::move(ends.second));
  return Workload{.run = [leader_end, follower_end](Side& side) {
    const os::Fd& end = side.leads() ? *leader_end : *follower_end;
    return ping_pong(side, DescriptorLink(end, end));
  }};
}

Workload bare_memcpy() { return {.run = run_memcpy}; }

}  // namespace porpoise::bench
