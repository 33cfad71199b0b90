#include "sisci/fabric/eth/raw_carrier.hpp"

#include <linux/filter.h>
#include <linux/if_packet.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>

#include "sisci/fabric/eth/udp_carrier.hpp"

namespace porpoise::fabric::eth {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{64} << 10;
// Where the kernel puts the sender's address, and then the frame, in a slot.
constexpr std::size_t kSenderOffset = 32;
constexpr std::size_t kFrameOffset = 80;
static_assert(kSenderOffset == sizeof(tpacket2_hdr));

std::atomic_ref<std::uint32_t> status_of(std::byte* slot) {
  return std::atomic_ref(reinterpret_cast<tpacket2_hdr*>(slot)->tp_status);
}

sockaddr_ll link_address(const RawCarrier::Settings& settings, const MacAddress& mac) {
  sockaddr_ll address{};
  address.sll_family = AF_PACKET;
  address.sll_protocol = htons(settings.ethertype);
  address.sll_ifindex = static_cast<int>(settings.interface);
  address.sll_halen = sizeof mac;
  std::memcpy(address.sll_addr, mac.data(), mac.size());
  return address;
}

/// Takes frames for `port` on this host, which in promiscuous mode are not all that arrive.
bool filter_by_port(int socket, std::uint16_t port) {
  std::array<sock_filter, 6> program{{
      {BPF_LD | BPF_H | BPF_ABS, 0, 0, offsetof(Header, port)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 3, htons(port)},  // The load is big-endian.
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<std::uint32_t>(SKF_AD_OFF + SKF_AD_PKTTYPE)},
      {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, PACKET_OTHERHOST},
      {BPF_RET | BPF_K, 0, 0, UINT16_MAX},
      {BPF_RET | BPF_K, 0, 0, 0},
  }};
  return set_option(socket, SOL_SOCKET, SO_ATTACH_FILTER,
                    sock_fprog{program.size(), program.data()});
}

}  // namespace

Result<std::unique_ptr<RawCarrier>> RawCarrier::open(const Settings& settings) {
  // With no protocol it receives nothing until it is bound, when the filter is in place.
  os::Fd socket(::socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) {
    return fail_errno(errno, "open a raw socket, which needs CAP_NET_RAW");
  }
  const auto network = socket_option<std::uint64_t>(socket.get(), SO_NETNS_COOKIE);
  if (network == 0 || network != socket_option<std::uint64_t>(settings.beside, SO_NETNS_COOKIE)) {
    return fail(Errc::not_supported, "raw frames need the node's network namespace and Linux 5.14");
  }
  auto carrier = std::make_unique<RawCarrier>(std::move(socket), settings);
  TRY(carrier->start());
  return carrier;
}

RawCarrier::RawCarrier(os::Fd socket, const Settings& settings)
    : socket_(os::share(std::move(socket))),
      settings_(settings),
      slot_bytes_((kFrameOffset + settings.frame_size + 63) / 64 * 64),
      slots_(settings.ring_bytes / kBlockBytes * (kBlockBytes / slot_bytes_)) {}

Result<> RawCarrier::start() {
  const tpacket_req ring{.tp_block_size = kBlockBytes,
                         .tp_block_nr = static_cast<unsigned>(settings_.ring_bytes / kBlockBytes),
                         .tp_frame_size = static_cast<unsigned>(slot_bytes_),
                         .tp_frame_nr = static_cast<unsigned>(slots_)};
  const sockaddr_ll own = link_address(settings_, {});
  if (!filter_by_port(descriptor(), settings_.port) ||
      !set_option<int>(descriptor(), SOL_PACKET, PACKET_VERSION, TPACKET_V2) ||
      !set_option(descriptor(), SOL_PACKET, PACKET_RX_RING, ring) ||
      ::bind(descriptor(), reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0) {
    return fail_errno(errno, "set up a raw socket");
  }
  const auto room = static_cast<int>(settings_.ring_bytes);
  std::ignore = set_option(descriptor(), SOL_SOCKET, SO_SNDBUFFORCE, room) ||
                set_option(descriptor(), SOL_SOCKET, SO_SNDBUF, room);
  ring_ = TRY(os::Region::map({.fd = socket_.shared(), .size = settings_.ring_bytes},
                              {.size = settings_.ring_bytes}));
  // A child that kept it mapped would keep the socket.
  ::madvise(ring_.data(), settings_.ring_bytes, MADV_DONTFORK);
  next_slot_ = slot();
  return {};
}

std::size_t RawCarrier::send(const MacAddress& address, const Batch& batch) const noexcept {
  sockaddr_ll to = link_address(settings_, address);
  const std::span frames = batch.frames();
  if (frames.size() == 1 && frames[0].parts.size() == 1) {
    const long sent = ::syscall(SYS_sendto, descriptor(), frames[0].parts[0].iov_base,
                                frames[0].size, 0, &to, sizeof to);
    return sent < 0 ? 1 : 0;
  }
  std::array<mmsghdr, Batch::kMostFrames> messages;
  for (std::size_t index = 0; index < frames.size(); ++index) {
    messages[index] = {};
    msghdr& message = messages[index].msg_hdr;
    message.msg_name = &to;
    message.msg_namelen = sizeof to;
    message.msg_iov = frames[index].parts.data();
    message.msg_iovlen = frames[index].parts.size();
  }
  const long sent = ::syscall(SYS_sendmmsg, descriptor(), messages.data(), frames.size(), 0);
  return frames.size() - static_cast<std::size_t>(std::max(sent, 0L));
}

std::byte* RawCarrier::slot() const noexcept {
  const std::size_t per_block = kBlockBytes / slot_bytes_;
  return ring_.data() + next_ / per_block * kBlockBytes + next_ % per_block * slot_bytes_;
}

std::optional<RawCarrier::Arrival> RawCarrier::peek() const noexcept {
  // pairs with the write barrier in the kernel's tpacket_rcv
  if ((status_of(next_slot_).load(std::memory_order_acquire) & TP_STATUS_USER) == 0) {
    return std::nullopt;
  }
  const auto& header = *reinterpret_cast<const tpacket2_hdr*>(next_slot_);
  Arrival arrival{{next_slot_ + header.tp_net, header.tp_snaplen}, {}};
  std::memcpy(arrival.from.data(), next_slot_ + kSenderOffset + offsetof(sockaddr_ll, sll_addr),
              arrival.from.size());
  return arrival;
}

void RawCarrier::release() noexcept {
  // pairs with the read barrier in the kernel's __packet_get_status
  status_of(next_slot_).store(TP_STATUS_KERNEL, std::memory_order_release);
  next_ = next_ + 1 == slots_ ? 0 : next_ + 1;
  next_slot_ = slot();
}

bool RawCarrier::is_bound() const noexcept {
  sockaddr_ll own{};
  socklen_t size = sizeof own;
  return ::getsockname(descriptor(), reinterpret_cast<sockaddr*>(&own), &size) == 0 &&
         own.sll_ifindex == static_cast<int>(settings_.interface);
}

void RawCarrier::clear_error() const noexcept { socket_option<int>(descriptor(), SO_ERROR); }

}  // namespace porpoise::fabric::eth
