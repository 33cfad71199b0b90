// Two programs that speak to a broker by hand about one TCP connection, and write to what they are
// leased; and another node's broker.
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "nodemgr/broker/peer_messages.hpp"
#include "sisci/local/codec.hpp"
#include "supersockets/stream/layout.hpp"
#include "supersockets/wire.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/fuzz/targets/live_node.hpp"

namespace porpoise::fuzz {
namespace {

using Mail = sockets::Message;

enum class Deed : std::uint8_t { mail, scribble, leave, question, count };
enum Thing : std::uint8_t { one_line, other_line, one_end, other_end, mailbox, bell, first_leased };

os::SharedFd sealed_mailbox() {
  os::Fd fd(::memfd_create("mailbox", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  insist(::ftruncate(fd.get(), sizeof(sockets::Mailbox)) == 0 &&
             ::fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0,
         "memory can be sealed");
  return os::share(std::move(fd));
}

void do_deed(Input step, const LiveNode& node, std::vector<os::SharedFd>& things) {
  const auto choose = [&]() -> os::SharedFd& { return things[step.take() % things.size()]; };
  const auto deed = static_cast<Deed>(step.take() % static_cast<int>(Deed::count));
  if (deed == Deed::question) {
    return node.ask_broker(std::string(step.rest()));
  }
  os::SharedFd& thing = choose();
  if (deed == Deed::mail) {
    os::Packet packet;
    packet.fds.resize(step.take() % 6);
    std::generate(packet.fds.begin(), packet.fds.end(), choose);
    packet.bytes = step.rest();
    os::send_packet(thing->get(), packet);
  } else if (deed == Deed::scribble) {
    const auto offset = step.take<std::uint16_t>() % sizeof(sockets::Inbox);
    std::ignore =
        ::pwrite(thing->get(), step.rest().data(), step.rest().size(), static_cast<off_t>(offset));
  } else {
    thing = things[bell];
  }
}

void talk_to_broker(Input input) {
  static LiveNode node;
  {
    const auto ends = tcp_pair();
    std::vector things{node.dial(sockets::kBrokerExtension),
                       node.dial(sockets::kBrokerExtension),
                       ends[0],
                       ends[1],
                       sealed_mailbox(),
                       os::share(os::Fd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)))};
    for (const Input& step : input.steps(16)) {
      do_deed(step, node, things);
      node.status();
      for (const Thing line : {one_line, other_line}) {
        for (os::Packet mail; os::receive_packet(things[line]->get(), mail) == os::Io::done;) {
          things.insert(things.end(), mail.fds.begin(), mail.fds.end());
        }
      }
    }
  }
  node.await_release(1, 0);
}

std::string mail(Thing line, Mail::Kind kind, const std::string& things = {},
                 sockets::Reason reason = {}) {
  return raw(Deed::mail, line, static_cast<std::uint8_t>(things.size())) + things +
         raw(Mail{.kind = kind, .reason = reason, .id = sockets::SocketId{1}});
}

template <class Asked>
std::string question() {
  const auto kind = static_cast<std::uint8_t>(sockets::Question(Asked{}).index());
  return raw(Deed::question, sockets::kWireVersion, kind) + local::pack(Asked{}).bytes;
}

Seeds dealings() {
  const std::string offered =
      in_steps({mail(one_line, Mail::Kind::hello, raw(mailbox)) + "deny :22",
                mail(other_line, Mail::Kind::hello, raw(mailbox)),
                mail(one_line, Mail::Kind::offer, raw(one_end, bell)),
                mail(other_line, Mail::Kind::offer, raw(other_end, bell)),
                question<sockets::Leave>(), question<sockets::Check>()});
  const std::string scribble = raw(Deed::scribble, first_leased, std::uint16_t{0}, std::uint64_t{9},
                                   std::uint64_t{0}, std::uint64_t{1});
  return {offered + in_steps({scribble,
                              mail(one_line, Mail::Kind::release, {}, sockets::Reason::closed)}),
          offered + in_steps({mail(one_line, Mail::Kind::evict, raw(other_end)),
                              mail(one_line, Mail::Kind::list, raw(one_end))}),
          offered + in_steps({question<sockets::Announce>(), question<sockets::Pair>(),
                              raw(Deed::leave, one_line)})};
}

}  // namespace

Target socket_broker() { return {"socket_broker", talk_to_broker, dealings}; }

}  // namespace porpoise::fuzz
