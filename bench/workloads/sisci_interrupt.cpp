// The C API's twins of the workloads in interrupt.cpp.
#include "bench/ping_pong.hpp"
#include "bench/segment_pair.hpp"
#include "bench/workloads/sisci_segments.hpp"
#include "bench/workloads/workloads.hpp"

namespace porpoise::bench {
namespace {

using sci::kNoFlags;

// An interrupt on each side, connected to by the other. The two kinds are set up alike.
template <class Local, class Remote, auto Create, auto Connect, auto Remove>
struct SisciInterrupts {
  static Result<SisciInterrupts> open(Side& side) {
    const unsigned adapter = number(side.parameters().adapter);
    const unsigned peer = number(side.peer());
    auto descriptor = TRY(sci::open_descriptor());
    Local local = nullptr;
    unsigned id = 0;
    TRY(sci::checked("creating an interrupt", [&](sci_error_t* error) {
      Create(descriptor.get(), &local, adapter, &id, nullptr, nullptr, kNoFlags, error);
    }));
    const unsigned peer_id = TRY(side.trade(id));
    Remote remote = nullptr;
    TRY(sci::checked("connecting to an interrupt", [&](sci_error_t* error) {
      Connect(descriptor.get(), &remote, peer, adapter, peer_id, SCI_INFINITE_TIMEOUT, kNoFlags,
              error);
    }));
    auto tripwire = TRY(open_tripwire(side, [local] { sci::Release<Remove>()(local); }));
    return SisciInterrupts{std::move(descriptor), local, remote, std::move(tripwire)};
  }

  sci::Descriptor descriptor;
  Local local;
  Remote remote;
  SegmentPair tripwire;
};

// The tripwire removes the interrupt, either during a wait or before it.
Failure explain_failed_sisci_wait(const Error& error) {
  const bool removed = error.code() == Errc::cancelled || error.code() == Errc::invalid_argument;
  return removed ? tripped() : Failure(error);
}

class SisciPlainLink {
 public:
  using Pair = SisciInterrupts<sci_local_interrupt_t, sci_remote_interrupt_t, SCICreateInterrupt,
                               SCIConnectInterrupt, SCIRemoveInterrupt>;

  explicit SisciPlainLink(Pair pair) : pair_(std::move(pair)) {}

  Result<> send(const Payload& /*payload*/, std::uint64_t /*serial*/) const {
    return SCI_CALL(SCITriggerInterrupt, pair_.remote, kNoFlags);
  }

  Result<> receive(const Payload& /*payload*/, std::uint64_t /*serial*/) const {
    const auto woken = SCI_CALL(SCIWaitForInterrupt, pair_.local, SCI_INFINITE_TIMEOUT, kNoFlags);
    if (!woken) {
      return explain_failed_sisci_wait(woken.error());
    }
    return {};
  }

 private:
  Pair pair_;
};

class SisciDataLink {
 public:
  using Pair =
      SisciInterrupts<sci_local_data_interrupt_t, sci_remote_data_interrupt_t,
                      SCICreateDataInterrupt, SCIConnectDataInterrupt, SCIRemoveDataInterrupt>;

  SisciDataLink(Pair pair, std::size_t size) : pair_(std::move(pair)), message_(size) {}

  Result<> send(const Payload& payload, std::uint64_t serial) const {
    const Bytes message = message_.bytes();
    payload.write(message, serial);
    return SCI_CALL(SCITriggerDataInterrupt, pair_.remote, message.data(),
                    static_cast<unsigned>(message.size()), kNoFlags);
  }

  Result<> receive(const Payload& payload, std::uint64_t serial) const {
    const Bytes message = message_.bytes();
    auto length = static_cast<unsigned>(message.size());
    const auto woken = SCI_CALL(SCIWaitForDataInterrupt, pair_.local, message.data(), &length,
                                SCI_INFINITE_TIMEOUT, kNoFlags);
    if (!woken) {
      return explain_failed_sisci_wait(woken.error());
    }
    return payload.check(message, length, serial);
  }

 private:
  Pair pair_;
  Buffer message_;
};

Result<Figures> run_sisci_plain(Side& side) {
  return ping_pong(side, SisciPlainLink(TRY(SisciPlainLink::Pair::open(side))));
}

Result<Figures> run_sisci_with_data(Side& side) {
  auto pair = TRY(SisciDataLink::Pair::open(side));
  return ping_pong(side, SisciDataLink(std::move(pair), side.parameters().size));
}

}  // namespace

Workload sisci_interrupt(Waiting waiting) {
  return {.run = run_sisci_plain, .waiting = waiting, .uses_c_api = true};
}

Workload sisci_data_interrupt() { return {.run = run_sisci_with_data, .uses_c_api = true}; }

}  // namespace porpoise::bench
