#include "sisci/interrupt/interrupt_core.hpp"
#include "sisci/session/handles.hpp"

namespace porpoise {
namespace {

using detail::Duplex;
using detail::Handles;
using detail::InterruptCore;
using detail::Step;
using local::Kind;

Result<std::shared_ptr<Duplex>> open_lane(const Session& session, NodeId node, Kind kind,
                                          InterruptId id, const ConnectOptions& options) {
  auto core = TRY(detail::share(session));
  const detail::PathRequest request{
      {node, options.adapter}, {kind, number(id)}, detail::interrupt_greeting(kind), {}};
  const detail::OpenPath open = TRY(dial_path(*core, request, options.wait.deadline()));
  auto lane = std::make_shared<Duplex>(std::move(core), open, os::Clock::duration::zero());
  TRY(lane->start({}));
  return lane;
}

int descriptor_of(const InterruptCore* core) { return core != nullptr ? core->descriptor() : -1; }

}  // namespace

Result<Interrupt> Interrupt::create(const Session& session, std::optional<InterruptId> id,
                                    const Permissions& permissions) {
  return Handles::own<Interrupt>(
      TRY(InterruptCore::create(TRY(detail::share(session)), Kind::interrupt, id, permissions)));
}

Result<std::uint64_t> Interrupt::wait(Timeout timeout) {
  return Handles::with(*this, [&](auto& core) { return core.wait_for_count(timeout); });
}

Result<> Interrupt::on_trigger(std::function<void(std::uint64_t)> callback) {
  return Handles::with(*this, [&](auto& core) { return core.on_count(std::move(callback)); });
}

bool Interrupt::arm() {
  return Handles::with(*this, [](auto& core) { return core.arm_for_poll(); });
}

int Interrupt::descriptor() const { return descriptor_of(Handles::get(*this)); }

void Interrupt::remove() {
  Handles::with(*this, [](auto& core) { core.close(); });
}

InterruptId Interrupt::id() const {
  return Handles::with(*this, [](auto& core) { return core.id(); });
}

Result<RemoteInterrupt> RemoteInterrupt::connect(const Session& session, NodeId node,
                                                 InterruptId id, const ConnectOptions& options) {
  return Handles::own<RemoteInterrupt>(TRY(open_lane(session, node, Kind::interrupt, id, options)));
}

Result<> RemoteInterrupt::trigger() {
  return Handles::with(*this, [](Duplex& lane) -> Result<> {
    const Step step = lane.sending([](ring::Sender& ring) {
      ring.signal();
      return true;
    });
    if (step != Step::done) [[unlikely]] {
      return failure_for(step);
    }
    return {};
  });
}

Result<DataInterrupt> DataInterrupt::create(const Session& session, std::optional<InterruptId> id,
                                            const Permissions& permissions) {
  return Handles::own<DataInterrupt>(TRY(
      InterruptCore::create(TRY(detail::share(session)), Kind::data_interrupt, id, permissions)));
}

Result<DataInterrupt::Received> DataInterrupt::wait(Bytes buffer, Timeout timeout) {
  return Handles::with(*this, [&](auto& core) { return core.wait_for_data(buffer, timeout); });
}

Result<> DataInterrupt::on_trigger(std::function<void(ConstBytes, NodeId)> callback) {
  return Handles::with(*this, [&](auto& core) { return core.on_data(std::move(callback)); });
}

bool DataInterrupt::arm() {
  return Handles::with(*this, [](auto& core) { return core.arm_for_poll(); });
}

int DataInterrupt::descriptor() const { return descriptor_of(Handles::get(*this)); }

void DataInterrupt::remove() {
  Handles::with(*this, [](auto& core) { core.close(); });
}

InterruptId DataInterrupt::id() const {
  return Handles::with(*this, [](auto& core) { return core.id(); });
}

Result<RemoteDataInterrupt> RemoteDataInterrupt::connect(const Session& session, NodeId node,
                                                         InterruptId id,
                                                         const ConnectOptions& options) {
  return Handles::own<RemoteDataInterrupt>(
      TRY(open_lane(session, node, Kind::data_interrupt, id, options)));
}

Result<Push> RemoteDataInterrupt::trigger(ConstBytes data) {
  return Handles::with(*this, [&](Duplex& lane) -> Result<Push> {
    if (data.size() > DataInterrupt::kMaxSize) [[unlikely]] {
      return fail(Errc::message_too_large,
                  "a data interrupt carries at most {} bytes, not {}; use a channel",
                  DataInterrupt::kMaxSize, data.size());
    }
    return push_for(lane.sending([&](ring::Sender& ring) {
      ring.fence_earlier_stores();
      return ring.try_send(data);
    }));
  });
}

}  // namespace porpoise
