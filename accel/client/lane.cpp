#include "accel/client/lane.hpp"

#include <bit>

#include "accel/client/background.hpp"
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

}  // namespace

Result<Channel> call_worker(const Session& session, NodeId node, std::size_t max_message) {
  auto channel = Channel::connect(session, node, local::kWorkerPort, {.max_message = max_message});
  if (!channel && channel.error().code() == Errc::not_found) {
    return fail(Errc::not_found,
                "the accelerator worker of node {} does not run; see `porpoise diag`",
                number(node));
  }
  return channel;
}

void close_in_background(Channel channel) {
  run_in_background([own = std::make_shared<Channel>(std::move(channel))] { own->close(); });
}

void Lane::abandon(std::unique_ptr<Lane> lane) {
  if (lane) {
    lane->queue_.abort();
    close_in_background(std::move(lane->channel_));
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

Result<std::unique_ptr<Lane>> Lane::open(const Session& session, DeviceId device,
                                         const Binding& binding, const Errand& errand) {
  Channel channel = TRY(call_worker(session, device.node));
  const AdapterNo adapter = channel.position().adapter;
  std::shared_ptr<Memory> landing = TRY(Memory::create(session, room_for(binding.output_bytes), 0));
  TRY(landing->segment().export_on(adapter));
  const OpenLane request{device.index, room_for(binding.input_bytes), landing->segment().id(),
                         adapter};
  TRY(send(channel, request));
  auto lane = std::make_unique<Lane>(std::move(channel), std::move(landing),
                                     TRY(DmaQueue::create(session)));
  const SegmentId inbox = TRY(lane->await<LaneOpen>(errand)).inbox;
  lane->inbox_.emplace(TRY(RemoteSegment::connect(session, device.node, inbox, {adapter})));
  lane->input_room_ = request.input_bytes;
  return lane;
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
  // These two say that the worker could not fetch the package.
  if (outcome || (outcome.error().code() != Errc::node_unreachable &&
                  outcome.error().code() != Errc::no_node_manager)) {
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
