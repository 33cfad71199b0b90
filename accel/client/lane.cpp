#include "accel/client/lane.hpp"

#include <bit>

#include "sisci/os/failure.hpp"

namespace porpoise::accel::detail {
namespace {

// A worker that sends no pulse for this long is given up.
constexpr std::chrono::seconds kLongestSilence{10};
constexpr std::size_t kLeastRoom = std::size_t{64} << 10;
constexpr std::size_t kSlowestBytesPerSecond = std::size_t{1} << 20;

/// Up to an eighth more, so that a growing job needs few new lanes.
std::size_t room_for(std::size_t bytes) {
  const std::size_t step = std::max(std::bit_floor(bytes) / 8, kLeastRoom);
  return std::max((bytes + step - 1) / step, std::size_t{1}) * step;
}

/// Not if the worker could not fetch the package, or has turned the request away.
bool may_have_run(const Error& error) {
  return error.code() != Errc::node_unreachable && error.code() != Errc::no_node_manager &&
         error.code() != Errc::refused;
}

}  // namespace

void Lane::abandon(std::unique_ptr<Lane> lane, const Background& background) {
  if (lane) {
    lane->queue_.abort();
    background.close(std::move(lane->channel_));
  }
}

template <class Reply>
Result<Reply> Lane::await(const Errand& errand) {
  // Counted in our own waits, so that a program which has stood still blames nobody.
  os::Clock::duration silence{};
  while (silence < kLongestSilence) {
    TRY(errand.check());
    const os::Deadline until = errand.next_check();
    silence += until - os::Clock::now();
    Result<Message> message = receive(channel_, until);
    if (message && std::holds_alternative<Pulse>(*message)) {
      silence = {};
    } else if (message || message.error().code() != Errc::timed_out) {
      return as_reply<Reply>(std::move(message));
    }
  }
  return fail(Errc::peer_lost, "its worker has been silent for {} s", kLongestSilence.count());
}

Result<std::unique_ptr<Lane>> Lane::open(const std::shared_ptr<const Caller>& caller,
                                         DeviceId device, const Binding& binding,
                                         const Errand& errand) {
  auto landing = TRY(Memory::create(caller->session, room_for(binding.output_bytes), 0));
  DmaQueue queue = TRY(DmaQueue::create(caller->session));
  std::future<Result<Channel>> channel = dial_worker(caller, device.node);
  while (channel.wait_until(errand.next_check()) != std::future_status::ready) {
    TRY(errand.check());
  }
  auto lane = std::make_unique<Lane>(TRY(channel.get()), std::move(landing), std::move(queue));
  if (const Result<> connected = lane->connect(caller->session, device, binding, errand);
      !connected) {
    abandon(std::move(lane), caller->background);
    return Failure(connected.error());
  }
  return lane;
}

Result<> Lane::connect(const Session& session, DeviceId device, const Binding& binding,
                       const Errand& errand) {
  const AdapterNo adapter = channel_.position().adapter;
  TRY(landing_->segment().export_on(adapter));
  input_room_ = room_for(binding.input_bytes);
  TRY(send(channel_, OpenLane{device.index, input_room_, landing_->segment().id(), adapter}));
  const SegmentId inbox = TRY(await<LaneOpen>(errand)).inbox;
  inbox_.emplace(TRY(RemoteSegment::connect(session, device.node, inbox, {adapter})));
  return {};
}

bool Lane::claim(const Binding& binding) {
  if (binding.input_bytes > input_room_ || binding.output_bytes > landing_->bytes().size()) {
    return false;
  }
  // An idle lane hears nothing, unless that it has ended.
  const Result<std::optional<ConstBytes>> news = channel_.try_peek();
  return news && !*news && send(channel_, Claim{});
}

Result<> Lane::push_inputs(const Binding& binding, const Errand& errand) {
  for (const Transfer& input : binding.inputs) {
    TRY(queue_.push(input.vector->segment(), *inbox_,
                    DmaRange{input.in_vector, input.in_block, input.size}));
  }
  // On eth, a runner that is stopped would hold it up for ever.
  const os::Deadline limit = os::Clock::now() + kLongestSilence +
                             std::chrono::seconds(binding.input_bytes / kSlowestBytesPerSecond);
  for (;;) {
    Result<> pushed = queue_.wait(errand.next_check());
    if (pushed || pushed.error().code() != Errc::timed_out || os::Clock::now() >= limit) {
      return pushed;
    }
    TRY(errand.check());
  }
}

Result<std::chrono::nanoseconds> Lane::carry(const Binding& binding, Run run, Errand& errand) {
  TRY(push_inputs(binding, errand));
  TRY(send(channel_, std::move(run)));
  Result<Finished> outcome = await<Finished>(errand);
  if (outcome || may_have_run(outcome.error())) {
    errand.note_attempt();
  }
  const Finished finished = TRY(std::move(outcome));
  for (const Transfer& output : binding.outputs) {
    copy_bytes(output.vector->bytes().data() + output.in_vector,
               landing_->bytes().data() + output.in_block, output.size);
  }
  return std::chrono::nanoseconds(finished.device_nanoseconds);
}

}  // namespace porpoise::accel::detail
