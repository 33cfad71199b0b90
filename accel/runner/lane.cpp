#include "accel/runner/lane.hpp"

#include <porpoise/dma.hpp>

#include "sisci/os/failure.hpp"

namespace porpoise::accel {
namespace {

class RunnerLane {
 public:
  RunnerLane(Workbench& bench, const ServeLane& order)
      : bench_(bench), order_(order), socket_(order.socket->get()) {}

  Result<> serve() {
    TRY(open());
    for (;;) {
      const Execute order = TRY(as_reply<Execute>(receive(socket_, kForever)));
      const Layout layout = TRY(lay_out(order.kernel, order.operands));
      TRY(check_range(0, layout.input_bytes, order_.lane.input_bytes, "the lane's inbox"));
      TRY(check_range(0, layout.output_bytes, landing_->size(), "the lane's landing"));
      TRY(run(order, layout));
      TRY(send(socket_, Ran{}));
      TRY(deliver(order.kernel, layout));
      TRY(send(socket_, Done{}));
    }
  }

 private:
  Result<> open() {
    TRY(bench_.device ? Result<>() : Failure(bench_.device.error()));
    TRY(bench_.session ? Result<>() : Failure(bench_.session.error()));
    const Session& session = *bench_.session;
    const OpenLane& lane = order_.lane;
    landing_.emplace(
        TRY(RemoteSegment::connect(session, order_.program_node, lane.landing, {lane.adapter})));
    // Where the landing is as good as local memory, outputs are made right there.
    if (auto mapping = landing_->map({.prefault = true}); mapping && !mapping->write_combined()) {
      landed_.emplace(std::move(*mapping));
      sequence_.emplace(TRY(Sequence::create(*landing_)));
    }
    if (lane.input_bytes % os::page_size() != 0 || lane.input_bytes > SIZE_MAX / 2) {
      return fail(Errc::protocol_error, "no lane has an inbox of {} bytes", lane.input_bytes);
    }
    inbox_.emplace(TRY(LocalSegment::create(session, kAnyId,
                                            lane.input_bytes + (landed_ ? 0 : landing_->size()))));
    own_.emplace(TRY(inbox_->map({.prefault = true})));
    TRY(inbox_->export_on(lane.adapter));
    queue_.emplace(TRY(DmaQueue::create(session)));
    return send(socket_, LaneOpen{inbox_->id()});
  }

  /// Where in the inbox an array lies. Nothing if it lies in the landing.
  [[nodiscard]] std::optional<std::size_t> offset_of(const Parameter& parameter,
                                                     const Layout::Place& place) const {
    if (parameter.flow != Flow::write) {
      return place.in_inputs;
    }
    return landed_ ? std::nullopt : std::optional(order_.lane.input_bytes + place.in_outputs);
  }

  Result<> run(const Execute& order, const Layout& layout) {
    std::vector<Bytes> arrays;
    for (const Parameter& parameter : order.kernel.parameters) {
      const Layout::Place& place = layout.places[arrays.size()];
      const std::optional<std::size_t> offset = offset_of(parameter, place);
      arrays.push_back(offset ? own_->bytes().subspan(*offset, place.size)
                              : landed_->bytes().subspan(place.in_outputs, place.size));
    }
    if (landed_) {
      sequence_->start();
    }
    const std::lock_guard lock(bench_.device_mutex);
    if (!bench_.device->has_loaded(order)) {
      TRY(send(socket_, Loading{}));
      TRY(bench_.device->load(order));
      TRY(send(socket_, Loaded{}));
    }
    return std::ranges::count(layout.work, 0) == 0 ? bench_.device->run(order, layout, arrays)
                                                   : Result<>();
  }

  Result<> deliver(const Kernel& kernel, const Layout& layout) {
    std::vector<DmaRange> ranges;
    for (std::size_t index = 0; index < layout.places.size(); ++index) {
      const Layout::Place& place = layout.places[index];
      const std::optional<std::size_t> offset = offset_of(kernel.parameters[index], place);
      if (kernel.parameters[index].is_written() && place.size != 0 && offset) {
        ranges.push_back({*offset, place.in_outputs, place.size});
      }
    }
    if (!ranges.empty()) {
      TRY(queue_->push(*inbox_, *landing_, ranges));
      TRY(queue_->wait());
    }
    if (landed_ && sequence_->check() != SequenceStatus::ok) {
      return fail(Errc::link_down, "the link failed while the outputs were written");
    }
    return {};
  }

  Workbench& bench_;
  const ServeLane& order_;
  const int socket_;
  std::optional<RemoteSegment> landing_;
  std::optional<Mapping> landed_;
  std::optional<Sequence> sequence_;  // With that.
  std::optional<LocalSegment> inbox_;
  std::optional<Mapping> own_;
  std::optional<DmaQueue> queue_;
};

}  // namespace

void serve_lane(Workbench& bench, const ServeLane& order) {
  RunnerLane lane(bench, order);
  const Error error = lane.serve().error();
  std::ignore = send(order.socket->get(), refusal_of(error));
  // A kernel that has failed may still use the lane's memory, until the worker has dealt with it.
  std::ignore = receive(order.socket->get(), kForever);
}

}  // namespace porpoise::accel
