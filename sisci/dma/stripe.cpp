#include <porpoise/dma.hpp>
#include <porpoise/stripe.hpp>
#include <thread>

#include "sisci/session/handles.hpp"
#include "sisci/session/session_core.hpp"

namespace porpoise {
namespace detail {

class StripeCore {
 public:
  StripeCore(std::shared_ptr<SessionCore> session, NodeId node, SegmentId id)
      : session_(Handles::view<Session>(std::move(session))),
        node_(node),
        id_(id),
        lanes_(session_.adapters().size()) {}

  Result<> open(const Timeout& wait) {
    const os::Deadline deadline = wait.deadline();
    for (;; std::this_thread::sleep_for(kConnectPause)) {
      Result<> outcome = add_lanes();
      const bool may_appear = !outcome && (outcome.error().code() == Errc::not_found ||
                                           outcome.error().code() == Errc::node_unreachable);
      if (!may_appear || os::Clock::now() >= deadline) {
        return outcome;
      }
    }
  }

  Result<> transfer(fabric::Direction direction, std::size_t offset, Bytes local) {
    const std::lock_guard lock(mutex_);
    TRY(check_range(offset, local.size(), size_, "the segment"));
    if (os::Clock::now() >= next_look_) {
      std::ignore = add_lanes();
    }
    std::vector<Part> left{{offset, local}};
    for (int failures = 0; !left.empty();) {
      const Part part = left.back();
      left.pop_back();
      Result<> moved = move(direction, part, left);
      if (!moved && (moved.error().code() != Errc::link_down || ++failures == kMostFailures)) {
        return moved;
      }
    }
    return {};
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  std::vector<std::uint64_t> bytes_by_adapter() {
    const std::lock_guard lock(mutex_);
    std::vector<std::uint64_t> bytes;
    for (const std::optional<Lane>& lane : lanes_) {
      bytes.push_back(lane ? lane->bytes : 0);
    }
    return bytes;
  }

 private:
  // Less than this is copied before a second queue's thread has woken.
  static constexpr std::size_t kSmallestShare = std::size_t{256} << 10;
  static constexpr int kMostFailures = 16;
  static constexpr std::chrono::milliseconds kConnectPause{10};
  static constexpr std::chrono::milliseconds kLookPeriod{500};

  struct Lane {
    RemoteSegment segment;
    Sequence sequence;
    DmaQueue queue;
    std::uint64_t bytes = 0;
  };

  struct Part {
    std::size_t offset;
    Bytes local;
  };

  /// Those whose link is up; failing that any one, which will say what is wrong.
  std::vector<Lane*> best_lanes() {
    std::vector<Lane*> working;
    Lane* any = nullptr;
    for (std::optional<Lane>& lane : lanes_) {
      if (lane) {
        any = &*lane;
        if (lane->sequence.start() == SequenceStatus::ok) {
          working.push_back(any);
        }
      }
    }
    return working.empty() && any != nullptr ? std::vector{any} : working;
  }

  /// Succeeds if there is a lane afterwards.
  Result<> add_lanes() {
    next_look_ = os::Clock::now() + kLookPeriod;
    Result<> outcome;
    // Downwards, so that a failure is that of the adapter which programs use by default.
    for (std::size_t adapter = lanes_.size(); adapter-- > 0;) {
      if (!lanes_[adapter]) {
        outcome = add_lane(static_cast<AdapterNo>(adapter));
      }
    }
    return size_ != 0 ? Result<>() : outcome;
  }

  Result<> add_lane(AdapterNo adapter) {
    RemoteSegment segment = TRY(RemoteSegment::connect(session_, node_, id_, {.adapter = adapter}));
    // Unless a lane shows that ours is still there, this could be another segment of that id.
    if (size_ != 0 &&
        (segment.size() != size_ || best_lanes().front()->sequence.start() != SequenceStatus::ok)) {
      return fail(Errc::not_found, "segment {} may have been replaced", number(id_));
    }
    Sequence sequence = TRY(Sequence::create(segment));
    DmaQueue queue = TRY(DmaQueue::create(session_, {.depth = 1}));
    size_ = segment.size();
    lanes_[number(adapter)] = Lane{std::move(segment), std::move(sequence), std::move(queue)};
    return {};
  }

  static Result<> start(Lane& lane, fabric::Direction direction, const Part& part) {
    return direction == fabric::Direction::push
               ? lane.queue.push(part.local, lane.segment, part.offset)
               : lane.queue.pull(part.local, lane.segment, part.offset);
  }

  /// Adds the shares that failed to `left`. No copy is under way on return.
  Result<> move(fabric::Direction direction, const Part& whole, std::vector<Part>& left) {
    std::vector<Lane*> lanes = best_lanes();
    const std::size_t size = whole.local.size();
    lanes.resize(std::clamp<std::size_t>(size / kSmallestShare, 1, lanes.size()));
    const std::size_t each = os::round_up_to_pages(size / lanes.size() + 1);
    std::vector<std::pair<Part, Result<>>> shares;
    for (Lane* lane : lanes) {
      const std::size_t from = shares.size() * each;
      const Part share{whole.offset + from, whole.local.subspan(from, std::min(each, size - from))};
      shares.emplace_back(share, start(*lane, direction, share));
    }
    Result<> outcome;
    for (std::size_t index = 0; index < lanes.size(); ++index) {
      const auto& [share, started] = shares[index];
      if (const Result<> ended = started ? lanes[index]->queue.wait() : started) {
        lanes[index]->bytes += share.local.size();
      } else {
        left.push_back(share);
        outcome = outcome || outcome.error().code() == Errc::link_down ? ended : outcome;
      }
    }
    return outcome;
  }

  const Session session_;
  const NodeId node_;
  const SegmentId id_;
  std::mutex mutex_;
  std::vector<std::optional<Lane>> lanes_;
  std::atomic<std::size_t> size_ = 0;  // Until there is a lane.
  os::Deadline next_look_{};
};

}  // namespace detail

using detail::Handles;

Result<Stripe> Stripe::connect(const Session& session, NodeId node, SegmentId id, Timeout wait) {
  auto core = std::make_shared<detail::StripeCore>(TRY(detail::share(session)), node, id);
  TRY(core->open(wait));
  return Handles::own<Stripe>(std::move(core));
}

Result<> Stripe::put(std::size_t offset, ConstBytes from) {
  const Bytes only_read(const_cast<std::byte*>(from.data()), from.size());
  return Handles::with(
      *this, [&](auto& core) { return core.transfer(fabric::Direction::push, offset, only_read); });
}

Result<> Stripe::get(std::size_t offset, Bytes to) {
  return Handles::with(
      *this, [&](auto& core) { return core.transfer(fabric::Direction::pull, offset, to); });
}

std::size_t Stripe::size() const {
  return Handles::with(*this, [](auto& core) { return core.size(); });
}

std::vector<std::uint64_t> Stripe::bytes_by_adapter() const {
  return Handles::with(*this, [](auto& core) { return core.bytes_by_adapter(); });
}

}  // namespace porpoise
