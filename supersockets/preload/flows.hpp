// A UDP socket's dealings with its busiest peers: one flow for each peer and direction.
#pragma once

#include "supersockets/flow/reader.hpp"
#include "supersockets/flow/writer.hpp"
#include "supersockets/preload/lent_memory.hpp"
#include "supersockets/preload/socket.hpp"
#include "supersockets/preload/udp.hpp"

namespace porpoise::sockets {

/// The ring through which one peer's datagrams come. A forked child has it too.
class Inlet {
 public:
  /// Null if memory is short.
  static std::shared_ptr<Inlet> map(const Mail& mail, const Route& route, int family);
  Inlet(const Message& terms, LentMemory near, LentMemory far, const Route& route, int family);

  /// Lets the writer start. From here on every wait must watch the bell.
  void open();
  [[nodiscard]] bool is_open() const noexcept { return is_open_; }

  /// No more come this way. What has come is still read.
  void seal(Reason reason);
  [[nodiscard]] bool is_sealed() const noexcept { return is_sealed_; }

  /// Asks the writer to send what is unread again, through the kernel.
  void give_back();
  /// Whether nothing is left to do for that. For a writer that is gone, it sends from its address.
  bool is_given_back();

  /// Whether datagrams that the writer sent before this ring may be in the kernel's queue.
  [[nodiscard]] bool is_behind_kernel() const noexcept {
    return kernel_turns_ != 0 && ring.reader->follows_kernel.load(std::memory_order_relaxed) != 0;
  }
  void note_kernel_turn() noexcept { --kernel_turns_; }
  void note_kernel_empty() const noexcept {
    ring.reader->follows_kernel.store(0, std::memory_order_relaxed);
  }

  const SocketId id;
  const flow::Ring ring;
  const Duration spin;
  const udp::SourceName source;
  flow::Reader reader;
  bool is_inherited = false;  ///< A child has it too.

 private:
  bool stand_in_for_writer();

  std::array<LentMemory, 2> memory_;
  Route route_;
  std::size_t kernel_turns_;  // The most that the kernel's queue can have held.
  bool is_open_ = false;
  bool is_sealed_ = false;
};

/// The ring into which the datagrams for one peer go.
class Outlet {
 public:
  /// Null if memory or descriptors are short.
  static std::shared_ptr<Outlet> map(const Mail& mail, const Endpoint& to);
  Outlet(const Message& terms, LentMemory near, LentMemory far, std::shared_ptr<Pull> pull,
         const Endpoint& to);

  [[nodiscard]] bool is_flowing() const noexcept { return is_started_ && !ring.is_leaving(); }
  /// Starts it, if the reader is ready. Returns is_flowing().
  bool start(int socket, bool follows_kernel);

  void ring_reader() const {
    self.has_rung = true;
    pull_->ring(ring.reader);
  }

  /// Sends again what the reader has given back. False while the broker is doing that.
  bool settle(int socket);
  /// The same, and after it nobody sends anything again.
  bool settle_for_good(int socket);

  void forget_in_child() noexcept { std::ranges::for_each(memory_, &LentMemory::forget); }

  const flow::Ring ring;
  const std::size_t largest;
  flow::Writer writer;

 private:
  std::array<LentMemory, 2> memory_;
  std::shared_ptr<Pull> pull_;
  Endpoint to_;
  bool is_started_ = false;
};

struct Flow {
  SocketId id;
  Role role;
  Endpoint peer;  ///< As the program names it.
  Route route{};
  Stage stage = Stage::quiet;
  std::shared_ptr<Outlet> outlet{};
  Time not_before{};
  unsigned sightings = 0;
  bool is_listed = false;
  bool was_leased = false;
  bool has_used_kernel = false;
  bool may_wait_eagerly = true;
};

/// Finds the busy peers, at a cost that does not grow with the number of others.
class Flows {
 public:
  /// In each direction.
  static constexpr std::size_t kMost = 64;
  /// A peer is sighted about once in this many datagrams, and offered at its second sighting.
  static constexpr std::uint8_t kPerSighting = 16;

  /// Counts a datagram that went through the kernel. Returns whether it is a sighting.
  bool tally(Role role, const Endpoint& peer) noexcept;

  [[nodiscard]] std::shared_ptr<Flow> find(SocketId id) const noexcept;
  /// It takes the place of a quiet flow if need be. Null if there is none.
  std::shared_ptr<Flow> find_or_add(Role role, const Endpoint& peer);

  [[nodiscard]] const std::vector<std::shared_ptr<Flow>>& all() const noexcept { return all_; }

 private:
  std::array<std::uint8_t, kMost> tallies_{};
  std::vector<std::shared_ptr<Flow>> all_;  // The last sighted last.
};

/// Has the broker forget the flow.
void unlist(Flow& flow);

}  // namespace porpoise::sockets
