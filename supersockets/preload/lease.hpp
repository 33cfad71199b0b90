// The rings that a broker has lent a socket, and how far each direction has got onto them.
#pragma once

#include "sisci/copy/store_choice.hpp"
#include "supersockets/preload/bells.hpp"
#include "supersockets/preload/lent_memory.hpp"
#include "supersockets/stream/handover.hpp"
#include "supersockets/stream/reader.hpp"
#include "supersockets/stream/writer.hpp"

namespace porpoise::sockets {

enum class Way : std::uint8_t {
  tcp,
  ring,
  either,   ///< Incoming: TCP has the next byte, unless the ring starts there.
  neither,  ///< Outgoing: writes must wait for the replay.
};

/// Under its socket's lock, except where it says otherwise.
class Lease {
 public:
  using Mappings = std::array<LentMemory, 3>;

  /// Null if memory or descriptors are short.
  static std::shared_ptr<Lease> map(const Mail& mail);
  Lease(const Message& terms, Mappings mappings, std::shared_ptr<Pull> pull);

  /// Lets the far end start. From here on every wait must watch the bell.
  void open_incoming();
  [[nodiscard]] bool is_opened() const noexcept { return opened_; }

  [[nodiscard]] bool may_start() const noexcept {
    return !started_ && end.near->requests.open.load(std::memory_order_acquire) != 0;
  }
  /// `sent` bytes have gone over TCP, which tcp::written() gives as `mark`.
  void start_outgoing(int socket, std::uint64_t sent, std::uint64_t mark);
  [[nodiscard]] bool is_started() const noexcept { return started_; }

  /// In these two, `taken` bytes have been read from TCP.
  void note_taken_from_tcp(std::uint64_t taken) const noexcept {
    end.far->credit.taken_from_tcp.store(taken, std::memory_order_relaxed);
    end.fence();  // Only sends it off.
  }
  Way incoming(std::uint64_t taken) noexcept {
    if (!opened_ || is_frozen(end)) [[unlikely]] {
      return Way::tcp;
    }
    reads_ring_ = reads_ring_ || end.near->requests.start.load() == taken;
    return reads_ring_ ? Way::ring : Way::either;
  }

  [[nodiscard]] Way outgoing() const noexcept {
    if (started_ && !end.is_leaving()) [[likely]] {
      return Way::ring;
    }
    // pairs with the release at the end of replay()
    return started_ && end.control->replayed.load(std::memory_order_acquire) == 0 ? Way::neither
                                                                                  : Way::tcp;
  }

  /// Whether there is nothing to do but read and write.
  [[nodiscard]] bool is_steady() const noexcept { return opened_ && started_ && !end.is_leaving(); }

  void ring_far_end() const {
    self.has_rung = true;
    pull_->ring(end.far);
  }

  /// Takes the program's steps towards TCP. Unless `at_once`, what is in the ring is read first.
  void leave(Reason reason, bool at_once);

  /// Takes the broker's steps too. True when they are all done.
  bool leave_without_broker(int socket);

  /// After leave(), replays for a broker that lives but is slow, so that its death loses nothing.
  void overtake_broker(int socket) const;

  /// Since when leave() has been called.
  [[nodiscard]] std::optional<Time> leaving_since() const noexcept { return leaving_since_; }

  void forget_in_child() noexcept;

  const End end;
  const Duration spin;
  Reader reader;
  Writer writer;
  copier::StoreChoice store_choice{kRingBytes};
  bool is_orphan = false;
  Time flowing_until{};  ///< Until then a full ring is taken for a busy reader, not a stalled one.
  std::uint64_t progress_when_full = 0;

 private:
  Mappings mappings_;
  std::shared_ptr<Pull> pull_;
  bool opened_ = false;
  bool started_ = false;
  bool reads_ring_ = false;
  bool link_is_alive_ = true;
  std::optional<Time> leaving_since_;
};

}  // namespace porpoise::sockets
