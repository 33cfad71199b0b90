// The seam between the library and a fabric. Everything above it is written once.
#pragma once

#include <sched.h>

#include <array>
#include <functional>

#include "sisci/local/connection_end.hpp"
#include "sisci/os/doorbell.hpp"
#include "sisci/os/region.hpp"
#include "sisci/os/spin_policy.hpp"

namespace porpoise::fabric {

struct Traits {
  /// Remote memory can be mapped. If not, it is reached by put() and get().
  bool can_map = false;
  /// Mapped memory behaves as it does between threads. If not, stores are posted: they can be
  /// reordered between fences and vanish while the link is down, and loads are slow.
  bool coherent = false;
  bool dma_engine = false;
  /// Puts land once and in order, however the link fails, but only while the far end runs.
  bool ordered = false;
};

struct LinkState {
  bool up = false;
  std::uint64_t changes = 0;  ///< Equal at two times only if no store vanished in between.
  bool revoked = false;  ///< The far end has taken its memory away. A `cut` notice says so too.
};

enum class Direction : std::uint8_t { push, pull };
enum class EngineCopy : std::uint8_t { done, declined, failed };

/// Each end of a connection can be woken for two reasons, by two threads.
enum class Bell : std::uint8_t { data, room };

struct Doorbells {
  std::optional<os::Doorbell> data{};
  std::optional<os::Doorbell> room{};

  const std::optional<os::Doorbell>& operator[](Bell bell) const {
    return bell == Bell::data ? data : room;
  }
};

/// Rings the far end's data bell for a process that has only the far memory mapped. One descriptor
/// serves all connections to that bell.
struct Pull {
  os::SharedFd fd{};
  /// Zero if `fd` is the far eventfd. Otherwise an ioctl, which takes an address in the mapping.
  std::uint32_t request = 0;
};

/// What one end of a connection tells the other: reliably, in order, and through no daemon.
struct Notice {
  enum class Kind : std::uint8_t {
    lost,        ///< Never sent: the other end went without a goodbye. The last notice.
    goodbye,     ///< The last notice.
    attached,    ///< The other end has called attach().
    refused,     ///< It will not, for `reason`.
    withdrawn,   ///< Please let go of the segment.
    cut,         ///< Stop using the segment now.
    superseded,  ///< The channel has moved to another connection.
    leaving,     ///< If the connection ends without a goodbye, that is no accident.
  };

  Kind kind = Kind::lost;
  local::Refusal reason{};

  [[nodiscard]] bool is_last() const { return kind == Kind::lost || kind == Kind::goodbye; }
};

/// One end of what the node managers set up between two programs. It may reach memory at the far
/// end. The data calls are safe from any thread; the caller serialises the rest.
class Connection {
 public:
  Connection() = default;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  [[nodiscard]] virtual Traits traits() const noexcept = 0;

  // ---- The far end's memory.

  [[nodiscard]] virtual std::size_t far_size() const noexcept = 0;
  [[nodiscard]] virtual Access far_access() const noexcept = 0;

  /// The memory to map. It has no descriptor if the fabric cannot map, or after drop_far_memory().
  [[nodiscard]] virtual os::Memory far_memory() const = 0;
  virtual void drop_far_memory() noexcept = 0;

  /// Takes this end's memory from the far end, on a fabric that can enforce that.
  virtual void revoke() {}

  // ---- Data calls. The first three are for a fabric that cannot map; if its puts are ordered, it
  // needs only the first.

  /// A posted write. An aligned 8-byte word within it lands whole.
  virtual void put(std::size_t /*offset*/, ConstBytes /*from*/) noexcept {}
  /// Returns after all fenced writes in both directions have landed. A dead link reads all ones.
  virtual void get(std::size_t /*offset*/, Bytes /*to*/) noexcept {}
  /// Sends earlier puts on their way, ahead of later ones and of this thread's later loads.
  virtual void fence() noexcept {}

  /// Where memory is not coherent: a round trip, which no posted write in either direction passes.
  /// If any was lost, link() shows that afterwards.
  virtual void read_back() noexcept {
    std::byte ignored{};
    get(0, {&ignored, 1});
  }

  /// Copies on a DMA engine, and waits for it. What it declines is left to the CPU.
  virtual EngineCopy copy_by_engine(Direction /*direction*/, std::size_t /*offset*/,
                                    Bytes /*local*/) noexcept {
    return EngineCopy::declined;
  }

  /// Rings a doorbell that the far end attached, behind all fenced writes.
  virtual void ring(Bell bell) noexcept = 0;

  // ---- Data calls where puts are ordered. There the first word of a short put lands last, and
  // ring() sends earlier puts off, but wakes the far end only if that has armed the bell.

  /// put() reads more than a cache line of data as it sends it, so that must lie in `source`.
  virtual void keep_alive(const std::shared_ptr<const void>& /*source*/) {}
  /// Lets this thread do the work that makes the far end's puts land here.
  virtual void drive() noexcept {}
  /// The far end's next ring of this bell wakes it.
  virtual void arm(Bell /*bell*/) noexcept {}
  /// Returns true once it has landed. It gives up if link() no longer has `link_changes`, and at
  /// drop_far_memory().
  virtual bool transfer(Direction /*direction*/, std::size_t /*offset*/, Bytes /*local*/,
                        std::uint64_t /*link_changes*/) noexcept {
    return false;
  }
  /// Whether all puts have landed, or the far end has gone. It waits while they keep landing, but
  /// not for a link.
  virtual bool await_landing(os::Clock::duration /*patience*/) noexcept { return true; }

  /// Empty until the far end has attached, and on a fabric that has no such thing.
  [[nodiscard]] virtual Pull pull() const { return {}; }

  [[nodiscard]] virtual LinkState link() const noexcept = 0;
  /// The node's manager has had news of links.
  virtual void reconsider_link() {}

  // ---- Notices.

  /// Lets the far end ring `bells`.
  virtual void attach(const Doorbells& bells) = 0;
  virtual void send(const Notice& notice) = 0;
  virtual std::optional<Notice> receive() = 0;

  /// Readable while receive() has something, and on some fabrics when link() has changed.
  [[nodiscard]] virtual int descriptor() const noexcept = 0;

  /// Says goodbye. No notice call may follow.
  virtual void hang_up() = 0;
};

/// One adapter, as a session sees it.
class Fabric {
 public:
  Fabric() = default;
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  virtual ~Fabric() = default;

  [[nodiscard]] virtual std::string_view name() const noexcept = 0;
  [[nodiscard]] virtual Traits traits() const noexcept = 0;
  [[nodiscard]] virtual bool link_up() const noexcept = 0;

  /// Redeems the ticket that this node's manager issued. The caller serialises this.
  virtual Result<std::shared_ptr<Connection>> open(const local::ConnectionEnd& end) = 0;
};

/// What a fabric knows of the session that it serves.
struct Context {
  NodeId node{};
  os::Residency residency{};  ///< For what it maps for itself.
  cpu_set_t cpus{};           ///< For its threads.
  os::SpinPolicy spin{};
  /// Gives the bell to ring when a connection has found by itself that its link has changed.
  std::function<Result<os::Doorbell>()> link_news{};
};

/// The fabric that drives `adapter`.
Result<std::shared_ptr<Fabric>> open_fabric(const local::AdapterDescription& adapter,
                                            const Context& context);

}  // namespace porpoise::fabric
