#include "supersockets/reason.hpp"

#include <array>

namespace porpoise::sockets {
namespace {

struct Wording {
  Reason reason;
  std::string_view name;
  std::string_view explanation;
};

constexpr std::array kWordings = std::to_array<Wording>({
    {Reason::none, "", ""},
    {Reason::no_peer, "no_peer",
     "the other end has not offered itself: no preload, another cluster, or NAT in between"},
    {Reason::closed, "closed", "one end was closed"},
    {Reason::program_ended, "program_ended", "the program at one end has ended"},
    {Reason::shut_down, "shut_down", "one end was shut down"},
    {Reason::urgent_data, "urgent_data", "it carries urgent data"},
    {Reason::stdio, "stdio", "it was given to stdio, or is descriptor 0, 1 or 2"},
    {Reason::spliced, "spliced", "it is used with splice or asynchronous I/O"},
    {Reason::passed_on, "passed_on", "it was passed over a Unix socket"},
    {Reason::inherited, "inherited", "another program has inherited it"},
    {Reason::shared, "shared", "several processes use it"},
    {Reason::option, "option", "a socket option or flag needs the kernel"},
    {Reason::epoll, "epoll", "its epoll set is nested, shared or unknown"},
    {Reason::system_call, "system_call", "the program reaches it by io_uring or direct calls"},
    {Reason::sandboxed, "sandboxed", "the program has installed a seccomp filter"},
    {Reason::stalled, "stalled", "the reader fell a whole ring behind"},
    {Reason::unread, "unread", "data lay unread for a second"},
    {Reason::idle, "idle", "it was idle"},
    {Reason::link_down, "link_down", "no link between the two nodes is up"},
    {Reason::manager_stopped, "manager_stopped", "a node manager was stopped"},
    {Reason::manager_lost, "manager_lost", "a node manager is gone or does not answer"},
    {Reason::switched_off, "switched_off", "sockets are off; `porpoise sockets on` ends that"},
    {Reason::denied, "denied", "a rule denies it, or SSOCKS_RULES is malformed"},
    {Reason::budget, "budget", "the memory budget or the user's quota is spent"},
    {Reason::descriptors, "descriptors", "the program or its node manager lacks descriptors"},
    {Reason::unconfirmed, "unconfirmed",
     "a UDP probe between the two addresses was lost; let it pass, or add a `trust` rule"},
    {Reason::untrusted, "untrusted", "the ends differ in user, and one has a namespace of its own"},
    {Reason::tcp_event, "tcp_event", "TCP reported an end of file or an error"},
    {Reason::garbled, "garbled", "the other end broke the protocol"},
    {Reason::not_tcp, "not_tcp", "it is not an established TCP connection"},
    {Reason::little_traffic, "little_traffic",
     "it has had little traffic, or the program was handed it"},
    {Reason::link_returned, "link_returned", "it is moving back to a lower adapter"},
    {Reason::rerouted, "rerouted", "its datagrams now lead to another socket, or to none"},
    {Reason::unverified, "unverified",
     "the kernel does not confirm its addresses; that needs /proc, netlink and udp_diag"},
    {Reason::unknown, "unknown", "the reason is one that this release does not know"},
});

constexpr bool is_in_order() {
  for (std::size_t index = 0; index < kWordings.size(); ++index) {
    if (kWordings.at(index).reason != static_cast<Reason>(index)) {
      return false;
    }
  }
  return kWordings.back().reason == Reason::unknown;
}
static_assert(is_in_order());

const Wording& wording_of(Reason reason) {
  return kWordings.at(static_cast<std::size_t>(to_reason(static_cast<std::uint64_t>(reason))));
}

}  // namespace

std::string_view name(Reason reason) { return wording_of(reason).name; }
std::string_view explanation(Reason reason) { return wording_of(reason).explanation; }

}  // namespace porpoise::sockets
