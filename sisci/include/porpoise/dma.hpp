// DMA queues: copies to and from remote segments that go on while the program does other work.
#pragma once

#include <functional>
#include <porpoise/segment.hpp>

namespace porpoise {

namespace detail {
class DmaQueueCore;
}

struct DmaOptions {
  /// How many ranges may be waiting, from 1 to 1,048,576.
  std::size_t depth = 256;
  /// On an idle queue, a transfer of at most this many bytes is done before the call returns,
  /// by the CPU even if the adapter has a DMA engine. Not on eth, where that could take any time.
  std::size_t inline_limit = std::size_t{64} << 10;
};

struct DmaRange {
  std::size_t local_offset = 0;
  std::size_t remote_offset = 0;
  std::size_t size = 0;
};

enum class DmaState : std::uint8_t { idle, busy, done, aborted, failed };

/// Runs once for each accepted transfer, on the session's callback thread.
using DmaCallback = std::function<void(const Result<>&)>;

/// Transfers, and the ranges of a vector, take effect in the order given. A call that fails has
/// queued nothing. When a transfer fails, those behind it are dropped.
/// Destroying the queue aborts it. Safe to use from any thread.
class PORPOISE_API DmaQueue {
 public:
  using Ranges = std::span<const DmaRange>;

  [[nodiscard]] static Result<DmaQueue> create(const Session& session,
                                               const DmaOptions& options = {});

  /// Local to remote. Plain memory must stay valid until the transfer ends.
  [[nodiscard]] Result<> push(const LocalSegment& from, const RemoteSegment& to, Ranges ranges,
                              DmaCallback callback = {});
  [[nodiscard]] Result<> push(ConstBytes from, const RemoteSegment& to, Ranges ranges,
                              DmaCallback callback = {});
  [[nodiscard]] Result<> push(const LocalSegment& from, const RemoteSegment& to,
                              const DmaRange& range, DmaCallback callback = {}) {
    return push(from, to, Ranges(&range, 1), std::move(callback));
  }
  [[nodiscard]] Result<> push(ConstBytes from, const RemoteSegment& to, std::size_t remote_offset,
                              DmaCallback callback = {}) {
    const DmaRange range{.remote_offset = remote_offset, .size = from.size()};
    return push(from, to, Ranges(&range, 1), std::move(callback));
  }

  /// Remote to local. The local side comes first here too.
  [[nodiscard]] Result<> pull(const LocalSegment& to, const RemoteSegment& from, Ranges ranges,
                              DmaCallback callback = {});
  [[nodiscard]] Result<> pull(Bytes to, const RemoteSegment& from, Ranges ranges,
                              DmaCallback callback = {});
  [[nodiscard]] Result<> pull(const LocalSegment& to, const RemoteSegment& from,
                              const DmaRange& range, DmaCallback callback = {}) {
    return pull(to, from, Ranges(&range, 1), std::move(callback));
  }
  [[nodiscard]] Result<> pull(Bytes to, const RemoteSegment& from, std::size_t remote_offset,
                              DmaCallback callback = {}) {
    const DmaRange range{.remote_offset = remote_offset, .size = to.size()};
    return pull(to, from, Ranges(&range, 1), std::move(callback));
  }

  /// Cheap enough to poll. `failed` and `aborted` stay until wait() has reported them or reset()
  /// is called; until then the queue takes no transfers, so none can overtake one that was lost.
  [[nodiscard]] DmaState state() const;

  /// Waits until the queue is empty, helping with the copy, and reports a failure or abort once.
  [[nodiscard]] Result<> wait(Timeout timeout = kForever);

  /// Drops what has not been copied yet. On return the queue touches no memory.
  void abort();

  /// Aborts, and makes the queue idle.
  void reset();

  /// Readable from when the queue runs empty until the next transfer or wait().
  [[nodiscard]] Result<int> descriptor() const;

 private:
  friend detail::Handles;
  explicit DmaQueue(detail::Handle<detail::DmaQueueCore> core) : core_(std::move(core)) {}
  detail::Handle<detail::DmaQueueCore> core_;
};

}  // namespace porpoise
