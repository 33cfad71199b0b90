// What the library and the node managers of the eth fabric share.
//
// A ticket is a tether, which carries notices, and the terms of a line, which carries data. A
// ticket without terms is one of the shm fabric: channels within one node do not leave its memory.
#pragma once

#include <atomic>

#include "sisci/fabric/eth/address.hpp"
#include "sisci/fabric/eth/encapsulation.hpp"
#include "sisci/fabric/eth/protocol/pacing.hpp"
#include "sisci/os/region.hpp"
#include "sisci/os/unix_socket.hpp"

namespace porpoise::fabric::eth {

constexpr std::string_view kName = "eth";

/// An adapter's details for one session.
struct Details {
  std::uint8_t version = kVersion;
  os::Packet shm{};
  os::SharedFd socket{};  ///< For UDP in the node's network. It is not bound yet.
  IpAddress bind_to{};
  std::uint32_t raw_interface = 0;  ///< Zero if there are to be no raw frames.
  std::uint16_t ethertype = 0;
  std::uint16_t frame_size = 0;  ///< The largest that the interface takes.
  os::Memory standings{};
  os::SharedFd presence{};  ///< The same file, opened for this session alone.
  os::Memory counters{};
  auto fields() {
    return std::tie(version, shm, socket, bind_to, raw_interface, ethertype, frame_size, standings,
                    presence, counters);
  }
};

struct LineTerms {
  std::uint64_t key = 0;
  std::uint16_t frame_size = 0;
  Access access = Access::none;  ///< Of the far end, to the memory at this one.
  std::uint64_t far_size = 0;
  Access far_access = Access::none;
  IpAddress far_ip{};
  MacAddress far_mac{};
  bool is_distant = false;  ///< On another host.
  bool may_be_raw = false;
  auto fields() {
    return std::tie(key, frame_size, access, far_size, far_access, far_ip, far_mac, is_distant,
                    may_be_raw);
  }
};

/// What a node's manager has heard from each node on another host. Only the manager writes it.
class Standings {
  struct Standing {
    std::uint64_t disablings;
    std::uint64_t raw_path;
    std::array<Span::rep, 2> vouched_until;  // By encapsulation.
  };

 public:
  static constexpr std::size_t kBytes = (UINT16_MAX / 4 + 1) * sizeof(Standing);

  explicit Standings(os::Region region) noexcept : region_(std::move(region)) {}

  /// Odd while that node has its link disabled.
  [[nodiscard]] std::uint64_t disablings(NodeId node) const noexcept {
    return std::atomic_ref(of(node).disablings).load();
  }
  void flip(NodeId node) const noexcept { std::atomic_ref(of(node).disablings).fetch_add(1); }

  /// It changes with either end's interface or MAC address. Zero until raw frames have passed.
  [[nodiscard]] std::atomic_ref<std::uint64_t> raw_path(NodeId node) const noexcept {
    return std::atomic_ref(of(node).raw_path);
  }

  /// Whether beacons pass both ways. If so, a program there that does not answer is only slow.
  [[nodiscard]] bool vouches(NodeId node, Encapsulation way, Time now) const noexcept {
    return now < Time(Span(until(node, way).load()));
  }
  void vouch(NodeId node, Encapsulation way, Time end) const noexcept {
    until(node, way).store(end.time_since_epoch().count());
  }

 private:
  [[nodiscard]] Standing& of(NodeId node) const noexcept {
    return reinterpret_cast<Standing*>(region_.data())[static_cast<std::size_t>(node) / 4];
  }
  [[nodiscard]] std::atomic_ref<Span::rep> until(NodeId node, Encapsulation way) const noexcept {
    return std::atomic_ref(of(node).vouched_until[static_cast<std::size_t>(way)]);
  }

  os::Region region_;
};

/// One page of these is added to by all of a node's programs. They serve only to be shown.
struct Counters {
  std::array<std::uint64_t, 2> sent{};  ///< Frames, by encapsulation.
  std::array<std::uint64_t, 2> received{};
  std::uint64_t resent = 0;
  std::array<std::uint64_t, kDropNames.size()> dropped{};

  void count(Drop drop, std::uint64_t frames = 1) noexcept {
    dropped[static_cast<std::size_t>(drop)] += frames;
  }

  /// Adds them to the page, and starts from zero again.
  void move_to(Counters& page) noexcept {
    const auto move = [](std::span<std::uint64_t> from, std::span<std::uint64_t> to) {
      for (std::size_t index = 0; index < from.size(); ++index) {
        if (const std::uint64_t count = std::exchange(from[index], 0); count != 0) {
          std::atomic_ref(to[index]).fetch_add(count, std::memory_order_relaxed);
        }
      }
    };
    move(sent, page.sent);
    move(received, page.received);
    move({&resent, 1}, {&page.resent, 1});
    move(dropped, page.dropped);
  }
};

}  // namespace porpoise::fabric::eth
