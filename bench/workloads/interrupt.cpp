// The workloads of interrupts and data interrupts.
#include <porpoise/interrupt.hpp>

#include "bench/ping_pong.hpp"
#include "bench/segment_pair.hpp"
#include "bench/workloads/workloads.hpp"

namespace porpoise::bench {
namespace {

// An interrupt on each side, connected to by the other.
template <class Local, class Remote>
struct InterruptPair {
  static Result<InterruptPair> open(Side& side) {
    auto local = std::make_shared<Local>(TRY(Local::create(side.session(), kAnyId)));
    const InterruptId peer_id = TRY(side.trade(local->id()));
    auto remote = TRY(Remote::connect(side.session(), side.peer(), peer_id, side.route()));
    auto tripwire = TRY(open_tripwire(side, [local] { local->remove(); }));
    return InterruptPair{std::move(local), std::move(remote), std::move(tripwire)};
  }

  std::shared_ptr<Local> local;
  Remote remote;
  SegmentPair tripwire;
};

Failure explain_failed_wait(const Error& error) {
  return error.code() == Errc::cancelled ? tripped() : Failure(error);
}

class PlainLink {
 public:
  using Pair = InterruptPair<Interrupt, RemoteInterrupt>;

  explicit PlainLink(Pair pair) : pair_(std::move(pair)) {}

  Result<> send(const Payload& /*payload*/, std::uint64_t /*serial*/) {
    return pair_.remote.trigger();
  }

  Result<> receive(const Payload& /*payload*/, std::uint64_t serial) const {
    const auto count = pair_.local->wait();
    if (!count) {
      return explain_failed_wait(count.error());
    }
    if (*count != 1) {
      return fail(Errc::protocol_error, "trigger {} arrived {} times", serial, *count);
    }
    return {};
  }

 private:
  Pair pair_;
};

class DataLink {
 public:
  using Pair = InterruptPair<DataInterrupt, RemoteDataInterrupt>;

  DataLink(Pair pair, std::size_t size) : pair_(std::move(pair)), message_(size) {}

  Result<> send(const Payload& payload, std::uint64_t serial) {
    payload.write(message_.bytes(), serial);
    if (TRY(pair_.remote.trigger(message_.bytes())) == Push::full) {
      return fail(Errc::protocol_error, "a data interrupt was full with no message waiting");
    }
    return {};
  }

  Result<> receive(const Payload& payload, std::uint64_t serial) const {
    const auto received = pair_.local->wait(message_.bytes());
    if (!received) {
      return explain_failed_wait(received.error());
    }
    return payload.check(message_.bytes(), received->size, serial);
  }

 private:
  Pair pair_;
  Buffer message_;
};

Result<Figures> run_plain(Side& side) {
  return ping_pong(side, PlainLink(TRY(PlainLink::Pair::open(side))));
}

Result<Figures> run_with_data(Side& side) {
  return ping_pong(side, DataLink(TRY(DataLink::Pair::open(side)), side.parameters().size));
}

}  // namespace

Workload interrupt_ping_pong(Waiting waiting) { return {.run = run_plain, .waiting = waiting}; }
Workload data_interrupt_ping_pong() { return {.run = run_with_data}; }

}  // namespace porpoise::bench
