#include "sisci/channel/channel_core.hpp"
#include "sisci/session/handles.hpp"

namespace porpoise {
namespace detail {

class ListenerCore {
 public:
  ListenerCore(std::shared_ptr<SessionCore> session, const ListenOptions& options)
      : session_(std::move(session)),
        options_(options),
        reception_(*session_, {.vet = [this](const Greeting& proposal) { return vet(proposal); },
                               .on_open = [this](const OpenPath& open) { enqueue(open); }}),
        entry_(
            *session_,
            {.on_incoming =
                 [this](const local::Incoming& incoming) { reception_.receive(incoming); },
             .on_displaced = [this] { backlog_.run_dry(failure_for(Step::displaced).value()); }}) {}
  ListenerCore(const ListenerCore&) = delete;
  ListenerCore& operator=(const ListenerCore&) = delete;
  ~ListenerCore() { close(); }

  Result<> open(std::optional<Port> port) {
    return entry_.open({.kind = local::Kind::port,
                        .id = wanted_id(port),
                        .permissions = options_.permissions,
                        .exported = local::kAllAdapters});
  }

  Result<Channel> accept(const Timeout& timeout) {
    return backlog_.take(timeout, "timed out waiting for a channel to accept");
  }

  void close() {
    entry_.close();
    {
      const auto lock = session_->lock();
      reception_.close();
    }
    backlog_.close();
  }

  Result<int> descriptor() { return backlog_.descriptor(); }
  [[nodiscard]] Port port() const { return entry_.id<Port>(); }

 private:
  Result<fabric::Doorbells> vet(const Greeting& proposal) const {
    const std::size_t limit = ring::Geometry(options_.max_message).max_record();
    if (proposal.to_callee_limit != proposal.to_caller_limit || proposal.epoch != 0) {
      return fail(Errc::protocol_error, "the greeting is not that of a new channel");
    }
    if (proposal.to_callee_limit > limit) {
      return fail(Errc::refused,
                  "it takes a max_message of at most {}, not {}; ask for less, or raise its "
                  "ListenOptions::max_message",
                  size_text(limit), size_text(proposal.to_callee_limit));
    }
    if (reception_.pending() + backlog_.size() >= options_.backlog) {
      return fail(Errc::refused, "its backlog of {} is full; try again later", options_.backlog);
    }
    return make_channel_bells();
  }

  void enqueue(const OpenPath& open) {
    // If this fails, the caller sees its channel end.
    if (auto core =
            ChannelCore::create(session_, open, ChannelCore::Role::callee, options_.outage_limit)) {
      backlog_.put(Handles::own<Channel>(std::move(*core)));
    }
  }

  std::shared_ptr<SessionCore> session_;
  ListenOptions options_;
  Mailbox<Channel> backlog_;
  Reception reception_;
  Entry entry_;
};

}  // namespace detail

using detail::Handles;

Result<Listener> Listener::create(const Session& session, std::optional<Port> port,
                                  const ListenOptions& options) {
  TRY(detail::check_channel_limits(options.max_message, options.outage_limit));
  if (options.backlog == 0) {
    return fail(Errc::invalid_argument, "a backlog of 0 would refuse everyone; use at least 1");
  }
  auto core = std::make_shared<detail::ListenerCore>(TRY(detail::share(session)), options);
  TRY(core->open(port));
  return Handles::own<Listener>(std::move(core));
}

Result<Channel> Listener::accept(Timeout timeout) {
  return Handles::with(*this, [&](auto& listener) { return listener.accept(timeout); });
}

Result<int> Listener::descriptor() const {
  return Handles::with(*this, [](auto& listener) { return listener.descriptor(); });
}

void Listener::close() {
  Handles::with(*this, [](auto& listener) { listener.close(); });
}

Port Listener::port() const {
  return Handles::with(*this, [](auto& listener) { return listener.port(); });
}

}  // namespace porpoise
