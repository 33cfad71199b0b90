// The functions on the sending end of both kinds of interrupt.
#include <map>
#include <porpoise/interrupt.hpp>

#include "sisci/c/library.hpp"
#include "sisci/c/turns.hpp"

namespace porpoise::c {
namespace {

constexpr unsigned kConnectFlags = SCI_FLAG_COUNTING_INT | SCI_FLAG_SHARED_INT | SCI_FLAG_BROADCAST;

/// The interrupts of one number on all nodes.
template <class Remote>
class Audience {
 public:
  Audience(std::shared_ptr<const Node> node, InterruptId id, AdapterNo adapter)
      : node_(std::move(node)), id_(id), adapter_(adapter) {}

  /// Fails if there is nobody.
  Result<> look_for_members() {
    for (const NodeId peer : node_->session.nodes()) {
      if (members_.contains(peer)) {
        continue;
      }
      if (auto member = Remote::connect(node_->session, peer, id_, {.adapter = adapter_})) {
        members_.emplace(peer, std::move(*member));
      }
    }
    if (members_.empty()) {
      return fail(Errc::not_found, "no node that can be reached has interrupt {}", number(id_));
    }
    return {};
  }

  /// One member's failure does not keep the trigger from the others.
  template <class Trigger>
  [[gnu::noinline]] Result<> reach_all(Trigger trigger) {
    const os::NoCancellation whole;
    if (Timeout::Clock::now() >= next_look_) {
      std::ignore = look_for_members();
      next_look_ = Timeout::Clock::now() + kLookPeriod;
    }
    Result<> outcome;
    for (auto member = members_.begin(); member != members_.end();) {
      const Result<> reached = trigger(member->second);
      if (!reached && code_of(reached.error()) == SCI_ERR_NOT_CONNECTED) {
        member = members_.erase(member);
        continue;
      }
      outcome = reached ? outcome : reached;
      ++member;
    }
    return members_.empty() ? fail(Errc::closed, "no node has interrupt {} now", number(id_))
                            : outcome;
  }

 private:
  static constexpr std::chrono::milliseconds kLookPeriod{100};

  std::shared_ptr<const Node> node_;
  InterruptId id_;
  AdapterNo adapter_;
  std::map<NodeId, Remote> members_;
  Timeout::Clock::time_point next_look_{};
};

template <Kind kItsKind, class ItsHandle, class Remote>
struct Sender final : ObjectOf<kItsKind, ItsHandle> {
  static Result<> connect(sci_desc_t sd, ItsHandle* handle, unsigned node_id, unsigned adapter,
                          InterruptId id, unsigned flags) {
    const auto descriptor = TRY(find<Descriptor>(sd));
    const Node& node = *descriptor->node;
    TRY(require_pointers(handle));
    const AdapterNo through = TRY(node.adapter(adapter));
    const auto made = std::make_shared<Sender>();
    if (const std::optional<NodeId> peer = TRY(node.peer_or_everyone(node_id, flags))) {
      made->one = TRY(
          node.explained(Remote::connect(node.session, *peer, id, {.adapter = through}), through));
    } else {
      TRY(made->all.emplace(descriptor->node, id, through).look_for_members());
    }
    *handle = TRY(add(made, descriptor->token));
    return {};
  }

  template <class Trigger>
  [[gnu::always_inline]] static Result<> send(ItsHandle handle, Trigger trigger) {
    return with<Sender>(handle, [&](Sender& own) {
      return own.turns.take(kForever, [&](const Timeout&) {
        return own.one ? trigger(*own.one) : own.all->reach_all(trigger);
      });
    });
  }

  std::optional<Remote> one;
  Turns turns;
  std::optional<Audience<Remote>> all;
};

using PlainSender = Sender<Kind::remote_interrupt, sci_remote_interrupt_t, RemoteInterrupt>;
using DataSender =
    Sender<Kind::remote_data_interrupt, sci_remote_data_interrupt_t, RemoteDataInterrupt>;

}  // namespace
}  // namespace porpoise::c

using namespace porpoise;
using namespace porpoise::c;

void SCIConnectInterrupt(sci_desc_t sd, sci_remote_interrupt_t* interrupt, unsigned node,
                         unsigned adapter, unsigned number, unsigned /*timeout*/, unsigned flags,
                         sci_error_t* error) {
  Call(flags, kConnectFlags, error).run_whole([&] {
    return PlainSender::connect(sd, interrupt, node, adapter, InterruptId{number}, flags);
  });
}

void SCIDisconnectInterrupt(sci_remote_interrupt_t interrupt, unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run_whole([&] { return release<PlainSender>(interrupt); });
}

void SCITriggerInterrupt(sci_remote_interrupt_t interrupt, unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run([&] {
    return PlainSender::send(interrupt, [](RemoteInterrupt& remote) { return remote.trigger(); });
  });
}

void SCIConnectDataInterrupt(sci_desc_t sd, sci_remote_data_interrupt_t* interrupt, unsigned node,
                             unsigned adapter, unsigned number, unsigned /*timeout*/,
                             unsigned flags, sci_error_t* error) {
  Call(flags, kConnectFlags, error).run_whole([&] {
    return DataSender::connect(sd, interrupt, node, adapter, InterruptId{number}, flags);
  });
}

void SCIDisconnectDataInterrupt(sci_remote_data_interrupt_t interrupt, unsigned flags,
                                sci_error_t* error) {
  Call(flags, 0, error).run_whole([&] { return release<DataSender>(interrupt); });
}

void SCITriggerDataInterrupt(sci_remote_data_interrupt_t interrupt, void* data, unsigned length,
                             unsigned flags, sci_error_t* error) {
  const ConstBytes message(static_cast<const std::byte*>(data), length);
  Call(flags, 0, error).run([&]() -> Result<> {
    TRY(length != 0 ? require_pointers(data) : Result<>());
    return DataSender::send(interrupt, [message](RemoteDataInterrupt& remote) -> Result<> {
      if (TRY(remote.trigger(message)) == Push::full) [[unlikely]] {
        return fail_fixed(Errc::limit_reached, "the interrupt's owner has not taken its messages");
      }
      return {};
    });
  });
}
